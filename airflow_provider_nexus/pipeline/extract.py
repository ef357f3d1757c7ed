"""The `extract` stage: read one system's tables into the store."""

import time
from collections.abc import Sequence
from contextlib import suppress

from airflow_provider_nexus.pipeline.logons import StoredLogons
from airflow_provider_nexus.pipeline.plan import planned_requests
from airflow_provider_nexus.pipeline.report import StageReport
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.pipeline.slots import Slots
from airflow_provider_nexus.pipeline.staging import staging_of
from airflow_provider_nexus.pipeline.table_extract import SystemRead, TableExtract
from airflow_provider_nexus.sap.dictionary import system_id
from airflow_provider_nexus.sap.session import Sessions
from airflow_provider_nexus.sap.source import SapSource
from airflow_provider_nexus.tables.errors import NexusError, TransientError, did_you_mean, located_at, raise_all

CHECKPOINT_SECONDS = 2.0


def extract(run: Run, system: str) -> StageReport:
    with run.stage(f"extract_{system}") as report:
        task = run.plan.task
        if system not in task.systems:
            raise NexusError(
                f'Task "{task.name}" reads no system "{system}".',
                f"{did_you_mean(system, task.systems)}Name its system.",
            )
        if run.plan.loaded is not None:
            # Someone has cleared this stage of a finished run, to have the data read anew.
            run.staged.clear()
            run.save_plan(run.plan.model_copy(update={"loaded": None}))
        with located_at(task.places[f"systems.{system}"]):
            connection = run.services.sap_connection(task.systems[system].conn_id)
            slots = task.task.systems[system].slots
            with Sessions(connection, StoredLogons(run.store), slots, run.stopped) as sessions:
                run.on_stop = sessions.stop
                tables = _prepared(run, system, SapSource(sessions, task.systems[system].page_rows))
                try:
                    _read(run, sessions, tables)
                finally:
                    report.tables = {table.name: table.report for table in tables}
    return report


def _prepared(run: Run, system: str, source: SapSource) -> list[TableExtract]:
    """Every table's faults are found before any table's rows are read."""
    clients = source.clients(run.plan.task.clients(system))
    read = SystemRead(run, system, source, clients, f"{system_id(source.session)} {','.join(clients)}")
    tables, errors = [], []
    for number, request in enumerate(planned_requests(run)):
        try:
            tables.append(TableExtract(read, request, staging_of(run, system, number)))
        except NexusError as error:
            if isinstance(error, TransientError) or error.place == source.session.connection.place:
                raise
            errors.append(error)
    raise_all(errors)
    return tables


def _read(run: Run, sessions: Sessions, tables: Sequence[TableExtract]) -> None:
    slots = Slots(sessions, tables)
    unfinished = list(tables)
    next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS

    def tick(*, final: bool = False) -> None:
        nonlocal next_checkpoint
        began = time.monotonic()
        is_due = final or began >= next_checkpoint
        for table in list(unfinished):
            with slots.lock:
                is_done = table.is_done
                checkpoint = table.checkpoint() if is_done or is_due else None
            if checkpoint:
                table.staging.save(checkpoint)
            run.progress.table(table.name, table.report.rows, done=is_done)
            if is_done:
                unfinished.remove(table)
        if is_due:
            next_checkpoint = time.monotonic() + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))

    try:
        slots.run(tick)
    except BaseException:
        with suppress(NexusError):
            tick(final=True)
        raise
    tick(final=True)
    for table in tables:
        table.staging.remove_unlisted(table.checkpoint())
