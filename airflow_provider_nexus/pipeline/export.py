"""The `export` stage: write the loaded tables as files."""

from collections.abc import Iterator
from posixpath import join

import pyarrow as pa

from airflow_provider_nexus.exports.csv import write_csv
from airflow_provider_nexus.exports.publication import Publication
from airflow_provider_nexus.pipeline.report import StageReport
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.tables.errors import NexusError


def export(run: Run) -> StageReport:
    with run.stage("export") as report:
        task = run.plan.task
        exports = run.services.folder(task.exports, task.places["exports folder"])
        run_folder = f"{run.plan.started:%Y-%m-%d_%H%M%S}_{run.folder_name[-4:]}"
        with run.destination(task).snapshot() as loaded, Publication(exports, task.id, task.places["exports"]) as files:
            if loaded.state is None or loaded.state.run_id != run.id:
                raise NexusError("The destination does not hold this run's data.", "Run its `load` stage first.")
            for settings in task.task.exports:
                folder = join(task.export_path(settings), run_folder if settings.folder_per_run else "")
                for table, stem in task.export_stems(settings).items():
                    write_csv(_stoppable(run, loaded.read(table)), join(folder, stem), settings, files.draft)
        report.files = [exports.path_of(name) for name in files.files]
    return report


def _stoppable(run: Run, rows: pa.RecordBatchReader) -> pa.RecordBatchReader:
    def batches() -> Iterator[pa.RecordBatch]:
        for batch in rows:
            run.raise_if_stopped()
            yield batch

    return pa.RecordBatchReader.from_batches(rows.schema, batches())
