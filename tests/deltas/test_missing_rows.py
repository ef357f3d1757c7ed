from datetime import UTC, datetime

import pytest

from airflow_provider_nexus.tables.errors import NexusError
from tests.support.project import files_holding
from tests.support.sap import table

TABLES = {
    "ZHEAD": {},
    "ZLINE": {"depends_on": {"table": "ZHEAD", "fields": ["ID"]}},
    "ZUSER": {"depends_on": {"table": "ZLINE", "fields": {"NAME": "OWNER"}}},
}
CHANGES = {"ZHEAD": {"since": "ERDAT"}}


@pytest.fixture
def documents(serve, project):
    project.sap = serve(
        table(
            "*ID:NUMC4 ERDAT:DATS", [(f"{n:04}", "20260601" if n > 1197 else "20250101") for n in range(1200)], "ZHEAD"
        ),
        table("*ID:NUMC4 *POS:NUMC1 OWNER:CHAR8", [(f"{n:04}", "1", f"U{n // 100}") for n in range(1200)], "ZLINE"),
        table("*NAME:CHAR8", [(f"U{n}",) for n in range(20)], "ZUSER"),
    )
    project.now = datetime(2026, 6, 2, 2, tzinfo=UTC)
    project.task(TABLES, changes=CHANGES)
    return project


def archive(project, count):
    project.sap.sql(f"DELETE FROM ZHEAD WHERE ID < '{count:04}'; DELETE FROM ZLINE WHERE ID < '{count:04}'")


def counts(project):
    return [len(project.landed(name)) for name in TABLES]


def test_deletes_without_a_trace_are_found_once_a_day(documents):
    documents.run()
    archive(documents, 100)
    assert documents.sap.fetching(documents.run) < 30
    assert counts(documents) == [1200, 1200, 12]
    documents.later(hours=23, minutes=50)
    documents.run()
    assert counts(documents) == [1100, 1100, 11]
    assert documents.sap.fetching(documents.run) < 30


def test_marked_rows_keep_their_first_mark_and_their_dependants_until_they_return(documents):
    documents.task(TABLES, changes=CHANGES, on_missing="mark", exports=[{"format": "csv"}])
    documents.run()
    archive(documents, 100)
    for _ in range(2):
        documents.later(days=1)
        documents.run()
    assert counts(documents) == [1200, 1200, 12]
    marks = "SELECT NEXUS_DELETED_AT, count(*) FROM main_task.{} WHERE NEXUS_DELETED_AT NOTNULL GROUP BY 1"
    assert documents.query(marks.format("ZLINE")) == [(datetime.fromisoformat("2026-06-03 02:00"), 100)]
    assert '"0000",2025-01-01,2026-06-03 02:00:00' in (documents.exports / "main_task" / "ZHEAD.csv").read_text()

    documents.sap.add("ZHEAD", ("0005", "20250101"))
    documents.later(days=1)
    documents.run()
    assert documents.query(marks.format("ZHEAD"))[0][1] == 99


def test_kept_rows_outlive_deltas_and_initial_loads(documents):
    documents.task(TABLES, changes=CHANGES, on_missing="keep")
    documents.run()
    archive(documents, 600)
    for options in ({}, {"variant": "initial"}, {}):
        documents.later(days=1)
        assert documents.read(**options)["ZHEAD"].vanished == 600
        assert counts(documents) == [1200, 1200, 12]


@pytest.mark.parametrize(
    "change",
    [
        {"trim": "none"},
        {"strategy": "overwrite", "on_missing": "delete", "packages": ["main_task"]},
        {"tables": {"ZUSER": {}}, "changes": {}},
    ],
)
def test_kept_rows_are_given_up_only_on_a_persons_word(documents, change):
    settings = {"tables": TABLES, "changes": CHANGES, "on_missing": "keep"}
    documents.task(**settings)
    documents.run()
    archive(documents, 5)
    documents.run(variant="initial")
    documents.task(**{**settings, **change})
    with pytest.raises(NexusError, match=r"(?s)ZHEAD holds data that SAP no longer has.*--confirm-missing"):
        documents.run()
    assert len(documents.landed("ZHEAD")) == 1200
    documents.run(confirm_missing=True)


def test_a_delta_that_finds_over_a_tenth_gone_stops_until_it_is_confirmed(documents):
    documents.run()
    archive(documents, 121)
    documents.later(days=1)
    for _ in range(2):
        with pytest.raises(NexusError, match=r"(?s)121 of the 1,200 loaded rows of ZHEAD are gone.*--confirm-missing"):
            documents.run()
    assert counts(documents) == [1200, 1200, 12]
    documents.run(confirm_missing=True)
    assert counts(documents) == [1079, 1079, 11]


def test_rows_that_a_narrower_filter_leaves_out_are_not_taken_for_archived(documents):
    documents.run()
    documents.task({**TABLES, "ZHEAD": {"where": {"ID": {"from": "600"}}}}, changes=CHANGES, on_missing="mark")
    documents.run()
    assert counts(documents) == [600, 600, 6]


@pytest.mark.parametrize(("masking", "layout"), [("pseudonymize", "sap_keys"), ("anonymize", "nexus_id")])
def test_masked_keys_are_compared_after_masking(serve, project, masking, layout):
    rows = [(f"ZQXUSER{n}", f"202001{n + 1:02}") for n in range(20)]
    project.sap = serve(table("*BNAME:CHAR12 ERDAT:DATS", rows))
    project.task(changes={"ZT": {"since": "ERDAT"}}, masking=masking, layout=layout)
    project.run()
    project.sap.sql("DELETE FROM ZT WHERE BNAME = 'ZQXUSER0'")
    project.sap.add("ZT", ("ZQXUSERLATE", "20190101"))
    project.later(days=1)
    report = project.read()["ZT"]
    assert (report.read, report.rows, report.deleted) == ("delta", 4, 1)
    assert [f"{day:%Y%m%d}" for day in project.column(name="ERDAT")].count("20200101") == 0
    assert len(project.landed()) == 20 and files_holding(project.root, "ZQXUSER") == []


def test_rejects_follow_their_rows(serve, project):
    project.sap = serve(table("*ID:NUMC1 DAY:DATS AEDAT:DATS", [(str(n), "20230231", "00000000") for n in range(3)]))
    project.task(changes={"ZT": {"since": "AEDAT", "compare_keys": "always"}})
    project.run()
    project.sap.sql("DELETE FROM ZT WHERE ID = '0'; UPDATE ZT SET DAY = '20230228', AEDAT = '20240101' WHERE ID = '1'")
    project.sap.add("ZT", ("7", "20231301", "20240101"))
    for _ in range(2):
        project.run()
        assert project.query("SELECT ROW_KEY ->> 'ID', RAW_VALUE FROM main_task.NEXUS_REJECTS ORDER BY 1") == [
            ("2", "20230231"),
            ("7", "20231301"),
        ]
