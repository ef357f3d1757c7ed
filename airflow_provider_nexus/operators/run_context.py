"""What a stage asks Airflow about its own run and about others."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from airflow.sdk import Context

from airflow_provider_nexus.tables.errors import NexusError, TransientError

_ON_ITS_WAY = ["scheduled", "queued", "running", "up_for_retry"]
_TIME_TO_STOP = timedelta(seconds=10)


def is_under_way(context: Context, dag_id: str, run_id: str) -> bool | None:
    """Whether a run has a task on its way, however long that waits for a pool or a retry."""
    instance = context.get("ti")
    if instance is None or not instance.get_dr_count(dag_id, run_ids=[run_id]):
        return None
    if not instance.get_dr_count(dag_id, run_ids=[run_id], states=["running"]):
        return False
    return True if instance.get_ti_count(dag_id, run_ids=[run_id], states=_ON_ITS_WAY) else None


@contextmanager
def stopped_before_time_out(context: Context, stop: Callable[[], None]) -> Iterator[None]:
    """At a run's time-out Airflow frees its slots at once, while its tasks would go on calling SAP."""
    dag, dag_run = context.get("dag"), context.get("dag_run")
    if not (dag and dag.dagrun_timeout and dag_run and dag_run.start_date):
        yield
        return
    deadline = dag_run.start_date + dag.dagrun_timeout - _TIME_TO_STOP
    timer = threading.Timer((deadline - datetime.now(UTC)).total_seconds(), stop)
    timer.start()
    try:
        yield
    except TransientError:
        if datetime.now(UTC) < deadline:
            raise
        raise NexusError(
            f"The run has reached its time-out of {dag.dagrun_timeout}.", "Raise the Task's `timeout` or `slots`."
        ) from None
    finally:
        timer.cancel()
