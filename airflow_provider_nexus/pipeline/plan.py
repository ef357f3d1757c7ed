"""The `plan` stage: find what would stop the run before SAP is read, and freeze its settings."""

from pydantic import TypeAdapter

from airflow_provider_nexus.exports.publication import Publication
from airflow_provider_nexus.pipeline.report import StageReport
from airflow_provider_nexus.pipeline.run import Plan, Run, masking_fingerprint
from airflow_provider_nexus.pipeline.staging import packed, unpacked
from airflow_provider_nexus.tables.errors import located_at
from airflow_provider_nexus.tables.state import RunState
from airflow_provider_nexus.workspace.package import Filter, TableRequest
from airflow_provider_nexus.workspace.resolved import ResolvedTask

_FILTERS = TypeAdapter(list[dict[str, Filter]])


def plan(run: Run, task: ResolvedTask) -> StageReport:
    require_lasting_paths(run, task)
    with run.stage("plan") as report:
        keys = run.services.masking_keys(task)
        for name, system in task.systems.items():
            with located_at(task.places[f"systems.{name}"]):
                run.services.sap_connection(system.conn_id)
        state = inspect_targets(run, task)
        # A Task has one plan at a time, so no earlier run can use what it staged.
        (run.home / "staged").clear()
        frozen = Plan(
            run_id=run.id,
            started=report.started,
            task=task.model_copy(update={"tables": [_with_filters(request, {}) for request in task.tables]}),
            filters=packed([request.wanted.where for request in task.tables], _FILTERS, keys),
            masking=masking_fingerprint(task, keys),
            state=state,
        )
        run.save_plan(frozen)
    return report


def require_lasting_paths(run: Run, task: ResolvedTask) -> None:
    with located_at(task.places["data_dir folder"]):
        for path in (task.store.path, task.destination.path, *([task.exports.path] if task.task.exports else [])):
            run.services.require_lasting(path)


def inspect_targets(run: Run, task: ResolvedTask) -> RunState | None:
    """The Task's state. Raises unless its tables and export files can be written."""
    for export in task.task.exports:
        exports = run.services.folder(task.exports, task.places["exports folder"])
        folder = task.export_path(export)
        (exports / folder).prove_writable()
        if not export.folder_per_run:
            names = (f"{folder}/{stem}.csv".lstrip("/") for stem in task.export_stems(export).values())
            Publication(exports, task.id, task.places["exports"]).require_free(names)
    return run.destination(task).inspect([request.landed_name for request in task.tables])


def planned_requests(run: Run) -> list[TableRequest]:
    filters = unpacked(run.plan.filters, _FILTERS, run.keys)
    return [_with_filters(*pair) for pair in zip(run.plan.task.tables, filters, strict=True)]


def _with_filters(request: TableRequest, filters: dict[str, Filter]) -> TableRequest:
    return request.model_copy(update={"wanted": request.wanted.model_copy(update={"where": filters})})
