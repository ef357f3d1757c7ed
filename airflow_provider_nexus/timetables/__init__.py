"""A Task's schedule as Airflow timetables."""
