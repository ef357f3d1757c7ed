"""SAP's own demo rows, from YAML to DuckDB to CSV."""

import csv
from decimal import Decimal

from airflow_provider_nexus.sandbox.csv_tables import load_folder
from tests.support.sap import SHARED_DATA, needs_shared_data, values

TABLES = ("TCURR", "TCURF", "TCURX", "TCURV")
NUMBERS = ("UKURS", "FFACT", "TFACT", "CURRDEC")


def rows_in(path, dates=lambda text: text):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    convert = {**dict.fromkeys(NUMBERS, Decimal), "ABWGA": dates}
    return sorted(tuple(convert.get(name, str)(text) for name, text in row.items()) for row in rows)


@needs_shared_data
def test_the_real_currency_tables_land_and_export_exactly(serve, project, transport):
    project.sap = serve(database=load_folder(SHARED_DATA / "sap-demo", SHARED_DATA / "ddic.csv"), transport=transport)
    project.task({name: {} for name in TABLES}, slots=3, exports=[{"format": "csv", "path": "rates"}])

    result = project.nexus("run", "main_task")

    assert result.returncode == 0, result.stderr
    for name in TABLES:
        source = rows_in(SHARED_DATA / "sap-demo" / f"{name}.csv")
        landed = project.landed(name)
        if name == "TCURF":
            days = [day.strftime("%Y%m%d") if day else "00000000" for day in landed["ABWGA"].to_pylist()]
            landed = landed.drop_columns("ABWGA").append_column("ABWGA", [days])
        assert sorted(values(landed, *landed.column_names)) == source
        exported = rows_in(project.exports / "rates" / f"{name}.csv", lambda day: day.replace("-", "") or "00000000")
        assert exported == source
    counts = "count(*), count(*) FILTER (UKURS < 0), count(*) FILTER (UKURS >= 1000 OR UKURS <= -100)"
    assert project.query(f"SELECT {counts} FROM main_task.TCURR") == [(12_239, 184, 25)]
