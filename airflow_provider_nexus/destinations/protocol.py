"""What the pipeline asks of a destination. An instance serves one Task."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import pyarrow as pa

from airflow_provider_nexus.tables.change import TableChange
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.state import RunState


class Snapshot(Protocol):
    """The Task's tables as of one moment."""

    state: RunState | None

    def read(self, table: str) -> pa.RecordBatchReader: ...


class Destination(Protocol):
    def inspect(self, tables: Sequence[str]) -> RunState | None:
        """The Task's state. Raises unless the Task could write these tables."""

    def commit(self, changes: Sequence[TableChange], state: RunState, expected: RunState | None) -> None:
        """Change all tables and the state, or nothing. The Task's other tables are dropped.

        The stored state must be `expected`, or one that the same run wrote.
        """

    def snapshot(self) -> AbstractContextManager[Snapshot]: ...


def require_unmoved(stored: RunState | None, expected: RunState | None, run_id: str) -> None:
    if stored != expected and not (stored and stored.run_id == run_id):
        raise NexusError(
            "The Task's data has changed since this run was planned, so this run's data may be the older.",
            "Nothing was loaded. Start a new run.",
        )
