"""Conditions that ask for a list of keys: the values where they are sparse, and ranges where they are dense."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.sap import conditions
from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.bounds import as_written, bound_near
from airflow_provider_nexus.sap.conditions import ALWAYS, Condition, all_of, either, is_null
from airflow_provider_nexus.sap.dictionary import SapTable
from airflow_provider_nexus.sap.stored_values import NO_DATE, equal_to_any
from airflow_provider_nexus.tables.layout import Field, Kind

MOST_LITERALS = 250

_BLOCK = 16


@dataclass(frozen=True)
class Asked:
    condition: Condition
    """The first keys of a list all meet it. Other rows may too."""
    keys: int
    gaps: int
    """The numbers inside its ranges that are not wanted."""


def plain(table: SapTable, cells: Cells) -> Cells:
    """The one spelling of each value that SAP can write in several. Columns that the table lacks stay as they are."""
    fields = {field.name: field for field in table.layout.fields}
    return pa.table(
        {n: _plain(fields[n], cells[n].combine_chunks()) if n in fields else cells[n] for n in cells.column_names}
    )


def _plain(field: Field, cells: pa.Array) -> pa.Array:
    if field.is_number:
        encoded = pc.dictionary_encode(cells)
        spelled = [as_written(field, cell) for cell in encoded.dictionary.to_pylist()]
        return pa.array(spelled, pa.string()).take(encoded.indices)
    if field.source_type == "DATS":
        return pc.if_else(pc.equal(cells, ""), NO_DATE, cells)
    return cells


def fitted(field: Field, source: Field, cells: pa.Array) -> pa.Array:
    """Another table's values as this field would store them. NULL where it cannot."""
    if field.source_type == "NUMC" or (source.source_type == "NUMC" and field.conversion == "ALPHA"):
        padded = pc.ascii_lpad(pc.ascii_ltrim(cells, "0"), field.length, "0")
        cells = pc.if_else(pc.ascii_is_decimal(cells), padded, cells)
    if field.kind is Kind.TEXT and source.length > field.length:
        cells = pc.if_else(pc.less_equal(pc.utf8_length(cells), field.length), cells, None)
    return cells


def asking_for(fields: Sequence[Field], keys: Cells, may_be_null: Callable[[str], bool], spread: float = 1) -> Asked:
    """The keys are sorted by `fields`, of which the last should vary most.

    A range may hold `spread` numbers for each that is wanted.
    """
    *leading, last = fields
    columns = [keys[field.name].to_pylist() for field in fields]
    terms: list[Condition] = []
    room, taken, gaps = MOST_LITERALS, 0, 0
    for start, rows in groupby(zip(*columns, strict=True), key=lambda row: row[:-1]):
        room -= len(leading)
        if terms and room <= 0:
            break
        ranges, singles = [], []
        for run in _runs(last, [row[-1] for row in rows], spread):
            ranges += [conditions.between(last.name, run[0], run[-1])] if len(run) > 1 else []
            singles += run if len(run) == 1 else []
            taken += len(run)
            gaps += int(run[-1]) - int(run[0]) + 1 - len(run) if len(run) > 1 else 0
            if (room := room - min(2, len(run))) <= 0:
                break
        equal = (_one_of(field, [value], may_be_null) for field, value in zip(leading, start, strict=True))
        terms.append(all_of(*equal, either([*ranges, *([_one_of(last, singles, may_be_null)] if singles else [])])))
    return Asked(either(terms), taken, gaps)


def _runs(field: Field, values: list[str], spread: float) -> Iterator[list[str]]:
    """Single values, and dense runs. Only digits sort alike in every database."""
    run: list[str] = []
    for at in range(0, len(values), _BLOCK):
        block = values[at : at + _BLOCK]
        if run and _is_dense(field, [run[-1], *block], spread):
            run += block
            continue
        if run:
            yield run
        run = block if len(block) > 3 and _is_dense(field, block, spread) else []
        yield from ([value] for value in ([] if run else block))
    if run:
        yield run


def _is_dense(field: Field, values: list[str], spread: float) -> bool:
    joined = "".join(values)
    return (
        field.kind is Kind.TEXT
        and joined.isascii()
        and joined.isdigit()
        and set(map(len, values)) == {len(values[0])}
        and all(bound_near(field, end) == end for end in (values[0], values[-1]))
        # A range would miss a NULL, which arrives as zeros.
        and int(values[0]) > 0
        and int(values[-1]) - int(values[0]) < spread * len(values)
    )


def _one_of(field: Field, values: list[str], may_be_null: Callable[[str], bool]) -> Condition:
    spelled = [value for value in values if bound_near(field, value) == value]
    parts = [equal_to_any(field, spelled)] if spelled else []
    for value in sorted(set(values).difference(spelled)):
        start = conditions.like_itself((bound_near(field, value) or "")[:30])
        parts.append(conditions.like(field.name, f"{start}%") if start and field.kind is Kind.TEXT else ALWAYS)
    if may_be_null(field.name) and any(not value.strip("0.") for value in values):
        parts.append(is_null(field.name))
    return either(parts)
