"""Each system of a workspace as one pool. Needs Airflow's database, which a task cannot reach.

Workspaces that name the same system share its pool, so the pool's description lists the size that each declares.
"""

import re
from dataclasses import dataclass

from airflow.models.pool import Pool
from airflow.utils.session import create_session
from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import SQLAlchemyError

from airflow_provider_nexus.tables.errors import NexusError, collecting, located_at, raise_all
from airflow_provider_nexus.workspace.loader import Workspace
from airflow_provider_nexus.workspace.settings import pool_name

_DECLARED = "max_slots by workspace: "


@dataclass(frozen=True)
class SystemPool:
    """As one workspace declares it."""

    database: Connection
    workspace: str
    system: str
    max_slots: int

    @property
    def name(self) -> str:
        return pool_name(self.system)

    def sync(self) -> str:
        """Says what was done."""
        size, declared = self._stored()
        declared[self.workspace] = self.max_slots
        others = ", ".join(f'"{name}" declares {slots}' for name, slots in declared.items() if slots != self.max_slots)
        sizes = ", ".join(f"{name}={slots}" for name, slots in sorted(declared.items()))
        # A refused size is listed too, or two workspaces could never move to a new one.
        values = {
            "slots": size if others else self.max_slots,
            "description": f'Calls at once on SAP system "{self.system}". {_DECLARED}{sizes}',
        }
        if size is None:
            self.database.execute(insert(Pool).values(pool=self.name, include_deferred=False, **values))
        else:
            self.database.execute(update(Pool).where(Pool.pool == self.name).values(**values))
        if others and size != self.max_slots:
            raise NexusError(
                f'Workspace "{self.workspace}" declares {self.max_slots} slots for system "{self.system}", but '
                f"{others}. They share the pool {self.name}, which stays at {size}.",
                "Give all of them the same `max_slots`, and run `nexus sync` in each. If a workspace is gone, delete "
                "the pool in Airflow first.",
            )
        change = "created" if size is None else "unchanged" if size == self.max_slots else f"was {size}"
        return f"Pool {self.name}: {self.max_slots} slots ({change}{f'; {others}' if others else ''})"

    def provide(self, slots: int, *, may_resize: bool) -> None:
        """For a run. A size that someone has lowered in Airflow stands until the workspace declares another."""
        size, declared = self._stored()
        is_settled = declared.get(self.workspace) == self.max_slots and len(set(declared.values())) == 1
        if size is None or (may_resize and not (is_settled and 0 <= size <= self.max_slots)):
            self.sync()
            size = self.max_slots
        if 0 <= size < slots:
            raise NexusError(
                f"This Task needs {slots} slots of the pool {self.name}, which has {size}.",
                "Run `nexus sync` to give the pool the size in nexus.yaml, or lower the Task's `slots`.",
            )

    def _stored(self) -> tuple[int | None, dict[str, int]]:
        pool = self.database.execute(select(Pool.slots, Pool.description).where(Pool.pool == self.name)).first()
        listed = re.findall(r"([\w-]+)=([0-9]+)", (pool.description or "").partition(_DECLARED)[2]) if pool else []
        return pool.slots if pool else None, {name: int(slots) for name, slots in listed}


def sync_pools(workspace: Workspace) -> list[str]:
    """Create and resize the pools, and say what was done to each."""
    done: list[str] = []
    errors: list[NexusError] = []
    try:
        with create_session() as session:
            for system, settings in workspace.settings.systems.items():
                with collecting(errors), located_at(workspace.document.place("systems", system, "max_slots")):
                    done.append(SystemPool(session.connection(), workspace.name, system, settings.max_slots).sync())
    except SQLAlchemyError as error:
        raise NexusError(
            f"Cannot reach the pools in Airflow's database: {str(error).splitlines()[0]}.",
            "Run this with Airflow's own configuration (AIRFLOW_HOME), after `airflow db migrate`.",
        ) from None
    raise_all(errors)
    return done
