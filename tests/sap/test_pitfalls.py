"""Small inputs that other SAP extractors get wrong, over both transports."""

import tracemalloc
from datetime import date, time
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_provider_nexus.sandbox.csv_tables import read_layouts
from airflow_provider_nexus.sandbox.failures import ConversionFailure
from airflow_provider_nexus.sandbox.table_readers import UNCONVERTIBLE
from airflow_provider_nexus.tables.errors import NexusError, TransientError
from tests.support.sap import SHARED_DATA, needs_shared_data, numbered, table, values


@pytest.fixture
def sap_with(serve, transport):
    return lambda *tables, **behaviour: serve(*tables, transport=transport, **behaviour)


def one_column(type_, *stored):
    return table(f"*ID:NUMC2 VALUE:{type_}", [(f"{n:02}", value) for n, value in enumerate(stored)])


def in_order(rows):
    return [value for _, value in values(rows)]


@pytest.mark.parametrize(
    ("type_", "stored"),
    [
        ("CURR13.2", ["10291847608.00", "4184374221.00", "-1000000000.00", "99999999999.99", "-99999999999.99"]),
        ("DEC9.5", ["1277.00000", "-171.90000"]),
        ("DEC3.1", ["10.0", "-9.9"]),
        ("DEC3.3", ["0.000", "0.999", "-0.001"]),
        ("DEC31.0", ["-" + "9" * 31]),
        ("INT4", ["-2147483648", "2147483647"]),
    ],
)
def test_a_large_number_keeps_its_first_digits(sap_with, type_, stored):
    assert in_order(sap_with(one_column(type_, *stored)).read()) == [Decimal(value) for value in stored]


def test_a_sign_that_comes_last_makes_a_negative_number(sap_with):
    assert in_order(sap_with(one_column("DEC9.5", "-1.2414")).read()) == [Decimal("-1.24140")]


def test_a_negative_amount_is_not_missing(sap_with):
    assert in_order(sap_with(one_column("CURR15.2", "-100")).read()) == [Decimal("-100.00")]


def test_an_amount_does_not_spill_into_the_next_column(sap_with):
    sap = sap_with(table("*ID:NUMC1 DMBTR:CURR13.2 SGTXT:CHAR50~", [("1", "100", "a|b")]))
    assert values(sap.read()) == [("1", Decimal("100.00"), "a|b")]


def test_a_guid_arrives_whole_where_sap_can_send_it(sap_with):
    guids = ["00112233445566778899AABBCCDDEEFF", "00112233445566770000000000000000"]
    sap = sap_with(one_column("RAW16", *guids), profile="patched")
    assert in_order(sap.read()) == [bytes.fromhex(guid) for guid in guids]


def test_half_a_guid_is_refused_before_any_row_is_read(sap_with):
    sap = sap_with(one_column("RAW16", "00112233445566778899AABBCCDDEEFF"))
    with pytest.raises(NexusError, match=r"(?s)VALUE \(only half.*Add `exclude: \[VALUE\]`"):
        sap.read()
    assert sap.counters.rows_fetched == 0
    assert values(sap.read(exclude=["VALUE"])) == [("00",)]


def test_hex_becomes_bytes_and_an_empty_raw_string_null(sap_with):
    assert in_order(sap_with(one_column("RSTR", "4142", ""), profile="patched").read()) == [b"AB", None]


def test_text_with_no_unicode_form_names_its_row_and_field(sap_with):
    sap = sap_with(one_column("CHAR50", "first", f"half {UNCONVERTIBLE}", "third"))
    with pytest.raises(NexusError, match="The row with MANDT 100, ID 01 holds text in VALUE"):
        sap.read()


def test_a_conversion_failure_is_not_retried_for_ever(sap_with):
    def fail(number, asked):
        raise ConversionFailure("RFC_CONVERSION_FAILURE", "Could not convert from 8400 codepage to 4103 codepage")

    sap = sap_with(numbered(3))
    reads = sap.on_read(fail)
    with pytest.raises(NexusError, match=r"ZT.*no Unicode form") as raised:
        sap.read()
    assert not isinstance(raised.value, TransientError)
    assert len(reads) <= 2


def test_midnight_at_the_end_of_a_day_stays_on_that_day(sap_with):
    read = sap_with(one_column("TIMS", "240000", "000000", "")).read()
    assert in_order(read) == [time(23, 59, 59, 999999), time(0), None]


def test_blank_and_zero_dates_are_null(sap_with):
    [page] = sap_with(one_column("DATS", "", "00000000", "99991231")).pages()
    assert in_order(page.rows) == [None, None, date(9999, 12, 31)]
    assert page.rejects is None


