from airflow_provider_nexus.cli.main import main

main()
