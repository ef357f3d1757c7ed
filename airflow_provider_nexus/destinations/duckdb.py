"""Tables in a DuckDB file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
from duckdb import DuckDBPyConnection

from airflow_provider_nexus.destinations.duckdb_file import CATALOG, DuckDbFile, identifier, limit_memory, literal
from airflow_provider_nexus.destinations.protocol import require_unmoved
from airflow_provider_nexus.tables.change import REJECTS, Batches, TableChange
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Layout
from airflow_provider_nexus.tables.state import RunState

_STATE = "NEXUS_STATE"
_OWNER = "Loaded by Nexus Task "
_SHARED = "Kept by Nexus"
_ROWS_PER_BATCH = 8192


@dataclass(frozen=True)
class DuckDbDestination:
    file: DuckDbFile
    schema: str
    task_id: str
    schema_place: str

    def inspect(self, tables: Sequence[str]) -> RunState | None:
        self.file.require_writable()
        if not self.file.path.exists():
            return None
        with self.snapshot() as schema:
            schema.require_own(tables)
            return schema.state

    def commit(self, changes: Sequence[TableChange], state: RunState, expected: RunState | None) -> None:
        with self.file.writing(max(len(change.layout.fields) for change in changes)) as connection:
            schema = _Schema(self, connection)
            require_unmoved(schema.state, expected, state.run_id)
            schema.require_own([change.layout.table for change in changes])
            if schema.own_tables and (schema.state is None or state.hides_more_than(schema.state)):
                self.file.scrub_after_writing()
            # Closing the connection undoes a transaction that has not reached its end.
            connection.begin()
            schema.empty()
            for change in changes:
                schema.create(change)
            schema.record(state)
            connection.commit()

    @contextmanager
    def snapshot(self) -> Iterator["_Schema"]:
        with self.file.reading() as connection:
            yield _Schema(self, connection)


class _Schema:
    """A table's comment names its owner, so one that a person has made anew is no longer ours."""

    def __init__(self, destination: DuckDbDestination, connection: DuckDBPyConnection) -> None:
        self._destination = destination
        self._connection = connection
        self._mark = _OWNER + destination.task_id
        found = connection.execute(
            """SELECT upper(name), comment FROM (
                SELECT database_name, schema_name, table_name AS name, comment FROM duckdb_tables()
                UNION ALL SELECT database_name, schema_name, view_name, NULL FROM duckdb_views()
            ) WHERE database_name = ? AND upper(schema_name) = upper(?)""",
            [CATALOG, destination.schema],
        )
        self._comments: dict[str, str | None] = dict(found.fetchall())
        self.own_tables = [name for name, comment in self._comments.items() if comment == self._mark]
        self.state = self._stored_state() if self._comments.get(_STATE) == _SHARED else None

    def require_own(self, tables: Sequence[str]) -> None:
        for table, mark in {**dict.fromkeys(tables, self._mark), _STATE: _SHARED, REJECTS.table: _SHARED}.items():
            if (comment := self._comments.get(table.upper(), mark)) != mark:
                by_task = comment and comment.startswith(_OWNER)
                owner = f"belongs to Task {str(comment).removeprefix(_OWNER)}" if by_task else "was not made by Nexus"
                raise NexusError(
                    f"{self._destination.schema}.{table} in {self._destination.file.path} {owner}.",
                    "Give this Task another `schema`, or the table an `alias`; or drop that table yourself.",
                    place=self._destination.schema_place,
                )

    def read(self, table: str) -> pa.RecordBatchReader:
        rows = self._connection.sql(f"FROM {self._sql(table)}")
        limit_memory(self._connection, len(rows.columns))
        return rows.to_arrow_reader(_ROWS_PER_BATCH)

    def empty(self) -> None:
        execute = self._connection.execute
        execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(CATALOG, self._destination.schema)}")
        for table, columns in ((_STATE, ["TASK", "STATE"]), (REJECTS.table, REJECTS.names)):
            if table not in self._comments:
                execute(f"CREATE TABLE {self._sql(table)} ({', '.join(f'{name} VARCHAR' for name in columns)})")
                execute(f"COMMENT ON TABLE {self._sql(table)} IS {literal(_SHARED)}")
        for table in self.own_tables:
            execute(f"DROP TABLE {self._sql(table)}")
        others = [name for name in self._comments if name not in self.own_tables]
        execute(f"DELETE FROM {self._sql(REJECTS.table)} WHERE NOT list_contains(?, upper(TABLE_NAME))", [others])

    def create(self, change: TableChange) -> None:
        table = self._sql(change.layout.table)
        self._stream(f"CREATE TABLE {table} AS", change.layout, change.rows)
        self._connection.execute(f"COMMENT ON TABLE {table} IS {literal(self._mark)}")
        self._require_unique(change.layout)
        self._stream(f"INSERT INTO {self._sql(REJECTS.table)}", REJECTS, change.rejects)

    def record(self, state: RunState) -> None:
        task = self._destination.task_id
        self._connection.execute(f"DELETE FROM {self._sql(_STATE)} WHERE TASK = ?", [task])
        self._connection.execute(f"INSERT INTO {self._sql(_STATE)} VALUES (?, ?)", [task, state.dump().decode()])

    def _stream(self, statement: str, layout: Layout, batches: Batches) -> None:
        failures: list[NexusError] = []

        def watched() -> Iterator[pa.RecordBatch]:
            # DuckDB would wrap the error in one of its own.
            try:
                yield from batches()
            except NexusError as error:
                failures.append(error)

        self._connection.register("arriving", pa.RecordBatchReader.from_batches(layout.schema, watched()))
        self._connection.execute(f"{statement} FROM arriving")
        self._connection.unregister("arriving")
        if failures:
            raise failures[0]

    def _require_unique(self, layout: Layout) -> None:
        """A declared primary key would do this too, but its index outgrows memory."""
        if not layout.key:
            return
        key = ", ".join(map(identifier, layout.key))
        twins = f"SELECT 1 FROM {self._sql(layout.table)} GROUP BY {key} HAVING count(*) > 1 LIMIT 1"
        if self._connection.execute(twins).fetchall():
            raise NexusError(
                f"Several rows of {layout.table} would land with the same key ({', '.join(layout.key)}). "
                "That happens where a key holds dates or times that are empty or invalid in different ways.",
                "Nothing was loaded. Add `as_text: [...]` with those fields, or set `layout: nexus_id`.",
                place=self._destination.schema_place,
            )

    def _stored_state(self) -> RunState | None:
        query = f"SELECT STATE FROM {self._sql(_STATE)} WHERE TASK = ?"
        rows = self._connection.execute(query, [self._destination.task_id]).fetchall()
        return RunState.parse(rows[0][0], f"{self._destination.schema}.{_STATE}") if rows else None

    def _sql(self, table: str) -> str:
        return identifier(CATALOG, self._destination.schema, table)
