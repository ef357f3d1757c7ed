"""What the tables of one system share while they are read."""

from dataclasses import dataclass

from airflow_provider_nexus.pipeline.extracting.scratch import Scratch
from airflow_provider_nexus.pipeline.extracting.slots import Slots
from airflow_provider_nexus.pipeline.extracting.system_view import SystemView
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.tables.state import SystemState


@dataclass(frozen=True)
class SystemRead:
    run: Run
    view: SystemView
    slots: Slots
    scratch: Scratch
    before: SystemState | None
    """What the destination holds of this system."""
