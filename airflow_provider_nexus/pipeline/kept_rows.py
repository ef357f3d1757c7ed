"""Rows that only the destination still has are not given up without a person's word."""

from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.state import TableState
from airflow_provider_nexus.workspace.run_options import RunOptions

HOW_TO_CONFIRM = "run it once with `--confirm-missing`, or with `confirm_missing` on Airflow's trigger form"


def require_confirmed(options: RunOptions, table: TableState, loss: str, place: str = "") -> None:
    if table.keeps_rows and not options.confirm_missing:
        raise NexusError(
            f"{table.layout.table} holds data that SAP no longer has, and this run would lose it: {loss}.",
            f"Nothing was written. Undo the change; or copy the table elsewhere, and {HOW_TO_CONFIRM}.",
            place=place,
        )
