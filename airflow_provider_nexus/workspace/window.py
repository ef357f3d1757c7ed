"""The days that a backfill reads again."""

from datetime import date, datetime, timedelta

from pydantic import BaseModel, TypeAdapter, ValidationError

from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.workspace.moving import DATE_FORMS, day_of
from airflow_provider_nexus.workspace.resolved import ResolvedTask
from airflow_provider_nexus.workspace.run_times import RunTimes
from airflow_provider_nexus.workspace.task import Task
from airflow_provider_nexus.workspace.values import SapName


class Window(BaseModel):
    first: date
    last: date
    by: SapName | None = None
    """A date field to go by, in place of the delta variant's."""

    @classmethod
    def typed(cls, first: str, last: str, by: str | None, today: date) -> "Window":
        days = []
        for text in (first, last):
            try:
                days.append(day_of(text, today))
            except (ValueError, OverflowError):
                raise NexusError(f'"{text}" is not a date.', f"Give {DATE_FORMS}.") from None
        if days[0] > days[1]:
            raise NexusError(f"The window starts on {days[0]}, after its end on {days[1]}.", "Swap the two dates.")
        try:
            field = by if by is None else TypeAdapter(SapName).validate_python(by)
        except ValidationError:
            raise NexusError(f'"{by}" is not the name of a field.', "Give one date field, such as BUDAT.") from None
        return cls(first=days[0], last=days[1], by=field)

    @classmethod
    def of_interval(cls, task: Task, start: datetime, end: datetime) -> "Window":
        """The days that it touches. A scheduled run has no length of its own, and stands for the time to the next."""
        if end <= start and task.schedule:
            end = next(RunTimes.of(task.schedule, start).after(start, before_start=True), start)
        return cls(first=task.day_at(start), last=task.day_at(max(start, end - timedelta(seconds=1))))

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(count) for count in range((self.last - self.first).days + 1)]

    def __str__(self) -> str:
        return f"{self.first}..{self.last}" if self.first < self.last else str(self.first)


def backfill_obstacle(task: ResolvedTask, by: str | None = None) -> NexusError | None:
    """As far as the files tell."""
    whole = "To read everything again, run or backfill it with the variant `initial`."
    if not any(table.mode in ("merge", "append") for table in task.landed_tables):
        return NexusError(
            f'Task "{task.name}" cannot be backfilled: each run replaces its tables, and a window would leave only '
            "its own rows.",
            f"Set `strategy: merge`. {whole}",
        )
    if by is None and not any(branch.delta and branch.delta.since for t in task.tables for branch in t.branches):
        return NexusError(
            f'Task "{task.name}" cannot be backfilled: no delta variant of it has a `since` field to find a window by.',
            f"Add one, or name a date field with `nexus backfill --by`. {whole}",
        )
    return None
