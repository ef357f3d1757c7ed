"""Airflow's listener hooks. Every process loads them, but only the scheduler calls these."""

from typing import TYPE_CHECKING

from airflow.listeners import hookimpl

if TYPE_CHECKING:
    from airflow.models.dagrun import DagRun


@hookimpl
def on_dag_run_running(dag_run: "DagRun") -> None:
    from airflow_provider_nexus.factory.run_events import prepare

    prepare(dag_run)


@hookimpl
def on_dag_run_success(dag_run: "DagRun") -> None:
    from airflow_provider_nexus.factory.run_events import schedule_next

    schedule_next(dag_run)


@hookimpl
def on_dag_run_failed(dag_run: "DagRun") -> None:
    on_dag_run_success(dag_run)
