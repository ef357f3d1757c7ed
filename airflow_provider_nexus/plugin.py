"""The package's Airflow plugin, registered by entry point."""

from airflow.plugins_manager import AirflowPlugin


class NexusPlugin(AirflowPlugin):
    name = "nexus"
