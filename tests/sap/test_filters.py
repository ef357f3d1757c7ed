import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_nexus.sandbox.conditions import Condition
from airflow_provider_nexus.sap import conditions
from airflow_provider_nexus.tables.errors import NexusError
from tests.support.sap import database_of, table

ROWS = [
    ("1", "KR", "20240101", "10.50", "0000001000", "100%", "083000"),
    ("2", "KZ", "20241231", "-3.00", "0000002000", "100 x", "240000"),
    ("3", "", "00000000", "0.00", "EWM_3001", "O'Neil", "000000"),
    ("4", None, "", None, "", "", "120000"),
]
NOTATION = "*ID:NUMC1 BLART:CHAR2 BUDAT:DATS DMBTR:CURR13.2 LIFNR:CHAR10:LIFNR SGTXT:CHAR50~ CPUTM:TIMS"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"BLART": "KR"}, "1"),
        ({"BLART": ["kr", "KZ"]}, "12"),
        ({"BLART": ""}, "34"),
        ({"BLART": {"not": ["KR"]}}, "234"),
        ({"BLART": {"not": ""}}, "12"),
        ({"BUDAT": {"from": "2024-01-01", "to": "2024-12-31"}}, "12"),
        ({"BUDAT": {"from": "20240102"}}, "2"),
        ({"BUDAT": ""}, "34"),
        ({"BUDAT": {"not": ""}}, "12"),
        ({"DMBTR": {"to": "0"}}, "234"),
        ({"DMBTR": "10.5"}, "1"),
        ({"LIFNR": {"from": "1", "to": "1500"}}, "1"),
        ({"LIFNR": "EWM_3001"}, "3"),
        ({"SGTXT": {"like": "100*"}}, "12"),
        ({"SGTXT": {"like": "*%"}}, "1"),
        ({"SGTXT": "O'Neil"}, "3"),
        ({"SGTXT": "' OR ID <> '"}, ""),
        ({"CPUTM": {"from": "8:30", "to": "24:00"}}, "124"),
    ],
)
def test_a_filter_picks_its_rows(serve, where, expected):
    assert "".join(sorted(serve(table(NOTATION, ROWS)).read(where=where)["ID"].to_pylist())) == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"BUDAT": "01.02.2024"}, "a date as 2024-12-31"),
        ({"BUDAT": "2023-02-31"}, "does not fit BUDAT"),
        ({"BUDAT": {"from": "2025-01-01", "to": "2024-01-01"}}, "ends before it starts"),
        ({"DMBTR": "1.000"}, "does not fit DMBTR"),
        ({"DMBTR": "1,5"}, "does not fit DMBTR"),
        ({"ID": "x"}, "up to 1 digits"),
        ({"SGTXT": "two\nlines"}, "does not fit SGTXT"),
        ({"MANDT": "100"}, "`clients`"),
        ({"BLRAT": "KR"}, "Did you mean `BLART`"),
    ],
)
def test_a_filter_that_cannot_be_right_is_refused_before_the_call(serve, where, message):
    sap = serve(table(NOTATION, ROWS))
    with pytest.raises(NexusError, match=message):
        sap.read(where=where)
    assert sap.counters.calls_by_function["RFC_READ_TABLE"] == 0


TEXTS = st.text("ab '\"*(),ß𠮷", max_size=40).map(lambda text: text.rstrip(" ")).filter(conditions.is_spellable)
LAYOUT, _ = table("*T:CHAR90")
DATABASE = database_of((LAYOUT, []))


@given(st.lists(TEXTS, min_size=1, max_size=12), TEXTS)
def test_any_values_survive_being_wrapped_into_lines(wanted, stored):
    lines = conditions.lines_of(conditions.one_of("T", wanted))
    assert max(map(conditions.units, lines)) <= 72
    sql = Condition(lines, LAYOUT, "binary").sql
    for value in (*wanted, stored):
        assert DATABASE.query(f"SELECT {sql} FROM (SELECT ? AS T)", [value]) == [(value in wanted,)]
