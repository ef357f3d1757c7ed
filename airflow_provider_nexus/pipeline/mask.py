"""The `mask` stage: open what `extract` sealed, mask it, and remove the sealed files."""

from functools import partial

import pyarrow as pa

from airflow_provider_nexus.masking.transforms import TextTransform, masked, text_transform
from airflow_provider_nexus.pipeline.report import StageReport, TableReport
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.pipeline.staging import staged_tables
from airflow_provider_nexus.tables.layout import Layout


def mask(run: Run) -> StageReport:
    with run.stage("mask") as report:
        tables = staged_tables(run) or []
        if keys := run.keys:
            transform = text_transform(run.plan.task.task.masking, keys)
            for _, staging, table in tables:
                if table.report.masked:
                    for part in (*table.parts, *table.reject_parts):
                        run.raise_if_stopped()
                        staging.mask(part, keys, partial(_masked_columns, table.layout, transform))
                    report.tables[table.layout.table] = TableReport(rows=table.report.rows, masked=table.report.masked)
    return report


def _masked_columns(layout: Layout, transform: TextTransform, clear: pa.Table) -> pa.Table:
    return pa.table(
        {name: masked(layout.field(name), clear[name].combine_chunks(), transform) for name in clear.column_names}
    )
