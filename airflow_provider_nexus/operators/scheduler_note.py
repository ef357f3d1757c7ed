"""What the scheduler tells a run's `plan` through the run's conf, since a task cannot ask for it."""

from datetime import datetime

from pydantic import BaseModel

NOTE_KEY = "_nexus"


class SchedulerNote(BaseModel):
    fault: str = ""
    """Why the run's pools cannot serve it."""
    queued_at: datetime | None = None
    """For a backfill's run."""
