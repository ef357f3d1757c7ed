"""What every destination must do alike."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date, time
from decimal import Decimal

import pytest

from airflow_provider_nexus.pipeline import table_changes
from airflow_provider_nexus.pipeline.extract import extract
from airflow_provider_nexus.pipeline.load import load
from airflow_provider_nexus.pipeline.mask import mask
from airflow_provider_nexus.pipeline.plan import plan
from airflow_provider_nexus.tables.errors import NexusError
from tests.support.sap import numbered, table
from tests.support.targets import MirrorTarget, as_landed

EVERY_TYPE = (
    "*ID:CHAR4~ TEXT:CHAR40~ DAY:DATS AT:TIMS BIG:DEC31.2 TINY:DEC15.14 I1:INT1 I4:INT4 I8:INT8 F:FLTP R:RAW4 S:STRG"
)
ODD_TEXT = "\ufeff\"Ä\",'東'\\N\t😀;%s --"
EXTREMES = [
    (
        (
            "a",
            ODD_TEXT,
            "99991231",
            "240000",
            f"{'9' * 28}.99",
            "0.00000000000001",
            "255",
            "2147483647",
            str(2**63 - 1),
        ),
        ("1.797693134862315e308", "00FF0000", "é" * 400),
        ("a", ODD_TEXT, date.max, time.max, Decimal(f"{'9' * 28}.99"), Decimal("1e-14"), 255, 2**31 - 1, 2**63 - 1),
        (1.797693134862315e308, b"\0\xff\0\0", "é" * 400),
    ),
    (
        ("A", "\\N", "00010101", "000000", f"-{'9' * 27}.99", "-0.5", "0", "-2147483648", str(-(2**63))),
        ("-2.225073858507202e-308", "00000000", "NULL"),
        ("A", "\\N", date.min, time(), Decimal(f"-{'9' * 27}.99"), Decimal("-0.5"), 0, -(2**31), -(2**63)),
        (-2.225073858507202e-308, bytes(4), "NULL"),
    ),
    (
        (" a", "", "20230231", "", "0", "0", "0", "0", "0"),
        ("0.1", "5C2E0A0D", ""),
        (" a", "", None, None, 0, 0, 0, 0, 0),
        (0.1, b"\\.\n\r", ""),
    ),
]
CHANGES = {"ZT": {"since": "ID", "overlap": "5", "compare_keys": "always"}}


def staged(project, name="main_task"):
    run = project.new_run(name, "r")
    plan(run, project.resolved(name)), extract(run, "erp"), mask(run)
    return run


def test_every_type_lands_and_reads_back_at_its_extremes(target, serve, project):
    project.sap = serve(table(EVERY_TYPE, [row[0] + row[1] for row in EXTREMES]), profile="patched")
    target.task({"ZT": {"approximate": ["F"]}})
    project.run()
    expected = {row[2][0]: row[2] + row[3] for row in EXTREMES}
    assert {row[0]: row for row in target.values()} == {
        key: tuple(as_landed(target, value) for value in row) for key, row in expected.items()
    }
    assert target.values("NEXUS_REJECTS") == [("ZT", '{"MANDT": "100", "ID": " a"}', "DAY", "20230231")]
    with project.new_run().destination(project.resolved()).snapshot() as snapshot:
        assert {row["ID"]: tuple(row.values())[1:] for row in snapshot.read("ZT").read_all().to_pylist()} == expected


def test_an_overwrite_replaces_rows_and_tables_and_may_leave_one_empty(target, serve, project):
    project.sap = serve(numbered(30), numbered(3, "ZU"), table("*/BIC/ID:NUMC2 /BIC/Y:CHAR3", [("01", "Y")], "/BIC/X"))
    target.task({"ZT": {}, "ZU": {}, "/BIC/X": {}})
    project.run()
    assert target.ids() == list(range(30)) and target.values("/BIC/X") == [("01", "Y")]

    project.sap.sql("DELETE FROM ZT WHERE ID > '0000000004'; UPDATE ZT SET TEXT = 'new'; DELETE FROM ZU")
    target.task({"ZT": {}, "ZU": {}})
    project.run()
    assert target.values("ZT") == [(f"{n:010}", "new") for n in range(5)]
    assert (target.rows("ZU"), target.tables()) == ([], {"ZT", "ZU"})


@pytest.mark.parametrize("on_missing", ["delete", "mark"])
def test_a_merge_adds_changes_and_deletes(target, serve, project, on_missing):
    project.sap = serve(numbered(30), numbered(30, "ZL"), numbered(2, "ZA"))
    tables = {"ZT": {}, "ZL": {"depends_on": {"table": "ZT", "fields": ["ID"]}}, "ZA": {"mode": "append"}}
    target.task(tables, changes=CHANGES, on_missing=on_missing)
    project.run()
    for name in tables:
        project.sap.sql(f"UPDATE {name} SET TEXT = 'new'; DELETE FROM {name} WHERE ID = '0000000001'")
        project.sap.add(name, ("0000000030", "added"))
    assert project.read()["ZT"].read == "delta"

    for name in ("ZT", "ZL"):
        rows = {int(row["ID"]): row for row in target.rows(name)}
        assert [rows[n]["TEXT"] for n in (0, 29, 30)] == ["row 0", "new", "added"]
        assert len(target.rows(name)) == len(rows) == 30 + (on_missing == "mark")
        assert [n for n, row in rows.items() if row.get("NEXUS_DELETED_AT")] == [1] * (on_missing == "mark")
    assert target.values("ZA", "TEXT") == [("added",), ("row 0",), ("row 1",)]


def test_columns_come_widen_and_go_while_kept_rows_stay(target, serve, project):
    project.sap = serve(table("*ID:NUMC2 TEXT:CHAR3 OLD:CHAR3", [("01", "A", "X"), ("02", "B", "X")]))
    target.task(strategy="merge", on_missing="keep")
    project.run()
    project.sap = serve(table("*ID:NUMC2 NEW:DEC5.2 TEXT:CHAR9 OLD:CHAR3", [("02", "1.5", "LONGER", "X")]))
    target.task({"ZT": {"exclude": ["OLD"]}}, strategy="merge", on_missing="keep")
    project.run()
    assert target.values("ZT", "ID", "NEW", "TEXT") == [("01", None, "A"), ("02", Decimal("1.50"), "LONGER")]
    assert not any(row.get("OLD") for row in target.rows("ZT"))


def test_a_new_key_or_type_is_loaded_anew_or_refused_by_a_mirror(target, serve, project):
    project.sap = serve(table("*ID:NUMC2 N:DEC5.2 V:CHAR8", [("01", "1.5", "X")]))
    target.task()
    project.run()
    project.sap = serve(table("*ID:NUMC2 *LINE:NUMC2 N:DEC9.3 V:DATS", [("01", "01", "1.125", "20260101")]))
    if isinstance(target, MirrorTarget):
        with pytest.raises(NexusError, match="the type of N has changed"):
            project.run()
        assert target.values() == [("01", Decimal("1.50"), "X")]
        target.drop("ZT")
    project.run()
    assert target.values("ZT", "ID", "LINE", "N", "V") == [("01", "01", Decimal("1.125"), date(2026, 1, 1))]


def test_a_key_may_come_to_hold_a_date_that_is_none(target, serve, project):
    project.sap = serve(table("*ID:NUMC2 *DAY:DATS TEXT:CHAR3", [("01", "20260101", "A")]))
    target.task(changes={"ZT": {"where": {"ID": "02"}}})
    project.run()
    project.sap.add("ZT", ("02", "20230231", "B"))
    if isinstance(target, MirrorTarget):
        with pytest.raises(NexusError, match="layout: nexus_id"):
            project.run()
        return
    project.run()
    project.sap.sql("UPDATE ZT SET TEXT = 'C' WHERE ID = '02'")
    project.run(variant="initial")
    assert target.values() == [("01", date(2026, 1, 1), "A"), ("02", None, "C")]


def test_several_masked_systems_share_a_table_and_each_replaces_only_its_rows(target, serve, project):
    project.sap, project.others["sap_s4"] = serve(numbered(4)), serve(numbered(2, start=3))
    target.configure(systems={name: {"conn_id": f"sap_{name}"} for name in ("erp", "s4")})
    target.task({"ZT": {"mask": ["TEXT"]}}, systems=["erp", "s4"], masking="pseudonymize", layout="nexus_id")
    project.run()
    texts = [text for (text,) in target.values("ZT", "TEXT")]
    assert (len(texts), len(set(texts)), set(map(len, texts))) == (6, 5, {32})

    project.sap.sql("DELETE FROM ZT WHERE ID > '0000000000'")
    project.others["sap_s4"].system.behaviour.denied.add("ZT")
    with pytest.raises(NexusError, match='"s4" could not be read'):
        project.run()
    assert [(system, int(id_)) for system, id_ in target.values("ZT", "NEXUS_SYSTEM", "ID")] == [
        ("erp", 0),
        ("s4", 3),
        ("s4", 4),
    ]


def test_a_load_that_fails_at_its_last_table_changes_none(target, serve, project):
    project.sap = serve(numbered(5), table("*DAY:DATS", [("",), ("00000000",)], name="TWINS"))
    target.task()
    project.run()
    project.sap.sql("DELETE FROM ZT WHERE ID > '0000000001'")
    target.task({"ZT": {}, "TWINS": {}})
    with pytest.raises(NexusError, match="Several rows of TWINS would land with the same key"):
        project.run()
    assert (len(target.ids()), target.tables()) == (5, {"ZT"})


def test_only_the_tasks_own_tables_are_replaced_and_a_dropped_one_is_loaded_anew(target, serve, project):
    project.sap = serve(numbered(3), numbered(2, "ZU"))
    target.task({"ZT": {}}, changes=CHANGES)
    target.task({"ZU": {}}, name="other")
    project.run(), project.run("other")
    target.task({"ZT": {}}, name="other")
    with pytest.raises(NexusError, match=r"belongs to Task audit\.main_task"):
        project.run("other")

    target.drop("ZT")
    assert project.read()["ZT"].read == "full" and (target.ids(), target.ids("ZU")) == ([0, 1, 2], [0, 1])
    target.drop("ZT"), target.make_foreign("ZT")
    calls = project.sap.counters.calls
    with pytest.raises(NexusError, match="was not made by Nexus"):
        project.run()
    assert project.sap.counters.calls == calls


KILLED_IN_MID_LOAD = """
import functools, os, signal, sys
if sys.argv[1] == "snowflake":
    from snowflake import connector
    connector.connect = functools.partial(connector.connect, protocol="http")
