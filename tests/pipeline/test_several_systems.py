from decimal import Decimal

import pytest

from airflow_provider_nexus.pipeline.export import export
from airflow_provider_nexus.pipeline.extract import extract
from airflow_provider_nexus.pipeline.load import load
from airflow_provider_nexus.pipeline.mask import mask
from airflow_provider_nexus.pipeline.plan import plan
from airflow_provider_nexus.tables.errors import NexusError
from tests.support.sap import numbered, table

BOTH = {"erp": {}, "s4": {}}


@pytest.fixture
def two(serve, project):
    project.sap = serve(
        table(
            "*ID:NUMC1 ERNAM:CHAR12 AMOUNT:CURR5.2 DAY:DATS",
            [("1", "ANNA", "1.50", "20230231"), ("2", "BO", "2", "20200101")],
        )
    )
    newer = table(
        "*ID:NUMC1 *LEDGER:CHAR2 ERNAM:CHAR12 AMOUNT:CURR23.2 DAY:DATS",
        [("1", "0L", "ANNA", "123456789.01", "20231301")],
    )
    project.others["sap_s4"] = serve(newer, numbered(2, "ZNEW"))
    project.settings(systems={name: {"conn_id": f"sap_{name}", "max_slots": 2} for name in BOTH})
    return project


def test_systems_with_other_layouts_land_in_one_table(two):
    two.task({"ZT": {}, "ZNEW": {"optional": True}}, systems=BOTH, masking="pseudonymize")
    two.run()
    assert two.rows("ZT", "NEXUS_SYSTEM", "ID", "LEDGER", "AMOUNT") == [
        ("erp", "1", None, Decimal("1.50")),
        ("erp", "2", None, Decimal("2.00")),
        ("s4", "1", "0L", Decimal("123456789.01")),
    ]
    assert two.query("SELECT count(DISTINCT ERNAM) FROM main_task.ZT WHERE ID = '1'") == [(1,)]
    assert two.column("ZNEW", "NEXUS_SYSTEM") == ["s4", "s4"]
    assert two.query("SELECT ROW_KEY ->> 'NEXUS_SYSTEM' FROM main_task.NEXUS_REJECTS ORDER BY 1") == [("erp",), ("s4",)]


def test_each_system_has_its_own_parameters_and_state(two):
    systems = {"erp": {"parameters": {"ids": ["2"]}}, "s4": {}}
    rule = {"ZT": {"since": "DAY", "compare_keys": "always"}}
    two.task(
        {"ZT": {"where": {"ID": "$ids"}}},
        declares={"ids": "list"},
        parameters={"ids": ["1"]},
        systems=systems,
        changes=rule,
    )
    two.run()
    assert two.rows("ZT", "NEXUS_SYSTEM", "ID") == [("erp", "2"), ("s4", "1")]
    two.others["sap_s4"].system.id = "NEW"
    two.sap.sql("DELETE FROM ZT")
    reports = two.run()
    assert (reports["extract_erp"].variant, reports["extract_s4"].variant) == ("delta", "initial")
    assert two.rows("ZT", "NEXUS_SYSTEM", "ID") == [("s4", "1")]


@pytest.mark.parametrize("strategy", ["overwrite", "merge"])
def test_when_one_is_down_the_others_load_and_the_run_fails_before_any_export(two, strategy):
    two.task(systems=BOTH, strategy=strategy, exports=[{"format": "csv"}])
    two.run()
    exported = (two.exports / "main_task" / "ZT.csv").read_bytes()
    two.sap.sql("DELETE FROM ZT WHERE ID = '1'")
    two.others["sap_s4"].sandbox.__exit__(None, None, None)
    with pytest.raises(NexusError, match=r'(?s)System "s4" could not be read.*Cannot reach SAP'):
        two.run()
    assert two.rows("ZT", "NEXUS_SYSTEM", "ID") == [("erp", "2"), ("s4", "1")]
    assert two.query("SELECT RAW_VALUE FROM main_task.NEXUS_REJECTS") == [("20231301",)]
    assert (two.exports / "main_task" / "ZT.csv").read_bytes() == exported


def test_the_failed_system_can_be_cleared_and_loaded_in_the_same_run(two):
    two.task(systems=BOTH, exports=[{"format": "csv"}], masking="pseudonymize")
    two.others["sap_s4"].system.behaviour.denied.add("ZT")
    again = lambda: two.new_run(run_id="one")  # noqa: E731
    plan(again(), two.resolved())
    extract(again(), "erp")
    for stage, words in (
        (lambda run: extract(run, "s4"), "may not read"),
        (mask, None),
        (load, '"s4"'),
        (export, '"s4"'),
    ):
        if words is None:
            stage(again())
        else:
            with pytest.raises(NexusError, match=words):
                stage(again())
    two.others["sap_s4"].system.behaviour.denied.clear()
    extract(again(), "s4"), mask(again())
    assert load(again()).tables["ZT"].rows == 3 == len(two.landed())
    assert export(again()).files


def test_a_change_of_masking_waits_for_all_systems_so_that_nothing_mixes(two):
    two.task(systems=BOTH)
    two.run()
    two.task(systems=BOTH, masking="pseudonymize")
    two.others["sap_s4"].system.behaviour.denied.add("ZT")
    with pytest.raises(NexusError, match="Nothing was loaded"):
        two.run()
    assert two.column(name="ERNAM") == ["ANNA", "ANNA", "BO"]


def test_fields_that_no_column_holds_together_name_both_systems(two):
    two.others["sap_s4"].system.database.create(table("*ID:NUMC1 AMOUNT:CHAR5")[0])
    two.task(systems=BOTH)
    with pytest.raises(NexusError, match='ZT-AMOUNT is a CURR in system "erp" and a CHAR in "s4"'):
        two.run()


def test_systems_can_be_added_and_taken_away(two):
    for systems, rows in ((["erp"], 2), (["erp", "s4"], 3), (["s4"], 1)):
        two.task(systems=systems, changes={"ZT": {"since": "DAY"}})
        two.run()
        assert (len(two.landed()), "NEXUS_SYSTEM" in two.landed().column_names) == (rows, len(systems) > 1)
