"""The `export` stage: write the loaded tables as files."""

from collections.abc import Iterator, Sequence
from itertools import chain
from posixpath import join

import pyarrow as pa

from airflow_provider_nexus.exports.csv import write_csv
from airflow_provider_nexus.exports.publication import Publication
from airflow_provider_nexus.pipeline.report import StageReport
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.pipeline.staging import staged_systems
from airflow_provider_nexus.tables.errors import NexusError

MOST_BYTES_TO_SORT = 100_000_000


def export(run: Run) -> StageReport:
    with run.stage("export") as report:
        task = run.plan.task
        exports = run.services.folder(task.exports, task.places["exports folder"])
        run_folder = f"{run.plan.started:%Y-%m-%d_%H%M%S}_{run.folder_name[-4:]}"
        with run.destination(task).snapshot() as loaded, Publication(exports, task.id, task.places["exports"]) as files:
            if loaded.state is None or loaded.state.run_id != run.id:
                raise NexusError("The destination does not hold this run's data.", "Run its `load` stage first.")
            if failed := staged_systems(run)[1]:
                raise NexusError(f'System "{failed[0]}" was not loaded by this run.', "Run its `extract` stage again.")
            for settings in task.task.exports:
                folder = join(task.export_path(settings), run_folder if settings.folder_per_run else "")
                for table, stem in task.export_stems(settings).items():
                    if table not in loaded.state.layouts:
                        continue
                    rows = loaded.read(table)
                    batches = _batches(run, rows, loaded.state.layouts[table].key)
                    write_csv(rows.schema, batches, join(folder, stem), settings, files.draft)
        report.files = [exports.address_of(name) for name in files.files]
    return report


def _batches(run: Run, rows: pa.RecordBatchReader, key: Sequence[str]) -> Iterator[pa.RecordBatch]:
    """In key order if the table is small. A database's sort of wide rows is not bounded in memory."""
    stream = iter(rows)
    first, size = [], 0
    for batch in stream:
        first.append(batch)
        if (size := size + batch.nbytes) > MOST_BYTES_TO_SORT:
            break
    else:
        if key and first:
            ordered = pa.Table.from_batches(first).sort_by([(name, "ascending") for name in key])
            first, stream = ordered.to_batches(max(map(len, first))), iter(())
    for batch in chain(first, stream):
        run.raise_if_stopped()
        yield batch
