"""The package's Airflow plugin, registered by entry point."""

from airflow.plugins_manager import AirflowPlugin

from airflow_provider_nexus.factory import listener
from airflow_provider_nexus.timetables.calendar import NexusCalendarTimetable
from airflow_provider_nexus.timetables.real_time import NexusRealTimeTimetable


class NexusPlugin(AirflowPlugin):
    name = "nexus"
    timetables = [NexusCalendarTimetable, NexusRealTimeTimetable]
    listeners = [listener]
