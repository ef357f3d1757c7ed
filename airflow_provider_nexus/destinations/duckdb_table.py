"""Applying a change to one DuckDB table, inside the caller's transaction."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from duckdb import DuckDBPyConnection

from airflow_provider_nexus.tables.change import DELETED_COLUMN, SYSTEM_COLUMN, Batches, TableChange, WriteMode
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Layout
from airflow_provider_nexus.tables.sql import identifier, identifiers, literal, same_in


@dataclass(frozen=True)
class DuckDbTable:
    connection: DuckDBPyConnection
    sql: str
    place: str

    def create(self, change: TableChange) -> None:
        self.stream(f"CREATE OR REPLACE TABLE {self.sql} AS FROM arriving", change.layout.schema, change.rows)
        self._require_unique(self.sql, change.layout)

    def merge(self, change: TableChange, before: Layout) -> None:
        execute, layout = self.connection.execute, change.layout
        if change.replaced_systems:
            execute(f"DELETE FROM {self.sql} WHERE list_contains(?, {SYSTEM_COLUMN})", [list(change.replaced_systems)])
        if layout.schema != before.schema:
            self._reshape(layout, before)
        same_key = same_in("old", "arriving", layout.key) or "false"
        keys = pa.schema(layout.schema.field(name) for name in layout.key)
        if change.deleted:
            self.stream(f"DELETE FROM {self.sql} AS old USING arriving WHERE {same_key}", keys, change.deleted)
        if change.marked:
            mark = f"{DELETED_COLUMN} = {literal(str(change.marked_at))}"
            self.stream(f"UPDATE {self.sql} AS old SET {mark} FROM arriving WHERE {same_key}", keys, change.marked)
        self.stream("CREATE TEMP TABLE arrived AS FROM arriving", layout.schema, change.rows)
        self._require_unique("temp.arrived", layout)
        if change.mode is WriteMode.APPEND:
            execute(f"DELETE FROM temp.arrived AS arriving USING {self.sql} AS old WHERE {same_key}")
        else:
            execute(f"DELETE FROM {self.sql} AS old USING temp.arrived AS arriving WHERE {same_key}")
        execute(f"INSERT INTO {self.sql} BY NAME FROM temp.arrived; DROP TABLE temp.arrived")

    def stream(self, statement: str, schema: pa.Schema, batches: Batches) -> None:
        """Run a statement that reads the batches as `arriving`."""
        failures: list[NexusError] = []

        def watched() -> Iterator[pa.RecordBatch]:
            # DuckDB would wrap the error in one of its own.
            try:
                yield from batches()
            except NexusError as error:
                failures.append(error)

        self.connection.register("arriving", pa.RecordBatchReader.from_batches(schema, watched()))
        self.connection.execute(statement)
        self.connection.unregister("arriving")
        if failures:
            raise failures[0]

    def _reshape(self, layout: Layout, before: Layout) -> None:
        types = self.connection.from_arrow(layout.schema.empty_table()).types
        kept = set(before.names)
        columns = (
            f"CAST({identifier(name) if name in kept else 'NULL'} AS {type_}) AS {identifier(name)}"
            for name, type_ in zip(layout.names, types, strict=True)
        )
        self.connection.execute(f"CREATE OR REPLACE TABLE {self.sql} AS SELECT {', '.join(columns)} FROM {self.sql}")

    def _require_unique(self, table: str, layout: Layout) -> None:
        """A declared primary key would do this too, but its index outgrows memory."""
        twins = f"SELECT 1 FROM {table} GROUP BY {identifiers(layout.key)} HAVING count(*) > 1 LIMIT 1"
        if layout.key and self.connection.execute(twins).fetchall():
            raise NexusError(
                f"Several rows of {layout.table} would land with the same key ({', '.join(layout.key)}). "
                "That happens where a key holds dates or times that are empty or invalid in different ways.",
                "Nothing was loaded. Add `as_text: [...]` with those fields, or set `layout: nexus_id`.",
                place=self.place,
            )
