"""Tables in a DuckDB file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
from duckdb import DuckDBPyConnection

from airflow_provider_nexus.destinations.duckdb_file import CATALOG, DuckDbFile, limit_memory
from airflow_provider_nexus.destinations.duckdb_table import DuckDbTable
from airflow_provider_nexus.destinations.protocol import Part, require_unmoved
from airflow_provider_nexus.tables.change import REJECTS, TableChange, WriteMode
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.sql import identifier, identifiers, literal, same_in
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
        with self.file.writing(max((len(change.layout.fields) for change in changes), default=1)) as connection:
            schema = _Schema(self, connection)
            require_unmoved(schema.state, expected)
            schema.require_own([change.layout.table for change in changes])
            if schema.own_tables and (schema.state is None or state.hides_more_than(schema.state)):
                self.file.scrub_after_writing()
            # Closing the connection undoes a transaction that has not reached its end.
            connection.begin()
            schema.keep_only([name.upper() for name in state.layouts])
            for change in changes:
                schema.apply(change)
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
        self.has_rejects = self._comments.get(REJECTS.table) == _SHARED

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

    def read(self, table: str, part: Part | None = None) -> pa.RecordBatchReader:
        if table == REJECTS.table and not self.has_rejects:
            return REJECTS.schema.empty_table().to_reader()
        return self._batches(f"SELECT * {self._from(table, part or Part())}")

    def distinct(self, table: str, columns: Sequence[str], part: Part) -> pa.RecordBatchReader:
        return self._batches(f"SELECT DISTINCT {identifiers(columns)} {self._from(table, part)}")

    def count(self, table: str, part: Part) -> int:
        return int(self._connection.execute(f"SELECT count(*) {self._from(table, part)}").fetchall()[0][0])

    def keep_only(self, tables: Sequence[str]) -> None:
        execute = self._connection.execute
        execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(CATALOG, self._destination.schema)}")
        for table, columns in ((_STATE, ["TASK", "STATE"]), (REJECTS.table, REJECTS.names)):
            if table not in self._comments:
                execute(f"CREATE TABLE {self._sql(table)} ({', '.join(f'{name} VARCHAR' for name in columns)})")
                execute(f"COMMENT ON TABLE {self._sql(table)} IS {literal(_SHARED)}")
        dropped = [table for table in self.own_tables if table not in tables]
        for table in dropped:
            execute(f"DROP TABLE {self._sql(table)}")
        others = [name for name in self._comments if name not in dropped]
        execute(f"DELETE FROM {self._sql(REJECTS.table)} WHERE NOT list_contains(?, upper(TABLE_NAME))", [others])

    def apply(self, change: TableChange) -> None:
        name, execute = change.layout.table, self._connection.execute
        table = DuckDbTable(self._connection, self._sql(name), self._destination.schema_place)
        if change.mode is WriteMode.OVERWRITE or self.state is None:
            table.create(change)
        else:
            table.merge(change, self.state.layouts[name])
        execute(f"COMMENT ON TABLE {table.sql} IS {literal(self._mark)}")
        execute(f"DELETE FROM {self._sql(REJECTS.table)} WHERE upper(TABLE_NAME) = upper(?)", [name])
        table.stream(f"INSERT INTO {self._sql(REJECTS.table)} FROM arriving", REJECTS.schema, change.rejects)

    def record(self, state: RunState) -> None:
        task = self._destination.task_id
        self._connection.execute(f"DELETE FROM {self._sql(_STATE)} WHERE TASK = ?", [task])
        self._connection.execute(f"INSERT INTO {self._sql(_STATE)} VALUES (?, ?)", [task, state.dump().decode()])

    def _from(self, table: str, part: Part) -> str:
        clause = f"FROM {self._sql(table)} AS own"
        for join, name, rows in (("SEMI", "among", part.among), ("ANTI", "not_among", part.not_among)):
            if rows is not None:
                self._connection.register(name, rows)
                clause += f" {join} JOIN {name} ON {same_in('own', name, rows.schema.names)}"
        equal = (
            f"{identifier('own', name)} {'IS NULL' if value is None else f'= {literal(value)}'}"
            for name, value in part.equal.items()
        )
        return f"{clause} WHERE {' AND '.join(equal) or 'true'}"

    def _batches(self, query: str) -> pa.RecordBatchReader:
        rows = self._connection.sql(query)
        limit_memory(self._connection, len(rows.columns))
        return rows.to_arrow_reader(_ROWS_PER_BATCH)

    def _stored_state(self) -> RunState | None:
        query = f"SELECT STATE FROM {self._sql(_STATE)} WHERE TASK = ?"
        rows = self._connection.execute(query, [self._destination.task_id]).fetchall()
        place = f"{self._destination.schema}.{_STATE}"
        return RunState.parse(rows[0][0], place).with_only(self.own_tables) if rows else None

    def _sql(self, table: str) -> str:
        return identifier(CATALOG, self._destination.schema, table)
