"""Cells as SAP wrote them, made into typed Arrow columns."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.selection import Selection
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind, Layout
from airflow_provider_nexus.workspace.task import Trim

REJECTED_ROW = "nexus_row"
REJECTED_FIELD = "nexus_field"
REJECTED_VALUE = "nexus_value"

Mask = NDArray[np.bool_]

_FIRST_DAY = np.datetime64("0001-01-01", "D").astype(np.int32)
_LAST_MICROSECOND = 86_400_000_000 - 1


@dataclass(frozen=True)
class Page:
    rows: pa.Table
    rejects: pa.Table | None
    """`REJECTED_ROW`, `REJECTED_FIELD` and `REJECTED_VALUE` for each value that its type cannot hold."""


def decoded_layout(selection: Selection) -> Layout:
    as_text, landed = selection.request.wanted.as_text, set(selection.landed_names)
    fields = (field for field in selection.layout.fields if field.name in landed)
    return replace(
        selection.layout, fields=tuple(replace(f, kind=Kind.TEXT) if f.name in as_text else f for f in fields)
    )


def decode(cells: Cells, selection: Selection, trim: Trim, untrimmed: Collection[str] = ()) -> Page:
    """Those of the landed fields that the cells have. `untrimmed` ones stay as SAP stores them, whatever the trim."""
    layout, stated_key, given = decoded_layout(selection), selection.stated_key, set(cells.column_names)
    layout = replace(layout, fields=tuple(field for field in layout.fields if field.name in given))
    columns, rejects = [], []
    for field in layout.fields:
        column = cells[field.name].combine_chunks()
        if field.kind is Kind.TEXT:
            columns.append(_text(field, column, "end" if field.name in untrimmed else trim, field.name in layout.key))
        elif field.kind in (Kind.DATE, Kind.TIME):
            values, invalid = _dates(column, field.name in stated_key) if field.kind is Kind.DATE else _times(column)
            columns.append(values)
            if invalid.any():
                rows = np.flatnonzero(invalid)
                found = [rows, pa.repeat(field.name, len(rows)), column.take(rows)]
                rejects.append(pa.table(found, names=[REJECTED_ROW, REJECTED_FIELD, REJECTED_VALUE]))
        else:
            columns.append(typed(field, column))
    return Page(pa.table(columns, schema=layout.schema), pa.concat_tables(rejects) if rejects else None)


def typed(field: Field, cells: pa.Array) -> pa.Array:
    """Numbers and bytes, which SAP cannot store wrongly: one that does not parse was not read right."""
    try:
        if field.kind is Kind.BINARY:
            return _bytes(field, cells)
        if field.kind is Kind.FLOAT:
            cells = pc.ascii_trim(cells, " ")
        negative = pc.ends_with(cells, "-")
        if pc.any(negative).as_py():
            cells = pc.if_else(negative, pc.binary_replace_slice(pc.ascii_rtrim(cells, "-"), 0, 0, "-"), cells)
        return cells.cast(field.arrow_type)
    except ValueError:
        raise NexusError(
            f"SAP sent a value of {field.name} that is no {field.source_type} {field.length}.",
            f"Run the Task again if the field was just changed; else add `exclude: [{field.name}]`.",
        ) from None


def _text(field: Field, cells: pa.Array, trim: Trim, in_key: bool) -> pa.Array:
    if trim in ("none", "start") and field.source_type not in ("STRG", "SSTR"):
        units = pc.utf8_length(cells)
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            units = pc.add(units, pc.count_substring_regex(cells, r"[\x{10000}-\x{10FFFF}]"))
        cells = pc.binary_join_element_wise(cells, pc.binary_repeat(" ", pc.subtract(field.length, units)), "")
    elif field.source_type == "STRG" and trim in ("end", "both"):
        cells = pc.ascii_rtrim(cells, " ")
    return pc.ascii_ltrim(cells, " ") if trim in ("both", "start") and not in_key else cells


def _digits(cells: pa.Array, length: int) -> tuple[NDArray[np.int32], Mask, Mask]:
    """Each cell as a number, whether it is one of that many digits, and whether it is blank."""
    sizes = pc.binary_length(cells).to_numpy()
    is_number = pc.ascii_is_decimal(cells).to_numpy(zero_copy_only=False) & (sizes == length)
    numbers = (cells if is_number.all() else pc.if_else(is_number, cells, "0")).cast(pa.int32())
    return numbers.to_numpy(), is_number, sizes == 0


def _dates(cells: pa.Array, in_key: bool) -> tuple[pa.Array, Mask]:
    # A page holds few distinct dates.
    encoded = pc.dictionary_encode(cells)
    numbers, is_number, blank = _digits(encoded.dictionary, 8)
    year, month, day = numbers // 10_000, numbers // 100 % 100, numbers % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (year >= 1) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    empty = blank | (is_number & (numbers == 0))
    dates = pa.array(np.where(valid, days.astype(np.int32), _FIRST_DAY), pa.date32(), mask=~(valid | (empty & in_key)))
    return dates.take(encoded.indices), (~valid & ~empty)[encoded.indices.to_numpy()]


def _times(cells: pa.Array) -> tuple[pa.Array, Mask]:
    numbers, is_number, blank = _digits(cells, 6)
    hours, minutes, seconds = numbers // 10_000, numbers // 100 % 100, numbers % 100
    valid = is_number & (numbers <= 240_000) & (minutes < 60) & (seconds < 60)
    microseconds = (hours * 3600 + minutes * 60 + seconds).astype(np.int64) * 1_000_000
    return pa.array(np.minimum(microseconds, _LAST_MICROSECOND), pa.time64("us"), mask=~valid), ~valid & ~blank


def _bytes(field: Field, cells: pa.Array) -> pa.Array:
    digits = pc.binary_length(cells).to_numpy()
    if (digits % 2).any() or (field.source_type == "RAW" and (digits != 2 * field.length).any()):
        raise ValueError
    all_cells = pa.ListArray.from_arrays([0, len(cells)], cells)
    content = bytes.fromhex(pc.binary_join(all_cells, "")[0].as_py())
    offsets = np.concatenate([[0], np.cumsum(digits // 2)]).astype(np.int32)
    if len(content) != offsets[-1]:
        raise ValueError
    # An empty RAWSTRING is NULL.
    present = pa.array(digits > 0).buffers()[1]
    return pa.Array.from_buffers(pa.binary(), len(cells), [present, pa.py_buffer(offsets), pa.py_buffer(content)])
