"""A strategy's per-run schemas and databases: listing a run's, naming the newest, and deleting the old."""

from contextlib import suppress

from airflow_provider_nexus.destinations.opening import server_of
from airflow_provider_nexus.destinations.sql.destination import SqlDestination
from airflow_provider_nexus.destinations.sql.runs import Runs
from airflow_provider_nexus.pipeline.run import Run, TurnTaken, home_of
from airflow_provider_nexus.workspace.resolved import ResolvedTask


def runs_of(run: Run, task: ResolvedTask) -> Runs | None:
    if not task.strategy.lists_runs:
        return None
    home = SqlDestination(server_of(task, run.services.destinations, run.waiting), home_of(task))
    return Runs(home, task.latest_database if task.strategy.database == "new_database" else None)


def delete_expired(run: Run, task: ResolvedTask, *, spare_latest: bool = False) -> None:
    """The caller holds the Task's turn."""
    runs = runs_of(run, task)
    for done in runs.expire(task.strategy.days, run.clock(), spare_latest=spare_latest) if runs else ():
        run.progress.note(done)


def expire(run: Run, task: ResolvedTask) -> None:
    """For a Task that may not run again. One that is under way does this itself, once it has loaded."""
    run.waits_until = 0
    try:
        with suppress(TurnTaken), run.turn.held(run.wait_for_turn):
            delete_expired(run, task)
    finally:
        run.turn.release()
