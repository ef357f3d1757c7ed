"""Hourly, daily, weekly and monthly runs. Airflow stores this class's import path, so it must not move."""

from datetime import UTC, datetime
from typing import Any

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from airflow_provider_nexus.workspace.run_times import RunTimes
from airflow_provider_nexus.workspace.schedule import Schedule


class NexusCalendarTimetable(Timetable):
    """A run's logical date is the time at which it is due."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.description = schedule.summary
        self.periodic = schedule.repeats

    @property
    def summary(self) -> str:
        return self.description

    def serialize(self) -> dict[str, Any]:
        return self.schedule.model_dump(exclude_none=True)

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> "NexusCalendarTimetable":
        return cls(Schedule.model_validate(data))

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return DataInterval.exact(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        now = datetime.now(UTC)
        last = _plain(last_automated_data_interval.end) if last_automated_data_interval else None
        times = RunTimes.of(self.schedule, last or now.replace(microsecond=0))
        # Airflow lists the runs to come by catching up from the last.
        due = next(times.after(last), None) if restriction.catchup else times.next_due(last, now)
        if due is None or (restriction.latest and due > restriction.latest):
            return None
        return DagRunInfo.exact(pendulum.instance(due))


def _plain(time: datetime) -> datetime:
    """Pendulum's arithmetic differs from the standard library's."""
    return datetime.fromisoformat(time.isoformat()).astimezone(UTC)
