"""All stages of a run in one process."""

from collections.abc import Iterator
from contextlib import suppress

from airflow_provider_nexus.pipeline.export import export
from airflow_provider_nexus.pipeline.extract import extract
from airflow_provider_nexus.pipeline.load import load
from airflow_provider_nexus.pipeline.mask import mask
from airflow_provider_nexus.pipeline.plan import plan
from airflow_provider_nexus.pipeline.report import StageReport
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.workspace.resolved import ResolvedTask


def run_stages(run: Run, task: ResolvedTask) -> Iterator[StageReport]:
    run.in_one_process = True
    try:
        yield plan(run, task)
        for system in task.systems:
            yield extract(run, system)
        yield mask(run)
        yield load(run)
        if task.task.exports:
            yield export(run)
    finally:
        # Nothing retries such a run, so what it staged has no further use.
        with suppress(NexusError):
            run.staged.clear()
