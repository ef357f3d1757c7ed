"""The `load` stage: commit the staged tables and the run state together."""

import json
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from airflow_provider_nexus.pipeline.report import StageReport
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.pipeline.staging import StagedTable, Staging, staged_tables
from airflow_provider_nexus.sap.decoding import REJECTED_FIELD, REJECTED_VALUE
from airflow_provider_nexus.tables.change import REJECTS, TableChange, WriteMode
from airflow_provider_nexus.tables.state import RunState


def load(run: Run) -> StageReport:
    with run.stage("load") as report:
        if staged := staged_tables(run):
            tables = [table for _, _, table in staged]
            state = RunState(
                run_id=run.id,
                keys={table.layout.table: list(table.layout.key) for table in tables},
                masking=run.plan.masking,
                masked_fields=[f"{table.layout.table}.{name}" for table in tables for name in table.report.masked],
                sources={system: table.source for system, _, table in staged},
            )
            changes = [
                TableChange(
                    table.layout,
                    WriteMode.OVERWRITE,
                    rows=partial(_rows, run, staging, table),
                    rejects=partial(_rejects, staging, table),
                )
                for _, staging, table in staged
            ]
            run.destination(run.plan.task).commit(changes, state, run.plan.state)
            run.save_plan(
                run.plan.model_copy(update={"loaded": {table.layout.table: table.report for table in tables}})
            )
        report.tables = run.plan.loaded or {}
        run.staged.clear()
    return report


def _rows(run: Run, staging: Staging, table: StagedTable) -> Iterator[pa.RecordBatch]:
    for part in table.parts:
        run.raise_if_stopped()
        yield from staging.get(part, table.layout.names, table.report.masked).to_batches()


def _rejects(staging: Staging, table: StagedTable) -> Iterator[pa.RecordBatch]:
    key = table.sap_layout.key
    for part in table.reject_parts:
        rejects = staging.get(part, [*key, REJECTED_FIELD, REJECTED_VALUE], table.report.masked)
        keys = [json.dumps({name: row[name] for name in key}, ensure_ascii=False) for row in rejects.to_pylist()]
        columns = [[table.layout.table] * len(keys), keys, rejects[REJECTED_FIELD], rejects[REJECTED_VALUE]]
        yield from pa.table(columns, schema=REJECTS.schema).to_batches()
