"""Whose a table is. Its mark names the table too, so a copy or a renamed table is no longer ours."""

from airflow_provider_nexus.tables.errors import NexusError

SHARED = "Kept by Nexus"

_OWNER = "Loaded by Nexus Task "


def mark_of(task_id: str, table: str) -> str:
    return f"{_OWNER}{task_id} as {table.upper()}"


def not_ours(address: str, mark: str | None, place: str) -> NexusError:
    task = mark.removeprefix(_OWNER).partition(" ")[0] if mark and mark.startswith(_OWNER) else None
    return NexusError(
        f"{address} {f'belongs to Task {task}' if task else 'was not made by Nexus'}.",
        "Give this Task another `schema`, or the table an `alias`; or drop that table yourself.",
        place=place,
    )
