import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_provider_nexus.pipeline.extract import extract
from airflow_provider_nexus.pipeline.load import load
from airflow_provider_nexus.pipeline.plan import plan
from airflow_provider_nexus.sandbox.failures import Dump
from airflow_provider_nexus.sap.key_lists import MOST_LITERALS
from airflow_provider_nexus.tables.errors import NexusError
from tests.support.sap import numbered, table

CHILD = {"ZKEYS": {"store": False}, "ZT": {"depends_on": {"table": "ZKEYS", "fields": ["ID"]}}}


def keys(numbers):
    return table("*ID:NUMC10", [(f"{n:010}",) for n in numbers], "ZKEYS")


def conditions_on(name, reads):
    return [" ".join(line["TEXT"] for line in asked["OPTIONS"]) for asked in reads if asked["QUERY_TABLE"] == name]


def test_sparse_keys_are_listed_and_a_driver_does_not_land(serve, project):
    project.sap = serve(keys(range(0, 20_000, 20)), numbered(20_000))
    project.task(CHILD, exports=[{"format": "csv"}])
    reads = project.sap.on_read(lambda number, asked: None)
    assert project.sap.fetching(project.run) == 2 * 1000
    assert project.column() == [f"{n:010}" for n in range(0, 20_000, 20)]
    assert [condition.count("'") // 2 for condition in conditions_on("ZT", reads)] == [MOST_LITERALS] * 4
    assert project.query("FROM duckdb_tables() WHERE table_name = 'ZKEYS'") == []
    assert [path.name for path in (project.exports / "main_task").iterdir()] == ["ZT.csv"]


def test_dense_keys_are_asked_for_in_ranges_and_the_surplus_is_dropped(serve, project):
    wanted = [n for n in range(10_000, 30_000) if n % 3]
    project.sap = serve(keys(wanted), numbered(40_000))
    project.task(CHILD, slots=3)
    report = project.read()["ZT"]
    assert project.column() == [f"{n:010}" for n in wanted]
    assert report.calls < 20


@pytest.mark.parametrize(("step", "most_calls", "most_fetched"), [(10, 10, 2.01), (1, 30, 2.7)])
def test_ranges_widen_only_where_the_numbers_between_the_keys_have_no_rows(
    serve, project, step, most_calls, most_fetched
):
    project.sap = serve(
        keys(range(10, 60_010, 10)), table("*ID:NUMC10", [(f"{n:010}",) for n in range(0, 60_010, step)])
    )
    project.task(CHILD)
    report = project.read()["ZT"]
    assert report.rows == 6_000 and report.calls <= most_calls
    assert project.sap.counters.rows_fetched < 6_000 * most_fetched + 2 * 2_000


def test_a_retry_goes_on_with_the_keys_that_are_left(serve, project):
    def fail_once(number, asked):
        if number == 8:
            raise Dump("DBSQL_SQL_ERROR")

    project.sap = serve(keys(range(0, 20_000, 10)), numbered(20_000))
    project.task(CHILD, slots=2)
    project.sap.on_read(fail_once)
    plan(project.new_run(run_id="r"), project.resolved())
    with pytest.raises(NexusError):
        extract(project.new_run(run_id="r"), "erp")
    assert project.sap.fetching(lambda: extract(project.new_run(run_id="r"), "erp")) <= 1500
    load(project.new_run(run_id="r"))
    assert project.column() == [f"{n:010}" for n in range(0, 20_000, 10)]


ODD = ["", " 1", "1", "it's", "a%", "a_", "x" * 80, "x" * 79 + "y", "tab\there", "' OR ID <> '", "東京"]


def test_any_value_links_exactly_its_rows(serve, project):
    project.sap = serve(
        table("*ID:CHAR90~", [], "ZKEYS"),
        table("*N:NUMC2 ID:CHAR80~", [(f"{n:02}", value) for n, value in enumerate([*ODD, None])]),
    )
    project.task(CHILD)

    @settings(max_examples=12)
    @given(st.sets(st.sampled_from([*ODD, "x" * 85])))
    def check(chosen):
        project.sap.sql("DELETE FROM ZKEYS")
        project.sap.add("ZKEYS", *((value,) for value in chosen))
        project.run()
        assert sorted(project.column()) == sorted(value for value in [*ODD, ""] if value in chosen)

    check()


def test_dates_numbers_and_digits_of_other_widths_link(serve, project):
    rows = [("00000000", "-1.50", "007"), ("20230231", "0.00", "008"), ("20240101", "2.00", "009")]
    project.sap = serve(
        table("*DAY:DATS *AMOUNT:CURR9.2 *POS:NUMC3", rows, "ZKEYS"),
        table(
            "*ID:NUMC1 DAY:DATS SUM:CURR13.2 LINE:NUMC6",
            [("1", "", "-1.5", "000007"), ("2", "20230231", "0", "000008"), ("3", "20240101", "-2", "000009")],
        ),
    )
    project.task(
        {
            **CHILD,
            "ZT": {
                "fields": [],
                "depends_on": {"table": "ZKEYS", "fields": ["DAY", {"SUM": "AMOUNT"}, {"LINE": "POS"}]},
            },
        }
    )
    project.run()
    assert project.rows("ZT") == [("1",), ("2",)]


def test_a_row_that_several_parents_name_lands_once(serve, project):
    project.sap = serve(keys([1, 2]), table("*WORD:CHAR20~", [("row 2",), ("row 3",)], "ZWORDS"), numbered(9))
    parents = [{"table": "ZKEYS", "fields": "ID"}, {"table": "ZWORDS", "fields": {"TEXT": "WORD"}}]
    project.task({"ZT": {"depends_on": parents}, "ZKEYS": {}, "ZWORDS": {}})
    project.run()
    assert project.column(name="TEXT") == ["row 1", "row 2", "row 3"]


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        ({**CHILD, "ZKEYS": {"depends_on": {"table": "ZT", "fields": "ID"}}}, "in a circle: ZKEYS -> ZT -> ZKEYS"),
        ({"ZT": {"depends_on": {"table": "ZT", "fields": "ID"}}}, "in a circle: ZT -> ZT"),
        ({"ZT": CHILD["ZT"]}, "depends on ZKEYS, which this package does not read"),
        ({"ZT": {"store": False}}, "not stored, and no table depends on it"),
        ({**CHILD, "ZT": {"depends_on": {"table": "ZKEYS", "fields": "TEXT"}}}, "ZKEYS has no field TEXT"),
        ({**CHILD, "ZT": {"depends_on": {"table": "ZKEYS", "fields": "MANDT"}}}, "The client alone links no rows"),
    ],
)
def test_a_faulty_dependency_is_refused_before_any_row_is_read(serve, project, tables, words):
    project.sap = serve(keys([1]), numbered(3))
    project.task(tables)
    with pytest.raises(NexusError, match=rf"packages/main_task.yaml:\d+: .*{words}"):
        project.run()
    assert project.sap.counters.rows_fetched == 0
