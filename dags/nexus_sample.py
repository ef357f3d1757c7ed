from pathlib import Path

from airflow_provider_nexus import build_dags

globals().update(build_dags(Path(__file__).parent / "sample"))
