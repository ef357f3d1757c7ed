"""Hourly, daily, weekly and monthly runs. Airflow stores this class's import path, so it must not move."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction

from airflow_provider_nexus.timetables.of_schedule import ScheduleTimetable, no_run, plain, run_at
from airflow_provider_nexus.workspace.run_times import RunTimes

if TYPE_CHECKING:
    from airflow.models.dagrun import DagRun


class NexusCalendarTimetable(ScheduleTimetable):
    def run_info_from_dag_run(self, *, dag_run: "DagRun") -> DagRunInfo:
        """Airflow may hand over a backfill's run, which must neither stand in for a run nor anchor `start: now`."""
        from airflow_provider_nexus.timetables.earlier_runs import last_scheduled

        last = last_scheduled(dag_run)
        return run_at(last) if last else no_run()

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        now = datetime.now(UTC)
        last = plain(last_automated_data_interval.start) if last_automated_data_interval else None
        if restriction.catchup and restriction.earliest:
            info = self._to_backfill(last, plain(restriction.earliest))
        else:
            times = RunTimes.of(self.schedule, last or now.replace(microsecond=0))
            # Airflow lists the runs to come by catching up from the last.
            due = next(times.after(last), None) if restriction.catchup else times.next_due(last, now)
            info = run_at(due) if due else None
        return None if info and restriction.latest and info.run_after > restriction.latest else info

    def _to_backfill(self, last: datetime | None, earliest: datetime) -> DagRunInfo | None:
        """From one run's time to the next one's."""
        times = RunTimes.of(self.schedule, last or earliest)
        coming = times.after(last or earliest.replace(microsecond=0) - timedelta(microseconds=1), before_start=True)
        if (start := next(coming, None)) is None or (end := next(coming, None)) is None:
            return None
        return run_at(start)._replace(data_interval=DataInterval(pendulum.instance(start), pendulum.instance(end)))
