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
    namespace, database = _namespace_and_database(task)
    sources = {table.landed_name: table.table for table in task.landed_tables}
    return OperatorLineage[Any, Any](
        inputs=[InputDataset(f"sap://{system}", sources[name]) for system in task.systems for name in loaded.tables],
        outputs=[
            OutputDataset(
                namespace,
                ".".join(filter(None, (database, task.run_schema, name))),
                outputFacets={
                    "outputStatistics": output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(table.rows)
                },
            )
            for name, table in loaded.tables.items()
        ],
    )


def _namespace_and_database(task: ResolvedTask) -> tuple[str, str | None]:
    """For a server, those that its own provider reports, so that the datasets join up."""
    settings = task.destination
    if settings.path:
        scheme = "" if not settings.local_path else "file://" if settings.is_lake else "duckdb://"
        return scheme + task.address_of(task.run_database), None
    hook = database_hook(settings, task.run_database)
    info = hook.get_openlineage_database_info(hook.connection)
    return SQLParser.create_namespace(info), info.database
