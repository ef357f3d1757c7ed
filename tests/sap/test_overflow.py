from decimal import Decimal

import pytest

from tests.support.sap import table, values


def rupiah(count, prefixes):
    amounts = [f"{prefixes[n % len(prefixes)]}{n:09}.50" for n in range(count)]
    return table("*ID:NUMC6 DMBTR:CURR13.2", [(f"{n:06}", amount) for n, amount in enumerate(amounts)]), amounts


def test_calls_grow_with_the_lost_prefixes_and_not_with_the_rows(serve):
    calls = []
    for count in (150, 1500):
        stored, amounts = rupiah(count, [10, 47, 99, -1, -85])
        sap = serve(stored)
        assert [amount for _, amount in values(sap.read())] == [Decimal(amount) for amount in amounts]
        calls.append(sap.counters.calls)
    assert calls[0] == calls[1] < 5 * 12


def test_where_every_prefix_occurs_each_costs_one_call_and_each_row_is_fetched_twice(serve):
    sap = serve(rupiah(1800, range(10, 100))[0])
    reads = sap.on_read(lambda number, asked: None)
    sap.read()
    assert len(reads) == 1 + 90
    assert sap.counters.rows_fetched == 2 * 1800


def test_where_sap_has_et_data_overflows_cost_one_more_call(serve):
    stored, amounts = rupiah(900, range(10, 100))
    sap = serve(stored, profile="patched")
    reads = sap.on_read(lambda number, asked: None)
    assert [amount for _, amount in values(sap.read())] == [Decimal(amount) for amount in amounts]
    assert len(reads) == 2


@pytest.mark.parametrize("changed", ["5.00", "11000000000.00", "-77000000001.00"])
@pytest.mark.parametrize("at_call", [2, 4, 7])
def test_an_amount_changed_during_the_search_lands_as_a_value_that_it_had(serve, changed, at_call):
    sap = serve(table("*ID:NUMC1 DMBTR:CURR13.2", [("1", "64000000000.00")]))
    sap.on_read(lambda number, _: number == at_call and sap.system.database.query(f"UPDATE ZT SET DMBTR = {changed}"))
    assert values(sap.read()) == [("1", Decimal(changed))]


def test_a_row_deleted_during_the_search_is_left_out(serve):
    sap = serve(table("*ID:NUMC1 DMBTR:CURR13.2", [("1", "64000000000.00"), ("2", "1.00")]))
    sap.on_read(lambda number, _: number == 2 and sap.system.database.query("DELETE FROM ZT WHERE ID = '1'"))
    assert values(sap.read()) == [("2", Decimal("1.00"))]


def test_null_in_a_field_where_even_zero_overflows_is_zero(serve):
    sap = serve(table("*ID:NUMC1 SHARE:DEC3.2", [("1", None), ("2", "1.00"), ("3", "0.00")]))
    assert values(sap.read()) == [("1", Decimal("0.00")), ("2", Decimal("1.00")), ("3", Decimal("0.00"))]


def test_a_few_rows_share_their_calls_however_many_prefixes_they_have(serve):
    stored, amounts = rupiah(60, [*range(10, 100, 3), *range(-99, -1, 4)])
    sap = serve(stored)
    reads = sap.on_read(lambda number, asked: None)
    assert [amount for _, amount in values(sap.read())] == [Decimal(amount) for amount in amounts]
    positive, negative = 7 + 1, 10 + 1
    assert len(reads) == 1 + positive + negative
