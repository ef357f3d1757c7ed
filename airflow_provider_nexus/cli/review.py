"""`nexus review`: a Task's settings, and what they come to in each of its systems."""

from airflow_provider_nexus.cli.running import command_run
from airflow_provider_nexus.cli.schedule import next_runs
from airflow_provider_nexus.cli.terminal import ProgressBars, print_rows
from airflow_provider_nexus.masking.catalogue import Catalogue
from airflow_provider_nexus.pipeline.check import previewed
from airflow_provider_nexus.pipeline.extracting.planning import planned_tables
from airflow_provider_nexus.pipeline.extracting.shown_parameters import shown_parameters
from airflow_provider_nexus.pipeline.logons import StoredLogons
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.workspace.description import described
from airflow_provider_nexus.workspace.loader import Workspace
from airflow_provider_nexus.workspace.resolved import ResolvedTask

_RUNS = 4


def print_review(workspace: Workspace, task: ResolvedTask, *, offline: bool) -> None:
    print("\n".join(filter(None, (f"Task {task.name} (DAG {task.id})", task.task.description))))
    print(f"\n{described(task)}\n\nNext runs")
    print("\n".join(f"  {line}" for line in next_runs(task.task, None, _RUNS) or ["none"]))
    if (schedule := task.task.active_schedule) and schedule.realtime is not None:
        print("  Each later one counts from the end of the run before.")
    unanswered = offline
    for system in () if offline else task.systems:
        print(f"\nSystem {system}")
        try:
            _print_system(command_run(workspace, task, ProgressBars()), task, system)
        except NexusError as error:
            print(error)
            unanswered = True
    if unanswered and task.task.masking != "none":
        print("\nFields to be masked, as far as their names tell. SAP's dictionary may add more.")
        catalogue = Catalogue(task.personal, {table.table: table.wanted for table in task.tables})
        print_rows(
            ["Table", "Masked"], [(t.landed_name, " ".join(catalogue.named_in(t.table))) for t in task.landed_tables]
        )


def _print_system(run: Run, task: ResolvedTask, system: str) -> None:
    with previewed(run, task, system, run.services.masking_keys(task), StoredLogons(run.store)) as view:
        plans = planned_tables(view, None).values()
        print(f"  {view.info.id}, clients {', '.join(view.clients)}")
        for name, value in shown_parameters(view, plans).items():
            print(f"  {name}: {value}")
    rows = [
        (plan.table.landed_name, len(plan.landing.layout.fields), " ".join(plan.key), " ".join(plan.landing.masked))
        for plan in plans
        if plan.table.wanted.store
    ]
    print_rows(["Table", "Fields", "Key", "Masked"], rows)
