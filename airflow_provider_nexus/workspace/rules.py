"""Rules that span several files of a workspace."""

import re
from collections.abc import Iterator

from airflow_provider_nexus.tables.errors import NexusError, did_you_mean, raise_all
from airflow_provider_nexus.workspace.document import Document
from airflow_provider_nexus.workspace.resolved import ResolvedTask
from airflow_provider_nexus.workspace.settings import ALL_CLIENTS

_PARAMETER = re.compile(r"\$[a-z][a-z0-9_]*")


def check_task(resolved: ResolvedTask, document: Document) -> None:
    raise_all([*_system_faults(resolved, document), *_table_faults(resolved), *_export_faults(resolved, document)])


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
    return errors


def _claims(resolved: ResolvedTask) -> Iterator[tuple[str, str]]:
    for request in resolved.tables:
        table = f"{resolved.schema_name}.{request.landed_name}"
        yield f"table {table} in {resolved.destination.path}", resolved.places["schema"]
    for export in resolved.task.exports:
        if not export.folder_per_run:
            for stem in resolved.export_stems(export).values():
                yield f"the export {resolved.export_path(export)}/{stem}.csv", resolved.places["exports"]


def _system_faults(resolved: ResolvedTask, document: Document) -> Iterator[NexusError]:
    if len(resolved.systems) > 1:
        yield NexusError("A Task reads one system.", "Write a Task for each.", place=document.place("systems"))
    for name, use in resolved.task.systems.items():
        allowed = resolved.systems[name].max_slots
        if use.slots > allowed:
            yield NexusError(
                f'{use.slots} slots asked of system "{name}", which allows {allowed}.',
                "Lower `slots` here, or raise `max_slots` in nexus.yaml.",
                place=document.place("systems", name, "slots"),
            )
        clients = resolved.clients(name) or []
        if not resolved.task.client_in_key and (len(clients) > 1 or clients == [ALL_CLIENTS]):
            yield NexusError(
                "Rows of several clients cannot be told apart without the client in the key.",
                "Remove `client_in_key: false`, or read one client.",
                place=document.place("client_in_key"),
            )


def _table_faults(resolved: ResolvedTask) -> Iterator[NexusError]:
    for request in resolved.tables:
        if request.landed_name.upper().startswith("NEXUS_"):
            yield NexusError(
                "Table names that start with NEXUS_ are reserved.", "Give another `alias`.", place=request.place()
            )
        for field, wanted in request.wanted.where.items():
            for value in filter(_PARAMETER.fullmatch, wanted.values):
                yield NexusError(
                    f'Task "{resolved.name}" has no parameter `{value}`.',
                    "Write the values here.",
                    place=request.place("where", field),
                )


def _export_faults(resolved: ResolvedTask, document: Document) -> Iterator[NexusError]:
    tables = {name for request in resolved.tables for name in (request.table, request.landed_name.upper())}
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
