"""What a lake remembers of a Task. Writing it is the one step that commits a run."""

from pydantic import BaseModel

from airflow_provider_nexus.tables.state import RunState
from airflow_provider_nexus.tables.stored import Record


class Mirrored(BaseModel):
    number: int
    """Of the table's last file."""
    key: list[str]
    types: dict[str, str]
    """Of every column that it has ever had: Fabric keeps them all."""


class Ledger(Record):
    state: RunState | None = None
    rejects: str = ""
    """The name of the Task's table of rejects."""
    undo: dict[str, int] = {}
    """While a load is under way: each table's version as of `state`."""
    to_drop: list[str] = []
    to_scrub: list[str] = []
    to_publish: dict[str, str] = {}
    """Drafts, each with its place in the landing zone. These three are what a committed load still has to do."""
    mirrored: dict[str, Mirrored] = {}
