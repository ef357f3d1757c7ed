"""Rules that span several files of a workspace."""

from collections.abc import Iterator, Mapping
from typing import get_args

from airflow_provider_nexus.tables.errors import NexusError, did_you_mean, raise_all
from airflow_provider_nexus.workspace.destination import Strategy
from airflow_provider_nexus.workspace.destination_rules import destination_faults
from airflow_provider_nexus.workspace.document import Document
from airflow_provider_nexus.workspace.filters import FEWER_VALUES, MAX_FILTER_VALUES, TOO_MANY_VALUES, Filter
from airflow_provider_nexus.workspace.package import TaskTable
from airflow_provider_nexus.workspace.package_file import PackageFile
from airflow_provider_nexus.workspace.resolved import ResolvedTask
from airflow_provider_nexus.workspace.settings import ALL_CLIENTS, Masking
from airflow_provider_nexus.workspace.task import Task
from airflow_provider_nexus.workspace.variants import FULL


def check_task(resolved: ResolvedTask, document: Document) -> None:
    raise_all(
        [
            fault
            for find in (_system_faults, _table_faults, destination_faults, _export_faults)
            for fault in find(resolved, document)
        ]
    )


def check_variants(file: PackageFile, task: Task, strategy: Strategy | None, document: Document) -> None:
    use, variants = task.packages[file.name], file.package.variants
    for key, name in (("initial", use.initial), ("delta", use.delta)):
        if name not in (None, FULL, *variants):
            raise NexusError(
                f'Package "{file.name}" has no variant "{name}".',
                f"{did_you_mean(name or '', variants)}Name one of: {', '.join([FULL, *variants])}.",
                place=document.place("packages", file.name, key),
            )
    if any(table.needs_earlier_run for table in variants.get(use.initial, {}).values()):
        raise NexusError(
            f'The variant "{use.initial}" reads changes, so it cannot make a first load.',
            f"Write `{{initial: {FULL}, delta: {use.initial}}}`.",
            place=document.place("packages", file.name, "initial"),
        )
    if use.delta not in (None, FULL) and strategy and strategy.mode != "merge":
        raise NexusError(
            f"A delta needs the data of earlier runs, which the strategy `{task.strategy}` does not keep.",
            "Set `strategy: merge`, or remove `delta`.",
            place=document.place("packages", file.name, "delta"),
        )


def check_across_tasks(tasks: list[ResolvedTask]) -> list[NexusError]:
    errors = []
    owners: dict[str, str] = {}
    for resolved in tasks:
        for claim, place in _claims(resolved):
            owner = owners.setdefault(claim.lower(), resolved.name)
            if owner != resolved.name:
                remedy = "Give one of them another `schema`, export `path` or alias."
                errors.append(NexusError(f'Task "{owner}" writes {claim} too.', remedy, place=place))
                break
    return errors + list(_shared_view_schemas(tasks))


def _shared_view_schemas(tasks: list[ResolvedTask]) -> Iterator[NexusError]:
    first: dict[tuple[str, str], ResolvedTask] = {}
    for task in tasks:
        other = first.setdefault((task.address_of(task.database), task.schema_name.lower()), task)
        if other is not task and (task.strategy.starts_afresh or other.strategy.starts_afresh):
            yield NexusError(
                f'Task "{other.name}" uses schema {task.schema_name} too, and one of them shows its newest run there.',
                "Give one of them another `schema`.",
                place=task.places["schema"],
            )


def _claims(resolved: ResolvedTask) -> Iterator[tuple[str, str]]:
    for name in (request.landed_name for request in resolved.landed_tables):
        yield (
            f"table {resolved.schema_name}.{name} in {resolved.address_of(resolved.database)}",
            resolved.places["schema"],
        )
    for export in resolved.task.exports:
        if not export.folder_per_run:
            for stem in resolved.export_stems(export).values():
                yield f"the export {resolved.export_path(export)}/{stem}.csv", resolved.places["exports"]


def _system_faults(resolved: ResolvedTask, document: Document) -> Iterator[NexusError]:
    strength = get_args(Masking).index
    for name, use in resolved.task.systems.items():
        allowed = resolved.systems[name].max_slots
        if use.slots > allowed:
            yield NexusError(
                f'{use.slots} slots asked of system "{name}", which allows {allowed}.',
                "Lower `slots` here, or raise `max_slots` in nexus.yaml.",
                place=document.place("systems", name, "slots"),
            )
        least = resolved.systems[name].min_masking
        if strength(resolved.task.masking) < strength(least):
            yield NexusError(
                f'System "{name}" allows no masking below `{least}`.',
                f"Set `masking: {least}`; the system's `min_masking` is at {resolved.places[f'systems.{name}']}.",
                place=document.place("masking"),
            )
        clients = resolved.clients(name) or []
        if not resolved.task.client_in_key and (len(clients) > 1 or clients == [ALL_CLIENTS]):
            yield NexusError(
                "Rows of several clients cannot be told apart without the client in the key.",
                "Remove `client_in_key: false`, or read one client.",
                place=document.place("client_in_key"),
            )


def _table_faults(resolved: ResolvedTask, document: Document) -> Iterator[NexusError]:
    if resolved.task.on_missing != "delete" and resolved.strategy.mode != "merge":
        yield NexusError(
            f"The strategy `{resolved.task.strategy}` keeps no rows of earlier runs.",
            "Set `strategy: merge`, or remove `on_missing`.",
            place=document.place("on_missing"),
        )
    for request in resolved.tables:
        if request.landed_name.upper().startswith("NEXUS_"):
            yield NexusError(
                "Table names that start with NEXUS_ are reserved.", "Give another `alias`.", place=request.place()
            )
        for values in resolved.parameters.values():
            require_few_values(request, values)


def require_few_values(table: TaskTable, parameters: Mapping[str, Filter]) -> None:
    distinct = {branch.where.model_dump_json(): branch.where for branch in table.branches}
    if sum(where.bound(parameters).value_count for where in distinct.values()) > MAX_FILTER_VALUES:
        cause = f"With all packages and parameters, the filters of {table.table} have {TOO_MANY_VALUES}."
        raise NexusError(cause, FEWER_VALUES, place=table.place("where"))


def _export_faults(resolved: ResolvedTask, document: Document) -> Iterator[NexusError]:
    tables = {name for request in resolved.landed_tables for name in (request.table, request.landed_name.upper())}
    paths: dict[str, str] = {}
    for at, export in enumerate(resolved.task.exports):
        for table in export.aliases:
            if table.upper() not in tables:
                yield NexusError(
                    f"This Task reads no table {table}.",
                    f"{did_you_mean(table, tables)}Name one of its tables, or remove the alias.",
                    place=document.place("exports", at, "aliases", table),
                )
        folder = resolved.export_path(export) + ("/<run>" if export.folder_per_run else "")
        for table, stem in resolved.export_stems(export).items():
            path = f"{folder}/{stem}.csv"
            if path.lower() in paths:
                yield NexusError(
                    f"{path} would be written twice, for {paths[path.lower()]} and for {table}.",
                    "Give one of them another alias or `path`.",
                    place=document.place("exports", at),
                )
                break
            paths[path.lower()] = table
