from datetime import UTC, date, datetime, timedelta
from itertools import count

import pytest

from airflow_provider_nexus.tables.errors import NexusError
from tests.support.sap import table

NOW = datetime(2026, 6, 10, 12, tzinfo=UTC)


def day(ago):
    return f"{date(2026, 6, 10) - timedelta(ago):%Y%m%d}"


@pytest.fixture
def dated(serve, project):
    """Two rows for each of the last 100 days."""
    rows = [(f"{n:04}", day(n // 2), "00000000", "old") for n in range(200)]
    project.sap = serve(table("*ID:NUMC4 ERDAT:DATS AEDAT:DATS TEXT:CHAR8~", rows))
    project.task(changes={"ZT": {"since": ["ERDAT", "AEDAT"]}})
    project.now = NOW
    return project


def test_the_initial_variant_runs_until_a_run_has_succeeded(dated):
    dated.sap.system.behaviour.denied.add("ZT")
    with pytest.raises(NexusError):
        dated.run()
    dated.sap.system.behaviour.denied.clear()
    with pytest.raises(NexusError, match="A delta needs a full load"):
        dated.run(variant="delta")
    assert [dated.run()["extract_erp"].variant for _ in range(2)] == ["initial", "delta"]
    assert dated.read(variant="initial")["ZT"].rows == 200


def test_a_delta_reads_what_either_date_shows_and_the_overlap(dated):
    dated.run()
    dated.sap.add("ZT", ("0900", day(0), "00000000", "new"), ("0901", day(1), "00000000", "late"))
    dated.sap.sql(f"UPDATE ZT SET TEXT = 'changed', AEDAT = '{day(0)}' WHERE ID = '0150'")
    assert dated.read()["ZT"].rows == 4 + 3
    assert dated.query("SELECT TEXT FROM main_task.ZT WHERE TEXT <> 'old' ORDER BY ID") == [
        ("changed",),
        ("new",),
        ("late",),
    ]


@pytest.mark.parametrize(
    "clock", [NOW, NOW.replace(year=2031), NOW.replace(year=2020)], ids=["right", "ahead", "behind"]
)
def test_neither_a_row_from_the_future_nor_the_workers_clock_moves_the_watermark(dated, clock):
    dated.now = clock
    dated.sap.add("ZT", ("0800", "20300101", "99991231", "future"))
    dated.run()
    assert dated.read()["ZT"].watermarks["100 ERDAT"] <= "2026-06-10"
    dated.sap.add("ZT", ("0900", day(0), "00000000", "new"))
    dated.run()
    assert "0900" in dated.column()


def test_a_row_that_changes_while_the_first_load_is_read_is_not_missed(dated):
    def change_a_row_and_post_later_ones(number, asked):
        if len(asked["FIELDS"]) == 5 and next(pages) == 15:
            dated.sap.sql(f"UPDATE ZT SET TEXT = 'changed', AEDAT = '{day(0)}'")
            dated.sap.add("ZT", *((f"090{n}", day(-5), day(-5), "changed") for n in range(3)))

    pages = count()
    dated.settings(system={"page_rows": 20})
    dated.sap.on_read(change_a_row_and_post_later_ones)
    dated.run()
    assert "old" in dated.column(name="TEXT")
    dated.run()
    assert set(dated.column(name="TEXT")) == {"changed"}


@pytest.mark.parametrize(
    ("field", "since", "overlap", "spell"),
    [
        ("AT:DEC15", "AT", "2h", lambda n: (f"{NOW - timedelta(hours=200 - n):%Y%m%d%H%M%S}",)),
        ("AT:DEC21.7", "AT", "2h", lambda n: (f"{NOW - timedelta(hours=200 - n):%Y%m%d%H%M%S}.5",)),
        ("AT:CHAR14", "AT", "120m", lambda n: (f"{NOW - timedelta(hours=200 - n):%Y%m%d%H%M%S}",)),
        ("DAY:DATS AT:TIMS", "day+at", "2h", lambda n: f"{NOW - timedelta(hours=200 - n):%Y%m%d %H%M%S}".split()),
        ("AT:INT4", "AT", "2", lambda n: (str(n),)),
        ("AT:NUMC10", "AT", "2", lambda n: (f"{n:010}",)),
        ("AT:DEC15", "AT", "2", lambda n: (str(n),)),
    ],
)
def test_stamps_and_numbers_are_followed_with_their_overlap(serve, project, field, since, overlap, spell):
    project.sap = serve(table(f"*ID:NUMC4 {field}", [(f"{n:04}", *spell(n)) for n in range(100)]))
    project.task(changes={"ZT": {"since": since, "overlap": overlap}})
    project.now = NOW
    project.run()
    project.sap.add("ZT", ("0500", *spell(96)), ("0501", *spell(101)), ("0502", *spell(90_000)))
    assert project.read()["ZT"].rows == 4 + 3
    project.sap.add("ZT", ("0503", *spell(102)))
    project.run()
    assert project.column()[100:] == ["0500", "0501", "0502", "0503"]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"since": "ERDTA"}, "ZT has no field ERDTA.\nDid you mean `ERDAT`?"),
        ({"since": "ERDAT", "overlap": "2"}, "has no unit.\nWrite 2h or 2d."),
        ({"since": "ID", "overlap": "2h"}, "its overlap is no time"),
        ({"since": "TEXT"}, "not numbers of 8 digits"),
        ({"since": "ERDAT", "points_to": {"TEXT": "ID"}}, "TEXT is not a key field"),
        ({"change_documents": "KRED"}, "no table or view CDHDR"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_with_its_line(dated, rule, words):
    dated.task(changes={"ZT": rule})
    with pytest.raises(NexusError) as raised:
        dated.run()
    assert words in str(raised.value) and raised.value.place.startswith("packages/main_task.yaml:")


def test_a_row_that_leaves_a_filter_goes_and_one_that_enters_comes(dated):
    dated.task({"ZT": {"where": {"TEXT": "old"}}}, changes={"ZT": {"since": "AEDAT"}}, on_missing="mark")
    dated.sap.sql("UPDATE ZT SET TEXT = 'other' WHERE ID = '0001'")
    dated.run()
    dated.sap.sql(f"UPDATE ZT SET TEXT = if(ID = '0001', 'old', 'other'), AEDAT = '{day(0)}' WHERE ID < '0002'")
    dated.run()
    assert dated.column()[:2] == ["0001", "0002"]


def test_a_moving_filter_takes_in_its_new_range_and_drops_the_old(dated):
    window = {"ZT": {"where": {"ERDAT": {"from": "today-50d", "to": "today-30d"}}}}
    dated.task(window, changes={"ZT": {"since": "AEDAT", "compare_keys": "never"}})
    dated.run()
    dated.later(days=3)
    extracted = dated.run()["extract_erp"]
    report = extracted.tables["ZT"]
    assert extracted.parameters == {"today-50d": "2026-04-24", "today-30d": "2026-05-14"}
    assert (report.read, report.rows, report.deleted) == ("delta", 6, 6)
    assert dated.column() == [f"{n:04}" for n in range(54, 96)]


@pytest.mark.parametrize(
    "disturb",
    [
        lambda project: project.task(changes={"ZT": {"since": "ERDAT"}}),
        lambda project: project.warehouse.unlink(),
        lambda project: project.execute("DROP TABLE main_task.ZT"),
        lambda project: setattr(project.sap.system, "id", "QAS"),
    ],
    ids=["widened filter", "deleted file", "dropped table", "other system"],
)
def test_a_delta_is_never_put_on_top_of_something_else(dated, disturb):
    dated.task({"ZT": {"where": {"ID": {"from": "100"}}}}, changes={"ZT": {"since": "ERDAT"}})
    dated.run()
    disturb(dated)
    report = dated.run()["extract_erp"]
    assert (report.variant, report.tables["ZT"].rows) == ("initial", len(dated.column()))


def test_refresh_every_spaces_out_the_reads_of_a_table_without_a_rule(dated):
    dated.task(changes={"ZT": {"refresh_every": "7d"}})
    ways = []
    for _ in range(4):
        ways.append(dated.read()["ZT"].read)
        assert len(dated.column()) == 200
        dated.later(days=3)
    assert ways == ["full", "skipped", "skipped", "full"]


def test_a_variants_filter_reads_its_rows_again(dated):
    dated.task(changes={"ZT": {"where": {"ERDAT": {"from": "today-4d"}}}})
    dated.run()
    dated.sap.sql("UPDATE ZT SET TEXT = 'changed'; DELETE FROM ZT WHERE ID = '0000'")
    dated.run()
    assert dated.query("SELECT count(*), count(*) FILTER (TEXT = 'changed') FROM main_task.ZT") == [(199, 9)]
