"""Nexus for Airflow: SAP extraction Tasks, written in YAML, as Airflow DAGs."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from airflow_provider_nexus.factory.dags import build_dags

__all__ = ["build_dags"]


def __getattr__(name: str) -> Any:
    # Airflow imports this package in every process to discover the provider, so it stays empty until used.
    if name == "build_dags":
        from importlib import import_module

        return import_module("airflow_provider_nexus.factory.dags").build_dags
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