from airflow_provider_nexus import wiring
from airflow_provider_nexus.pipeline import load, table_changes
from airflow_provider_nexus.workspace.loader import Workspace

def dying(page, schema, conformed=table_changes.conformed):
    if "TEXT" in schema.names and page["TEXT"][0].as_py() == "fatal":
        os.kill(os.getpid(), signal.SIGKILL)
    return conformed(page, schema)

table_changes.conformed = dying
load.load(wiring.run_of(Workspace("."), "main_task", "r", None))
"""


def test_a_load_that_is_killed_leaves_the_last_good_data_and_its_retry_finishes(target, serve, project):
    project.sap = serve(numbered(20), numbered(20, "ZU"))
    target.task({"ZT": {}, "ZU": {}})
    project.run()
    before = target.values(), target.values("ZU")
    project.sap.sql("UPDATE ZT SET TEXT = 'new'; UPDATE ZU SET TEXT = 'fatal'")
    staged(project)
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_MID_LOAD, target.name], cwd=project.root, env=os.environ)
    assert killed.returncode == -signal.SIGKILL
    assert (target.values(), target.values("ZU")) == before

    load(project.new_run(run_id="r"))
    assert (target.values("ZT", "TEXT"), target.values("ZU", "TEXT")) == ([("new",)] * 20, [("fatal",)] * 20)
    assert target.tables() == {"ZT", "ZU"}


def test_two_tasks_load_one_new_schema_at_the_same_time(target, serve, project):
    if target.name == "snowflake":
        pytest.skip("fakesnow's sessions cannot write at the same time")
    project.sap = serve(numbered(3), numbered(2, "ZU"))
    target.task(), target.task({"ZU": {}}, name="other")
    runs = [staged(project, name=name) for name in ("main_task", "other")]
    with ThreadPoolExecutor() as threads:
        list(threads.map(load, runs))
    assert (target.ids(), target.ids("ZU")) == ([0, 1, 2], [0, 1])


def test_a_reader_sees_the_old_rows_while_the_new_ones_arrive(target, serve, project, monkeypatch):
    if target.type == "duckdb":
        pytest.skip("a DuckDB file has no readers while it is written")
    project.sap = serve(numbered(6))
    target.configure(system={"page_rows": 3})
    target.task()
    project.run()
    project.sap.sql("UPDATE ZT SET TEXT = 'new'")
    seen, conformed = set(), table_changes.conformed
    monkeypatch.setattr(
        table_changes, "conformed", lambda *given: seen.add(tuple(target.values())) or conformed(*given)
    )
    project.run()
    assert seen == {tuple((f"{n:010}", f"row {n}") for n in range(6))}
