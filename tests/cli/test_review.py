from datetime import UTC, datetime

import pytest

from airflow_provider_nexus.sandbox.company import generate_company


@pytest.fixture
def reviewed(project):
    project.task(
        {"LFA1": {"mask": ["LAND1"]}, "BKPF": {"fields": ["USNAM"], "where": {"GJAHR": "$fiscal_years"}}},
        masking="pseudonymize",
        parameters={"company_codes": ["1000"], "fiscal_years": {"from": "current-1", "to": "current"}},
        schedule={"start": "2099-01-31 06:00", "timezone": "Europe/Berlin", "monthly": {"days": ["last"]}},
    )
    return project


def masked(output, table):
    return set(next(line for line in output.splitlines() if line.startswith(table)).split())


def test_a_review_shows_what_a_run_would_do_and_reads_no_rows(reviewed, serve):
    reviewed.sap = serve(database=generate_company(20))
    reads = reviewed.sap.on_read(lambda number, asked: None)
    shown, year = reviewed.nexus("review", "main_task").stdout, datetime.now(UTC).year
    assert not {asked["QUERY_TABLE"] for asked in reads} & {"LFA1", "BKPF"}

    assert "fiscal_years: current-1..current" in shown and f"fiscal_years: {year - 1}..{year}" in shown
    runs = reviewed.nexus("schedule", "main_task").stdout.split()
    assert len(runs) == 4 and all(run in shown for run in runs)
    for table, report in reviewed.read().items():
        assert report.masked and set(report.masked) <= masked(shown, table)


def test_without_sap_a_review_says_so_and_goes_by_names(reviewed):
    ran = reviewed.nexus("review", "main_task")
    assert ran.returncode == 0 and 'Airflow has no connection "sap_erp"' in ran.stdout
    assert {"NAME1", "LAND1"} <= masked(ran.stdout, "LFA1") and masked(ran.stdout, "BKPF") == {"BKPF", "USNAM"}
