"""The package's Airflow plugin, registered by entry point."""

from airflow.plugins_manager import AirflowPlugin

from airflow_provider_nexus.timetables.calendar import NexusCalendarTimetable


class NexusPlugin(AirflowPlugin):
    name = "nexus"
    timetables = [NexusCalendarTimetable]
