"""The `mask` stage: open what `extract` sealed, mask it, and remove the sealed files."""

from functools import partial

from airflow_provider_nexus.masking.transforms import masked_columns, text_transform
from airflow_provider_nexus.pipeline.report import StageReport, TableReport, summed
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.pipeline.staging import SystemStaging, staged_systems


def mask(run: Run) -> StageReport:
    with run.stage("mask") as report:
        staged, _ = staged_systems(run)
        if keys := run.keys:
            transform = text_transform(run.plan.task.task.masking, keys)
            done = []
            for system, extract in staged.items():
                for name, table in extract.tables.items():
                    state, staging = extract.state.tables[name], SystemStaging(run, system).of_table(name)
                    if not state.masked:
                        continue
                    for part in table.row_files:
                        run.raise_if_stopped()
                        staging.mask(part, keys, partial(masked_columns, state.layout, transform))
                    done.append({state.layout.table: TableReport(rows=table.report.rows, masked=state.masked)})
            report.tables = summed(done)
    return report
