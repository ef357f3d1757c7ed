import pytest

from airflow_provider_nexus.sandbox.company import generate_company
from tests.support.sap import table


@pytest.fixture
def company(serve, project):
    project.sap = serve(database=generate_company(3_000))
    return project


def lines(project, *arguments):
    result = project.nexus(*arguments)
    assert result.returncode == 0, result.stderr
    return [line.split() for line in result.stdout.splitlines()]


def test_tables_fields_and_company_codes_are_listed(company):
    assert lines(company, "sap", "tables", "erp", "bs*k")[1:] == [["BSAK", "TRANSP"], ["BSIK", "TRANSP"]]
    assert lines(company, "sap", "describe", "erp", "usr02")[3:5] == [
        ["BNAME", "key", "CHAR", "12", "XUBNAME", "personal"],
        ["BCODE", "RAW", "8", "XUCODE", "never", "read"],
    ]
    assert [line[1] for line in lines(company, "sap", "company-codes", "erp")[1:]] == ["1000", "2000", "3000"]


def test_a_preview_reads_little_is_exact_and_hides_people(company):
    large = lines(
        company,
        "sap",
        "preview",
        "erp",
        "BSEG",
        "--fields",
        "DMBTR",
        "--where",
        "DMBTR={from: 10000000000}",
        "--limit",
        "3",
    )
    assert len(large) == 4 and all(float(line[-1]) >= 1e10 for line in large[1:])
    vendor = ["sap", "preview", "erp", "LFA1", "--fields", "stras", "--where", "LIFNR=100003"]
    assert lines(company, *vendor)[1] == ["100", "0000100003", "X" * 14]
    assert lines(company, *vendor, "--clear")[1][2:] == ["Sandbox", "Street", "4"]
    assert len(lines(company, "sap", "preview", "erp", "CDPOS")) == 11
    assert company.sap.counters.rows_fetched < 100
    company.settings(system={"min_masking": "anonymize"})
    assert "min_masking" in company.nexus(*vendor, "--clear").stderr


def test_saps_text_cannot_steer_the_terminal(serve, project):
    project.sap = serve(table("*ID:CHAR20~", [("[red]\x9b2J",)]), transport="rfc")
    assert lines(project, "sap", "preview", "erp", "ZT")[1] == ["100", "[red]?2J"]


def test_a_built_in_package_is_copied_changed_and_narrowed(company):
    assert ["payables", "Vendor"] in [line[:2] for line in lines(company, "packages")]
    lines(company, "packages", "--copy", "payables")
    assert "exists already" in company.nexus("packages", "--copy", "payables").stderr
    copy = company.root / "packages" / "payables.yaml"
    copy.write_text(copy.read_text().replace("  LFA1:\n", "  LFA1:\n    alias: vendors\n"))
    company.task(packages={"payables": {"delta": "changes"}}, strategy="merge")
    assert lines(company, "run", "main_task")[0] == ["System", "erp:", "initial", "load"]
    narrowed = lines(company, "run", "main_task", "--param", "company_codes=1000,2000", "--table", "vendors")
    assert narrowed[:2] == [["System", "erp:", "narrowed", "load"], ["company_codes:", "1000,", "2000"]]
    assert "Give each parameter once" in company.nexus("run", "main_task", "--param", "company_codes").stderr
