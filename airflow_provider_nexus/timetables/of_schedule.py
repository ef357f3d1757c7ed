"""What both of the timetables do alike."""

from datetime import UTC, datetime
from typing import Any, Self

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, Timetable

from airflow_provider_nexus.workspace.schedule import Schedule


class ScheduleTimetable(Timetable):
    """A run's logical date is the time at which it is due."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.description = schedule.summary
        self.periodic = schedule.follows_calendar

    @property
    def summary(self) -> str:
        return self.description

    def serialize(self) -> dict[str, Any]:
        return self.schedule.model_dump(exclude_none=True)

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        return cls(Schedule.model_validate(data))

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return DataInterval.exact(run_after)


def run_at(time: datetime) -> DagRunInfo:
    return DagRunInfo.exact(pendulum.instance(time))


def no_run() -> DagRunInfo:
    """For where Airflow demands an answer."""
    return DagRunInfo(run_after=pendulum.now("UTC"), data_interval=None, partition_date=None, partition_key=None)


def plain(time: datetime) -> datetime:
    """Pendulum's arithmetic differs from the standard library's."""
    return datetime.fromisoformat(time.isoformat()).astimezone(UTC)
