import random
from decimal import Decimal

import pytest

from airflow_provider_nexus.sandbox.database import Database
from airflow_provider_nexus.sandbox.dictionary import Table, columns
from airflow_provider_nexus.sandbox.failures import Dropped, Dump
from airflow_provider_nexus.sap.paging import Density
from airflow_provider_nexus.tables.errors import NexusError, TransientError
from tests.support.sap import numbered, table, values

KEYS = {
    "documents": "lpad((n % 3 * 1000)::VARCHAR, 4, '0') AS A, lpad((n // 2)::VARCHAR, 10, '0') AS B, n % 2 AS C",
    "skewed": "if(n % 100 = 0, 'R' || n % 97, '1000') AS A, lpad((n * n)::VARCHAR, 12, '0') AS B, 0 AS C",
    "guids": "'' AS A, upper(md5(n::VARCHAR)) AS B, 0 AS C",
}


def large(keys, count):
    database = Database()
    database.create(Table("ZT", columns("*MANDT:CLNT *A:CHAR4 *B:CHAR32 *C:NUMC1 FLAG:CHAR1")))
    rare = "if(n % 5000 = 7, 'X', '') AS FLAG"
    database.insert("ZT", f"SELECT '100' AS MANDT, {KEYS[keys]}, {rare} FROM range({count}) AS t(n)")
    return database


@pytest.mark.parametrize("keys", KEYS)
@pytest.mark.parametrize("order", ["shuffled", "key", "reversed", "stored"])
def test_sap_fetches_at_most_three_rows_for_each_row_delivered(serve, keys, order):
    sap = serve(database=large(keys, 40_000), order=order)
    assert len(sap.read(page_rows=1000)) == 40_000
    assert sap.counters.rows_fetched <= 3 * 40_000
    assert sap.counters.calls <= 12 * 40


@pytest.mark.parametrize("keys", KEYS)
def test_where_sap_sorts_it_fetches_each_row_about_once(serve, keys):
    sap = serve(database=large(keys, 40_000), profile="patched")
    assert len(sap.read(page_rows=1000)) == 40_000
    assert sap.counters.rows_fetched <= 1.05 * 40_000


def test_a_system_that_ignores_the_request_to_sort_loses_no_row(serve):
    sap = serve(numbered(2000), profile="patched")
    sap.on_read(lambda number, asked: asked.pop("GET_SORTED", None))
    assert len(set(sap.read(page_rows=100)["ID"].to_pylist())) == 2000


def test_rows_posted_between_slices_do_not_shift_columns(serve):
    rows = [(f"{n:04}", f"a{n}", f"b{n}") for n in range(0, 400, 2)]
    sap = serve(table("*ID:NUMC4 A:CHAR300 B:CHAR300", rows))

    def post_and_delete(number, asked):
        sap.system.database.query("DELETE FROM ZT WHERE ID::INTEGER % 2 = 1")
        odd = random.Random(number).sample(range(1, 400, 2), 30)
        sap.system.database.insert("ZT", [{"MANDT": "100", "ID": f"{n:04}", "A": f"a{n}", "B": f"b{n}"} for n in odd])

    sap.on_read(post_and_delete)
    read = values(sap.read(page_rows=50))
    assert set(rows) <= set(read)
    assert all((a, b) == (f"a{int(key)}", f"b{int(key)}") for key, a, b in read)


def test_keys_that_differ_only_beyond_a_condition_line_are_paged(serve):
    rows = [("K" * 80 + f"{n}",) for n in range(300)]
    assert values(serve(table("*OBJECTID:CHAR90", rows)).read(page_rows=20)) == sorted(rows, key=repr)


def test_a_key_whose_values_all_overflow_is_read_whole(serve):
    stamps = [f"{year}0101120000.{n:07}" for year in (1999, 2024) for n in range(60)]
    sap = serve(table("*STAMP:DEC21.7 A:CHAR300 B:CHAR300", [(stamp, stamp, stamp) for stamp in stamps]))
    assert values(sap.read(page_rows=20)) == [(Decimal(stamp), stamp, stamp) for stamp in stamps]


