"""Trying everything that a run would need, without reading a table's rows."""

from airflow_provider_nexus.pipeline.landing import landing_of
from airflow_provider_nexus.pipeline.plan import inspect_targets, require_lasting_paths
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.sap.dictionary import system_id
from airflow_provider_nexus.sap.session import LogonGuard, Sessions
from airflow_provider_nexus.sap.source import SapSource
from airflow_provider_nexus.tables.errors import NexusError, collecting, located_at
from airflow_provider_nexus.workspace.resolved import ResolvedTask


def check_connected(run: Run, task: ResolvedTask, logons: LogonGuard) -> list[NexusError]:
    try:
        require_lasting_paths(run, task)
        run.store.prove_writable()
    except NexusError as error:
        # Logons take their turns in the store, so none can be tried.
        return [error]
    errors: list[NexusError] = []
    with collecting(errors):
        run.services.masking_keys(task)
    with collecting(errors):
        inspect_targets(run, task)
    for name, system in task.systems.items():
        with (
            collecting(errors),
            located_at(task.places[f"systems.{name}"]),
            Sessions(run.services.sap_connection(system.conn_id), logons) as sessions,
        ):
            source = SapSource(sessions)
            for client in source.clients(task.clients(name)):
                source.session.client = client
                system_id(source.session)
                for request in task.tables:
                    with collecting(errors):
                        landing_of(source.prepare(request).selection, task.task)
    return errors
