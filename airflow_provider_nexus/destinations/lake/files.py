"""Rows as Parquet files, in the types and under the names that Fabric can read."""

import re
from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.evolution import conformed
from airflow_provider_nexus.tables.folder import Folder
from airflow_provider_nexus.tables.layout import Kind, Layout

# Delta has no time of day, and Fabric's SQL endpoint reads no time stamp without a zone.
_TYPES = {Kind.TIME: pa.string(), Kind.TIMESTAMP: pa.timestamp("us", "UTC")}
_ROW_GROUP_BYTES = 48_000_000
_ROWS_PER_BATCH = 16_384


def plain_name(name: str) -> str:
    """Spark and Fabric pass over what starts with `_`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name).lstrip("_") or "X"


def require_distinct(names: Iterable[str], remedy: str) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(plain_name(name).upper(), name)) != name:
            raise NexusError(f"{other} and {name} would both land as {plain_name(name)}.", remedy)


def lake_schema(layout: Layout) -> pa.Schema:
    return pa.schema((field.name, _TYPES.get(field.kind, field.arrow_type)) for field in layout.fields)


def to_lake(layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    schema = lake_schema(layout)
    for batch in batches:
        columns = (
            pc.replace_substring(column.cast(pa.string()), ".000000", "") if pa.types.is_time(column.type) else column
            for column in batch.select(layout.names).columns
        )
        yield pa.record_batch(list(columns), layout.names).cast(schema)


def from_lake(layout: Layout, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    def time_of(text: pa.Array) -> pa.Array:
        return pc.binary_replace_slice(text, 0, 0, "1970-01-01 ").cast(pa.timestamp("us")).cast(pa.time64("us"))

    schema = layout.schema
    for batch in batches:
        columns = [time_of(batch[f.name]) if f.kind is Kind.TIME else batch[f.name] for f in layout.fields]
        yield pa.record_batch(columns, layout.names).cast(schema)


def read_file(folder: Folder, name: str, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """With NULL in the columns that the file lacks."""
    with folder.fs.open(folder.path_of(name), "rb") as stream:
        file = pq.ParquetFile(stream, pre_buffer=False)
        present = [name for name in schema.names if name in set(file.schema_arrow.names)]
        for batch in file.iter_batches(_ROWS_PER_BATCH, columns=present, use_threads=False):
            yield from conformed(pa.Table.from_batches([batch]), schema).to_batches()


def row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    group, size = [], 0
    for batch in filter(len, batches):
        group.append(batch)
        if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)


def write_file(stream: IO[bytes], schema: pa.Schema, groups: Iterable[pa.Table], most_bytes: int | None = None) -> int:
    """Gives the number of rows. Past `most_bytes`, the other groups are left unread."""
    rows = 0
    with pq.ParquetWriter(stream, schema, compression="snappy") as writer:
        for group in groups:
            writer.write_table(group)
            rows += len(group)
            if most_bytes and stream.tell() >= most_bytes:
                break
    return rows
