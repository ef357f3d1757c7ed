import json
from datetime import date, time
from decimal import Decimal

import pytest

from airflow_provider_nexus.sandbox.dictionary import Table, columns
from airflow_provider_nexus.tables.errors import NexusError
from tests.support.sap import numbered, table, values


def test_every_type_lands_as_the_contract_says(serve, project):
    notation = "*ID:NUMC4 *DAY:DATS C:CHAR5 P:ACCP D:DATS T:TIMS M:CURR23.2 I1:INT1 I4:INT4 I8:INT8 F:FLTP X:RAW2"
    big = "-" + "9" * 21 + ".99"
    row = (
        "0007",
        "00000000",
        "",
        "202401",
        "20240229",
        "240000",
        big,
        "255",
        "-2147483648",
        str(2**63 - 1),
        "0.5",
        "00FF",
    )
    project.sap = serve(table(notation, [row]), profile="patched")
    project.task({"ZT": {"approximate": "F"}})
    project.run()
    assert project.query("FROM main_task.ZT") == [
        (
            "100",
            "0007",
            date(1, 1, 1),
            "",
            "202401",
            date(2024, 2, 29),
            time.max,
            Decimal(big),
            255,
            -(2**31),
            2**63 - 1,
            0.5,
            b"\0\xff",
        )
    ]


@pytest.mark.parametrize(
    ("trim", "key", "text", "blank"),
    [
        ("end", " k", " 𠮷", ""),
        ("both", " k", "𠮷", ""),
        ("start", " k  ", "𠮷  ", ""),
        ("none", " k  ", " 𠮷  ", "  "),
    ],
)
def test_a_trim_never_takes_a_keys_leading_blanks(serve, project, trim, key, text, blank):
    project.sap = serve(table("*K:CHAR4 T:CHAR5 B:CHAR2", [(" k", " 𠮷", "")]))
    project.task(trim=trim)
    project.run()
    assert values(project.landed()) == [(key, text, blank)]


def test_a_value_that_its_type_cannot_hold_is_null_and_listed(serve, project):
    project.sap = serve(table("*ID:NUMC1 D:DATS T:TIMS", [("1", "20230231", "246000"), ("2", "2024ü", "000000")]))
    project.task()
    assert project.run()["load"].tables["ZT"].rejects == 3
    assert values(project.landed()) == [("1", None, None), ("2", None, time(0))]
    rejects = [(name, json.loads(key)["ID"], *rest) for name, key, *rest in values(project.landed("NEXUS_REJECTS"))]
    assert rejects == [("ZT", "1", "D", "20230231"), ("ZT", "1", "T", "246000"), ("ZT", "2", "D", "2024ü")]

    project.task({"ZT": {"as_text": ["D", "T"]}})
    project.run()
    assert values(project.landed()) == [("1", "20230231", "246000"), ("2", "2024ü", "000000")]
    assert len(project.landed("NEXUS_REJECTS")) == 0


def test_keys_that_would_land_equal_fail_with_a_remedy_that_works(serve, project):
    project.sap = serve(table("*DAY:DATS", [("",), ("00000000",)]))
    project.task()
    with pytest.raises(NexusError, match=r"(?s)same key.*`as_text.*nexus_id"):
        project.run()
    project.task(layout="nexus_id")
    assert project.run()["load"].tables["ZT"].rows == 2


def test_a_nexus_id_is_unique_and_the_same_in_every_run(serve, project):
    rows = [("a", "bc", "1.50"), ("ab", "c", "1.50"), (" a", "bc", "1.50"), ("a", "bc", "-1.50")]
    seen = []
    for trim, profile in (("end", "classic"), ("none", "patched")):
        project.sap = serve(table("*A:CHAR3 *B:CHAR3 *N:DEC3.2", rows), profile=profile)
        project.task(layout="nexus_id", trim=trim)
        project.run()
        seen.append(project.query("SELECT NEXUS_ID FROM main_task.ZT ORDER BY rtrim(A), rtrim(B), N"))
    assert seen[0] == seen[1]
    assert len(set(seen[0])) == 4
    # Pinned: users' stored ids must match those of every later release.
    assert seen[0][0] == ("cbb61e7d856a761bdbe9f2c10c7e7716",)


def test_fields_exclude_and_alias_shape_the_table(serve, project):
    project.sap = serve(table("*ID:NUMC1 A:CHAR1 B:CHAR1", name="/BIC/X"), table("*ID:NUMC1 A:CHAR1 B:CHAR1"))
    project.task({"/bic/x": {"fields": ["b"]}, "ZT": {"exclude": "B", "alias": "select"}}, schema="warehouse")
    project.run()
    assert project.landed("/BIC/X", "warehouse").column_names == ["MANDT", "ID", "B"]
    assert project.landed("select", "warehouse").column_names == ["MANDT", "ID", "A"]


@pytest.mark.parametrize("layout", ["sap_keys", "nexus_id"])
def test_a_key_that_proves_not_unique_late_is_widened(serve, project, layout):
    rows = [(f"{min(n, 280):04}", f"{n:04}", f"{n}.00") for n in range(300)]
    project.sap = serve(table("*OBJNR:NUMC4 RACCT:CHAR10 HSL:CURR13.2", rows), order="key")
    project.settings(system={"page_rows": 40})
    project.task(slots=3, layout=layout)
    report = project.run()["load"].tables["ZT"]
    assert values(project.landed(), "RACCT") == [(account,) for _, account, _ in rows]
    assert report.key == (["NEXUS_ID"] if layout == "nexus_id" else ["MANDT", "OBJNR", "RACCT"])


def test_a_stated_key_that_is_not_unique_is_an_error(serve, project):
    project.sap = serve(table("*ID:NUMC1 A:CHAR1", [("1", "x"), ("2", "x")]))
    project.task({"ZT": {"key": ["A"]}})
    with pytest.raises(NexusError, match=r"main_task.yaml:2: Several rows of ZT have the same MANDT, A"):
        project.run()


@pytest.fixture
def clients(serve):
    known = (Table("T000", columns("*MANDT:CLNT")), [{"MANDT": client} for client in ("000", "100", "200", "300")])
    shared = (Table("TCURX", columns("*CURRKEY:CUKY")), [{"CURRKEY": "JPY"}])
    layout, rows = numbered(30)
    return serve(
        known, shared, (layout, [{**row, "MANDT": client} for client in ("100", "200", "300") for row in rows])
    )


@pytest.mark.parametrize(
    ("wanted", "expected"), [([100, 200], ["100", "200"]), ("ALL", ["100", "200", "300"]), (200, ["200"])]
)
def test_several_clients_land_in_one_table_and_a_shared_table_once(project, clients, transport, wanted, expected):
    project.sap, clients.transport = clients, transport
    project.settings(system={"page_rows": 10})
    project.task({"ZT": {}, "TCURX": {}}, slots=2, clients=wanted)
    project.run()
    assert project.query("SELECT MANDT, count(*) FROM main_task.ZT GROUP BY 1 ORDER BY 1") == [
        (c, 30) for c in expected
    ]
    assert len(project.landed("TCURX")) == 1
    assert clients.counters.most_calls_at_once <= 2


def test_the_client_can_leave_the_key_of_one_client(project, clients):
    project.sap = clients
    project.task(client_in_key=False)
    assert project.run()["load"].tables["ZT"].key == ["ID"]
    assert project.landed().column_names[0] == "MANDT"
