"""What a load has read and written, as OpenLineage's datasets. Imported only by that provider's call."""

from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from airflow.providers.openlineage.sqlparser import SQLParser
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import output_statistics_output_dataset

from airflow_provider_nexus.pipeline.report import StageReport
from airflow_provider_nexus.wiring import database_hook
from airflow_provider_nexus.workspace.resolved import ResolvedTask


def lineage_of(task: ResolvedTask, loaded: StageReport) -> object:
    sources = {table.landed_name: table.table for table in task.landed_tables}
    return OperatorLineage[Any, Any](
        inputs=[InputDataset(f"sap://{system}", sources[name]) for system in task.systems for name in loaded.tables],
        outputs=[
            OutputDataset(
                _namespace(task),
                ".".join(filter(None, (task.run_database, task.run_schema, name))),
                outputFacets={
                    "outputStatistics": output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(table.rows)
                },
            )
            for name, table in loaded.tables.items()
        ],
    )


def _namespace(task: ResolvedTask) -> str:
    """For a server, the one that its own provider reports, so that the datasets join up."""
    settings = task.destination
    if settings.path:
        return f"{'file' if settings.is_lake else 'duckdb'}://{settings.path}" if settings.local_path else settings.path
    hook = database_hook(settings, task.run_database)
    return SQLParser.create_namespace(hook.get_openlineage_database_info(hook.connection))
