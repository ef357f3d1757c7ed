"""Loaded rows that a reading did not bring back: gone from SAP, or only no longer wanted."""

from collections.abc import Sequence
from dataclasses import dataclass

from airflow_provider_nexus.pipeline.extracting.loaded_table import LoadedTable
from airflow_provider_nexus.pipeline.extracting.scratch import Rows, Spool
from airflow_provider_nexus.pipeline.extracting.table_plan import TablePlan
from airflow_provider_nexus.pipeline.extracting.table_reader import TableReader
from airflow_provider_nexus.pipeline.extracting.wanted_rows import Group
from airflow_provider_nexus.pipeline.kept_rows import HOW_TO_CONFIRM
from airflow_provider_nexus.tables.errors import NexusError

LARGE_TABLE = 1_000

_MOST_GONE = 0.1


@dataclass(frozen=True)
class Missing:
    """Landed keys."""

    vanished: Spool
    unwanted: Spool


def is_guarded(plan: TablePlan) -> bool:
    options = plan.view.options
    is_loss = plan.table.on_missing != "keep" and not plan.table.wanted.volatile
    return is_loss and not options.confirm_missing and options.variant != "initial"


def sorted_out(
    plan: TablePlan, reader: TableReader, loaded: LoadedTable, lost: Spool, orphans: Sequence[Rows]
) -> Missing:
    """`orphans` name rows whose parent has vanished. SAP is asked only where the answer changes what happens."""
    scratch = loaded.system.scratch
    nothing = scratch.spool(Rows(lost.schema).reader())
    rows = loaded.count() if lost.count > LARGE_TABLE * _MOST_GONE and is_guarded(plan) else 0
    most = rows * _MOST_GONE if rows >= LARGE_TABLE else lost.count
    is_filtered = any(group.links or any(group.conditions.values()) for group in plan.wanted.groups)
    matters = plan.table.on_missing != "delete" or plan.wanted.is_narrowed or lost.count > most
    missing = Missing(lost, nothing)
    if lost.count and matters and (is_filtered or not plan.before or plan.before.wanted != plan.fingerprint):
        names = loaded.restorable(plan.readable.selection.key)
        keys = loaded.restored(lost, names) if set(names) - {plan.wanted.sap.client_field} else None
        present = reader.probe([(Group(plan.wanted.any_of([]), []), keys)], identified=True)
        unwanted = scratch.among(lost, present.identities)
        for parents in orphans:
            unwanted = scratch.not_among(unwanted, parents)
        missing = Missing(scratch.not_among(lost, unwanted), nothing if plan.wanted.is_narrowed else unwanted)
    if missing.vanished.count > most:
        raise NexusError(
            f"{missing.vanished.count:,} of the {rows:,} loaded rows of {plan.table.table} are gone from "
            f'system "{plan.view.name}". Archiving looks like this.',
            f"Nothing of this system was loaded. To keep those rows, set `on_missing: keep`; "
            f"to go on, {HOW_TO_CONFIRM}.",
            place=plan.table.place(),
        )
    return missing