@needs_shared_data
def test_all_columns_of_a_row_wider_than_512_arrive(sap_with):
    cdpos = read_layouts(SHARED_DATA / "ddic.csv")["CDPOS"]
    rows = [
        {**{column.name: "z" * column.length for column in cdpos.columns}, "MANDANT": "100", "CHANGENR": f"{n:010}"}
        | {"VALUE_OLD": f"{n}".ljust(254, "o"), "VALUE_NEW": f"{n}".ljust(254, "n")}
        for n in range(40)
    ]
    read = sap_with((cdpos, rows)).read("CDPOS", page_rows=10)
    assert read.num_columns == 15
    assert read.sort_by("CHANGENR").to_pylist() == rows


def test_two_filters_are_joined_with_and(sap_with):
    rows = [("T001", "E"), ("T001", "D"), ("T002", "E")]
    sap = sap_with(table("*TABNAME:CHAR30 *DDLANGUAGE:LANG", rows))
    assert values(sap.read(where={"TABNAME": "T001", "DDLANGUAGE": "E"})) == [("T001", "E")]


def test_a_filter_value_longer_than_its_field_is_refused_before_the_call(sap_with):
    sap = sap_with(table("*BUKRS:CHAR4", [("1000",)]))
    with pytest.raises(NexusError, match='"10000" does not fit BUKRS'):
        sap.read(where={"BUKRS": "10000"})
    assert sap.counters.calls_by_function["RFC_READ_TABLE"] == 0


def test_a_number_in_screen_form_gets_its_leading_zeros(sap_with):
    sap = sap_with(table("*KUNNR:CHAR10:KUNNR", [("0001111111",), ("0002222222",)]))
    assert values(sap.read(where={"KUNNR": "1111111"})) == [("0001111111",)]


def test_a_date_filter_is_sent_in_stored_form(sap_with):
    sap = sap_with(one_column("DATS", "20171231", "20180101"))
    reads = sap.on_read(lambda number, asked: None)
    assert in_order(sap.read(where={"VALUE": {"from": "2018-01-01"}})) == [date(2018, 1, 1)]
    assert reads[0]["OPTIONS"] == [{"TEXT": "VALUE >= '20180101'"}]


@pytest.mark.parametrize("profile", ["classic", "patched"])
def test_no_call_skips_rows_or_lacks_a_limit(sap_with, profile):
    """So no page size can clash with an offset, and no offset can reach the limit of INT4."""
    sap = sap_with(numbered(3000), profile=profile)
    reads = sap.on_read(lambda number, asked: None)
    assert len(sap.read(page_rows=952)) == 3000
    assert all("ROWSKIPS" not in asked and 0 < int(asked["ROWCOUNT"]) <= 952 for asked in reads)


def test_pages_neither_repeat_nor_lose_rows_when_the_order_changes(sap_with):
    sap = sap_with(table("*ID:NUMC1", [("1",), ("2",), ("3",), ("4",)]))
    sap.on_read(lambda number, asked: setattr(sap.system.behaviour, "order", "key" if number % 2 else "reversed"))
    assert values(sap.read(page_rows=2)) == [("1",), ("2",), ("3",), ("4",)]


def test_a_table_larger_than_saps_memory_arrives_in_several_calls(sap_with):
    assert len(set(sap_with(numbered(1001), memory_rows=1000).read()["ID"].to_pylist())) == 1001


def test_memory_does_not_grow_with_the_table(sap_with):
    def peak(pages):
        sap = sap_with(numbered(pages * 300))
        tracemalloc.start()
        try:
            arrow = max(pa.total_allocated_bytes() for _ in sap.pages(page_rows=300))
            return tracemalloc.get_traced_memory()[1] + arrow
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(100) < 3 * peak(10)


def test_keys_that_differ_in_a_leading_blank_stay_two_rows(sap_with):
    sap = sap_with(table("*ID:CHAR2 A:CHAR300 B:CHAR300", [(" 1", "a1", "b1"), ("1", "a2", "b2")]))
    assert values(sap.read(trim="both")) == [(" 1", "a1", "b1"), ("1", "a2", "b2")]


@pytest.mark.parametrize("profile", ["classic", "patched"])
def test_a_delimiter_in_the_data_stays_as_it_is(sap_with, profile):
    texts = ["A|B", "^~`", "\u241f", "tab\t", "line\r\nend", "nul\0", "<&>", "𠮷田"]
    rows = [(f"{n}", text, "x" * 300, "y" * 300) for n, text in enumerate(texts)]
    assert values(sap_with(table("*ID:NUMC1 NAME1:CHAR35~ A:CHAR300 B:CHAR300", rows), profile=profile).read()) == rows
