"""Each system of a workspace as one pool. Needs Airflow's database, which a task cannot reach."""

from airflow.models.pool import Pool
from sqlalchemy.exc import SQLAlchemyError

from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.workspace.loader import Workspace
from airflow_provider_nexus.workspace.settings import pool_name


def sync_pools(workspace: Workspace) -> list[str]:
    """Create and resize the pools, and say what was done to each."""
    done = []
    for system, settings in workspace.settings.systems.items():
        name, slots = pool_name(system), settings.max_slots
        try:
            before = Pool.get_pool(name)
            Pool.create_or_update_pool(name, slots, f'Calls at once on SAP system "{system}"', include_deferred=False)
        except SQLAlchemyError as error:
            raise NexusError(
                f"Cannot reach the pools in Airflow's database: {str(error).splitlines()[0]}.",
                "Run this with Airflow's own configuration (AIRFLOW_HOME), after `airflow db migrate`.",
            ) from None
        change = "created" if before is None else "unchanged" if before.slots == slots else f"was {before.slots}"
        done.append(f"Pool {name}: {slots} slots ({change})")
    return done
