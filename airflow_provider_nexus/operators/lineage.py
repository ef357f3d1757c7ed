"""What a load has read and written, as OpenLineage's datasets. Imported only by that provider's call."""

from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import output_statistics_output_dataset

from airflow_provider_nexus.pipeline.report import StageReport
from airflow_provider_nexus.workspace.resolved import ResolvedTask


def lineage_of(task: ResolvedTask, loaded: StageReport) -> object:
    sources = {table.landed_name: table.table for table in task.landed_tables}
    return OperatorLineage[Any, Any](
        inputs=[InputDataset(f"sap://{system}", sources[name]) for system in task.systems for name in loaded.tables],
        outputs=[
            OutputDataset(
                f"duckdb://{task.destination.path}",
                f"{task.schema_name}.{name}",
                outputFacets={
                    "outputStatistics": output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(table.rows)
                },
            )
            for name, table in loaded.tables.items()
        ],
    )
