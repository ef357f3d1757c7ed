"""A Task with everything that it refers to filled in: all that a run needs to know of the workspace."""

from airflow_provider_nexus.workspace.package import TableRequest
from airflow_provider_nexus.workspace.settings import DuckDbSettings, Location, System
from airflow_provider_nexus.workspace.task import CsvExport, Task
from airflow_provider_nexus.workspace.values import Model


class ResolvedTask(Model):
    workspace: str
    name: str
    task: Task
    systems: dict[str, System]
    destination: DuckDbSettings
    store: Location
    exports: Location
    tables: list[TableRequest]
    places: dict[str, str]
    """File and line of the settings that a run may find fault with."""

    @property
    def id(self) -> str:
        return dag_id(self.workspace, self.name)

    @property
    def schema_name(self) -> str:
        return self.task.schema_name or self.name

    def clients(self, system: str) -> list[str] | None:
        return self.task.systems[system].clients or self.systems[system].clients

    def export_path(self, export: CsvExport) -> str:
        return self.name if export.path is None else export.path

    def export_stems(self, export: CsvExport) -> dict[str, str]:
        """The file name, without number and ending, for each landed table."""
        aliases = {name.upper(): alias for name, alias in export.aliases.items()}
        return {
            request.landed_name: aliases.get(request.landed_name.upper())
            or aliases.get(request.table)
            or request.landed_name.replace("/", "_")
            for request in self.tables
        }


def dag_id(workspace: str, task: str) -> str:
    return f"{workspace}.{task}"
