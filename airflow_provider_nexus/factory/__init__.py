"""A workspace as Airflow DAGs and pools."""
