"""The one seam between sources and destinations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

from airflow_provider_nexus.tables.layout import Field, Kind, Layout

ID_COLUMN = "NEXUS_ID"
REJECTS = Layout(
    "NEXUS_REJECTS",
    tuple(Field(name, Kind.TEXT) for name in ("TABLE_NAME", "ROW_KEY", "FIELD_NAME", "RAW_VALUE")),
    key=(),
)

Batches = Callable[[], Iterator[pa.RecordBatch]]


class WriteMode(StrEnum):
    OVERWRITE = "overwrite"


@dataclass(frozen=True)
class TableChange:
    """What one run does to one table. The layout carries the name and key that the table lands with."""

    layout: Layout
    mode: WriteMode
    rows: Batches
    rejects: Batches
    """Stored values that their type cannot hold, in the layout `REJECTS`."""
