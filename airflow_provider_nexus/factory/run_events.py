"""What the scheduler does for a Task's run as it starts and ends: the things that need Airflow's database."""

from contextlib import suppress
from typing import Any

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from airflow_provider_nexus.factory.pools import SystemPool
from airflow_provider_nexus.operators.scheduler_note import NOTE_KEY, SchedulerNote
from airflow_provider_nexus.tables.errors import NexusError, collecting
from airflow_provider_nexus.timetables.earlier_runs import session_of
from airflow_provider_nexus.timetables.real_time import NexusRealTimeTimetable


def prepare(run: DagRun) -> None:
    """A task whose pool is missing or too small would wait in silence."""
    extracts: list[Any] = [task for task in run.dag.tasks if getattr(task, "max_slots", None)] if run.dag else []
    if not extracts:
        return
    database, errors = session_of(run).connection(), list[NexusError]()
    for task in extracts:
        pool = SystemPool(database, run.dag_id.partition(".")[0], task.system, task.max_slots)
        # Another scheduler may be creating the same pool.
        with suppress(IntegrityError), database.begin_nested(), collecting(errors):
            # A cleared run may be one of an earlier version of the workspace.
            pool.provide(task.pool_slots, may_resize=not run.clear_number)
    note = SchedulerNote(fault="\n\n".join(map(str, errors)), queued_at=run.queued_at if run.backfill_id else None)
    conf = {name: value for name, value in (run.conf or {}).items() if name != NOTE_KEY}
    run.conf = conf | ({NOTE_KEY: told} if (told := note.model_dump(mode="json", exclude_defaults=True)) else {})


def schedule_next(run: DagRun) -> None:
    """Airflow itself would ask a real-time timetable again only when it next parses the DAG's file."""
    if run.dag and isinstance(run.dag.timetable, NexusRealTimeTimetable):
        model = session_of(run).scalar(select(DagModel).where(DagModel.dag_id == run.dag_id))
        # The run's own version of the DAG may have a schedule that no longer holds.
        if model and model.timetable_summary == run.dag.timetable.summary:
            model.calculate_dagrun_date_fields(run.dag, reference_run=run)
