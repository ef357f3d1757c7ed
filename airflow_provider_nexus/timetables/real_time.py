"""Each run after the end of the last. Airflow stores this class's import path, so it must not move."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction

from airflow_provider_nexus.timetables.of_schedule import ScheduleTimetable, no_run, run_at
from airflow_provider_nexus.workspace.run_times import RunTimes, real_time_gap
from airflow_provider_nexus.workspace.schedule import NOW

if TYPE_CHECKING:
    from airflow.models.dagrun import DagRun


class NexusRealTimeTimetable(ScheduleTimetable):
    active_runs_limit = 1

    def run_info_from_dag_run(self, *, dag_run: "DagRun") -> DagRunInfo:
        """Only here does a timetable get to see how runs have ended, so this is the next run already."""
        from airflow_provider_nexus.timetables.earlier_runs import last_ending

        ending = last_ending(dag_run)
        return run_at(ending.at + real_time_gap(self.schedule, ending.failures)) if ending else no_run()

    def next_dagrun_info_v2(
        self, *, last_dagrun_info: DagRunInfo | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        if last_dagrun_info and (last_dagrun_info.data_interval is None or restriction.catchup):
            return None
        due = last_dagrun_info.data_interval if last_dagrun_info else None
        return self.next_dagrun_info(last_automated_data_interval=due, restriction=restriction)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo:
        start = RunTimes.of(self.schedule, datetime.now(UTC)).first
        if last_automated_data_interval is None:
            return run_at(start)
        due = last_automated_data_interval.end
        return run_at(due if self.schedule.start == NOW else max(start, due))
