"""What Airflow's database knows of a DAG's runs. Only the scheduler and the DAG processor get here."""

from datetime import datetime
from itertools import takewhile
from typing import NamedTuple

from airflow.models.dagrun import DagRun
from airflow.utils.state import DagRunState
from sqlalchemy import func, select
from sqlalchemy.orm import Session, object_session

from airflow_provider_nexus.timetables.of_schedule import plain

_MOST_FAILURES = 10


class Ending(NamedTuple):
    at: datetime
    failures: int
    """In a row."""


def session_of(run: DagRun) -> Session:
    """The caller's own: another would not see its changes, and the scheduler allows no commit."""
    session = object_session(run)
    assert session
    return session


def last_scheduled(latest: DagRun) -> datetime | None:
    """Told by the run's id, since a backfill takes over the type of a run that it repeats."""
    if latest.run_id.startswith("scheduled__"):
        return latest.logical_date
    scheduled = (DagRun.dag_id == latest.dag_id, DagRun.run_id.startswith("scheduled__"))
    return session_of(latest).scalar(select(func.max(DagRun.logical_date)).where(*scheduled))


def last_ending(run: DagRun) -> Ending | None:
    """Of all runs, triggered ones too. None while this one is under way."""
    if run.state not in (DagRunState.SUCCESS, DagRunState.FAILED):
        return None
    latest = select(DagRun).where(DagRun.dag_id == run.dag_id).order_by(DagRun.run_after.desc()).limit(_MOST_FAILURES)
    ended = [one for one in session_of(run).scalars(latest) if one.end_date] or [run]
    failures = len(list(takewhile(lambda one: one.state == DagRunState.FAILED, ended)))
    return Ending(plain(max(one.end_date or one.run_after for one in ended)), failures)