def test_rows_with_null_in_a_views_key_are_not_lost(serve):
    rows = [(None if n % 3 == 0 else f"{n % 7}", f"{n:04}") for n in range(200)]
    read = serve(table("*A:CHAR1 *B:NUMC4", rows, kind="VIEW")).read(page_rows=10)
    assert values(read) == sorted(((a or "", b) for a, b in rows), key=repr)


@pytest.mark.parametrize("profile", ["classic", "patched"])
def test_a_declared_key_that_is_not_unique_loses_no_row(serve, profile):
    rows = [("2024", "0", f"{n:010}", f"t{n}", f"u{n}", f"{n}.00") for n in range(150)]
    notation = "*RYEAR:NUMC4 *OBJNR:NUMC1 RACCT:CHAR10 T:CHAR250 U:CHAR250 HSL:CURR13.2"
    read = serve(table(notation, rows), profile=profile).read(page_rows=20)
    assert values(read) == [(*row[:-1], Decimal(row[-1])) for row in rows]


def test_rows_that_are_equal_in_every_field_all_arrive(serve):
    rows = [("A", f"{n % 9}0000000000.00") for n in range(90)]
    read = serve(table("*A:CHAR1 AMOUNT:CURR13.2", rows, kind="VIEW")).read(page_rows=20)
    assert sorted(read["AMOUNT"].to_pylist()) == sorted(Decimal(amount) for _, amount in rows)


def test_more_equal_rows_than_a_page_holds_fail_loudly(serve):
    sap = serve(table("*A:CHAR1", [("A",)] * 30, kind="VIEW"))
    with pytest.raises(NexusError, match=r"(?s)cannot be told apart.*`page_rows`"):
        sap.read(page_rows=20)


def test_a_table_without_a_client_is_read(serve):
    layout = Table("TCURX", columns("*CURRKEY:CUKY CURRDEC:INT1"))
    read = serve((layout, [{"CURRKEY": f"C{n}", "CURRDEC": n} for n in range(30)])).read("TCURX", page_rows=8)
    assert sorted(read["CURRDEC"].to_pylist()) == list(range(30))


def test_a_memory_dump_halves_the_page_for_good(serve, transport):
    sap = serve(numbered(5000), memory_rows=300, transport=transport)
    reads = sap.on_read(lambda number, asked: None)
    assert len(sap.read()) == 5000
    assert [int(asked["ROWCOUNT"]) for asked in reads[:4]] == [2000, 1000, 500, 250]
    assert max(int(asked["ROWCOUNT"]) for asked in reads[4:]) == 250


@pytest.mark.parametrize("order", ["shuffled", "key"])
def test_a_time_out_halves_the_range_of_a_filter_that_matches_little(serve, order):
    sap = serve(database=large("documents", 60_000), scan_rows=5_000, order=order)
    assert len(sap.read(where={"FLAG": "X"})) == 12
    assert sap.counters.calls < 300


def test_a_table_that_always_times_out_fails_after_few_calls(serve):
    def time_out(number, asked):
        raise Dump("TIME_OUT", "Time limit exceeded")

    sap = serve(numbered(10))
    reads = sap.on_read(time_out)
    with pytest.raises(TransientError, match=r"ZT.*TIME_OUT"):
        sap.read()
    assert len(reads) <= 12


def test_a_dropped_connection_is_reopened(serve, transport):
    def drop_some(number, asked):
        if number % 4 == 0:
            raise Dropped

    sap = serve(numbered(500), transport=transport)
    sap.on_read(drop_some)
    assert len(set(sap.read(page_rows=100)["ID"].to_pylist())) == 500


def test_halving_a_filtered_range_gives_up_where_it_does_not_help(serve):
    def time_out(number, asked):
        if "TEXT" in " ".join(line["TEXT"] for line in asked["OPTIONS"]):
            raise Dump("TIME_OUT")

    sap = serve(numbered(5000))
    reads = sap.on_read(time_out)
    with pytest.raises(TransientError, match="Even small reads"):
        sap.read(where={"TEXT": "row 1"})
    assert len(reads) <= 2 * 17


def test_a_long_chain_of_full_pages_learns_its_size_without_recursion():
    top = density = Density()
    for _ in range(5000):
        density = Density(sample_per_mark=1, part_of=(density, 4, 4))
    density.count(1, 7)
    assert top.rows_per_mark == 7
