"""Each Task of a workspace as one DAG."""

import re
import textwrap
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, BaseOperator, TriggerRule, chain, get_parsing_context

from airflow_provider_nexus.factory.trigger_form import trigger_form
from airflow_provider_nexus.operators.broken import NexusBrokenOperator
from airflow_provider_nexus.operators.stages import (
    NexusExportOperator,
    NexusExtractOperator,
    NexusLoadOperator,
    NexusMaskOperator,
    NexusPlanOperator,
)
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.timetables.calendar import NexusCalendarTimetable
from airflow_provider_nexus.workspace.loader import Workspace
from airflow_provider_nexus.workspace.resolved import ResolvedTask, dag_id
from airflow_provider_nexus.workspace.settings import pool_name

BROKEN_TAG = "nexus-broken"

# Errors that no retry can cure skip these.
_RETRIES = {"retries": 2, "retry_delay": timedelta(minutes=2)}
_LONGEST_DESCRIPTION = 500


def build_dags(path: str | PathLike[str]) -> dict[str, DAG]:
    """The DAGs of the workspace in this folder, by id. In a running task, only that task's DAG."""
    workspace = Workspace(Path(path))
    only = get_parsing_context().dag_id
    dags = {}
    for name in workspace.task_files:
        id_ = dag_id(workspace.name, re.sub(r"[^A-Za-z0-9_-]", "_", name)[:100])
        if only not in (None, id_):
            continue
        try:
            dags[id_] = _task_dag(workspace, workspace.task(name))
        except NexusError as error:
            dags[id_] = dags.get(id_) or _broken_dag(id_, error)
    return dags


def _task_dag(workspace: Workspace, task: ResolvedTask) -> DAG:
    dag = DAG(
        task.id,
        description=task.task.description[:_LONGEST_DESCRIPTION] or None,
        schedule=NexusCalendarTimetable(schedule) if (schedule := task.task.active_schedule) else None,
        catchup=False,
        # Airflow would let a backfill's runs overlap, and each would only read today's data again.
        allowed_run_types=["manual", "scheduled", "operator_triggered", "asset_materialization"],
        max_active_runs=1,
        tags={"nexus", task.task.type},
        default_args=_RETRIES,
        params=trigger_form(task),
    )
    shared: dict[str, Any] = {"dag": dag, "workspace": workspace.root, "nexus_task": task.name}
    extracts: list[BaseOperator] = [
        NexusExtractOperator(
            task_id=f"extract_{system}", system=system, pool=pool_name(system), pool_slots=use.slots, **shared
        )
        for system, use in task.task.systems.items()
    ]
    # While one system can be read, its rows are loaded; `load` then fails for the others.
    after_extracts = TriggerRule.ALL_DONE_MIN_ONE_SUCCESS if task.has_several_systems else TriggerRule.ALL_SUCCESS
    chain(
        NexusPlanOperator(task_id="plan", from_params=True, **shared),
        extracts,
        NexusMaskOperator(task_id="mask", trigger_rule=after_extracts, **shared),
        NexusLoadOperator(task_id="load", **shared),
        *([NexusExportOperator(task_id="export", **shared)] if task.task.exports else []),
    )
    return dag


def _broken_dag(id_: str, error: NexusError) -> DAG:
    dag = DAG(
        id_,
        description=str(error).splitlines()[0][:_LONGEST_DESCRIPTION],
        # Indented, so that Markdown shows the file's text as text.
        doc_md=f"This Task cannot run until its files are mended.\n\n{textwrap.indent(str(error), '    ')}\n",
        schedule=None,
        tags={"nexus", BROKEN_TAG},
    )
    NexusBrokenOperator(task_id="broken", error=str(error), dag=dag)
    return dag
