"""The one seam between sources and destinations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import pyarrow as pa

from airflow_provider_nexus.tables.layout import Field, Kind, Layout

ID_COLUMN = "NEXUS_ID"
SYSTEM_COLUMN = "NEXUS_SYSTEM"
DELETED_COLUMN = "NEXUS_DELETED_AT"
REJECTS = Layout(
    "NEXUS_REJECTS",
    tuple(Field(name, Kind.TEXT) for name in ("TABLE_NAME", "ROW_KEY", "FIELD_NAME", "RAW_VALUE")),
    key=(),
)

Batches = Callable[[], Iterator[pa.RecordBatch]]


class WriteMode(StrEnum):
    OVERWRITE = "overwrite"
    MERGE = "merge"
    """A row replaces the one with its key."""
    APPEND = "append"
    """A row is left out if one has its key."""


@dataclass(frozen=True)
class TableChange:
    """What one run does to one table. The layout carries the name and key that the table lands with."""

    layout: Layout
    mode: WriteMode
    rows: Batches
    rejects: Batches
    """All that the table then has of values that their type cannot hold, in the layout `REJECTS`."""
    replaced_systems: tuple[str, ...] = ()
    """Their old rows go."""
    deleted: Batches | None = None
    """Keys. A NULL in one matches a NULL."""
    marked: Batches | None = None
    """Keys of the rows whose `DELETED_COLUMN` becomes `marked_at`."""
    marked_at: datetime | None = None
