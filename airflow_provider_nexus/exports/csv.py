"""A table as CSV files that Excel opens unharmed."""

import codecs
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from itertools import count
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from airflow_provider_nexus.workspace.task import CsvExport

OpenFile = Callable[[str], AbstractContextManager[IO[bytes]]]

_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
_FIRST_BYTES = np.isin(np.arange(256), list(b"=+-@ \t\r\n\f"))
_PLAIN_DECIMALS = 6


def write_csv(
    schema: pa.Schema, rows: Iterable[pa.RecordBatch], stem: str, export: CsvExport, open_file: OpenFile
) -> None:
    """Write `<stem>.csv`, then `<stem>_2.csv` and so on past the export's row limit."""
    batches = (batch for batch in rows if len(batch))
    waiting = next(batches, None)
    header = _as_cells(schema.empty_table(), export)
    for number in count(1):
        with open_file(f"{stem}.csv" if number == 1 else f"{stem}_{number}.csv") as file:
            # Without the mark, Excel reads the file in the machine's old code page.
            file.write(codecs.BOM_UTF8)
            file.write(_encoded(header, export, with_header=export.header))
            room = export.limit or float("inf")
            while waiting is not None and room:
                taken = waiting.slice(0, min(room, len(waiting)))
                file.write(_encoded(_as_cells(pa.table(taken), export), export))
                room -= len(taken)
                waiting = waiting.slice(len(taken)) if len(taken) < len(waiting) else next(batches, None)
        if waiting is None:
            return


def _encoded(cells: pa.Table, export: CsvExport, *, with_header: bool = False) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    csv.write_csv(cells, sink, csv.WriteOptions(include_header=with_header, delimiter=export.delimiter, eol="\r\n"))
    return sink.getvalue()


def _as_cells(rows: pa.Table, export: CsvExport) -> pa.Table:
    columns = [_cell(column.combine_chunks(), export.formula_guard) for column in rows.columns]
    return pa.table(columns, names=rows.column_names)


def _cell(values: pa.Array, formula_guard: bool) -> pa.Array:
    if pa.types.is_string(values.type):
        return _guarded(values) if formula_guard else values
    if pa.types.is_time(values.type):
        return pc.replace_substring(values.cast(pa.string()), ".000000", "")
    if pa.types.is_binary(values.type):
        return pa.array([None if value is None else value.hex().upper() for value in values.to_pylist()], pa.string())
    if pa.types.is_decimal(values.type) and values.type.scale > _PLAIN_DECIMALS:
        return _without_exponents(values)
    return values


def _guarded(values: pa.Array) -> pa.Array:
    """A leading apostrophe makes a spreadsheet show the text, not run it."""
    _, offsets, content = values.buffers()
    if not len(values) or not content:
        return values
    # Looking at first bytes is far cheaper than the pattern, and nearly always enough.
    starts = np.frombuffer(offsets, np.int32, len(values), 4 * values.offset)
    if not _FIRST_BYTES[np.frombuffer(content, np.uint8).take(starts, mode="clip")].any():
        return values
    return pc.replace_substring_regex(values, _FORMULA_START, r"'\1", max_replacements=1)


def _without_exponents(values: pa.Array) -> pa.Array:
    """Arrow writes 0.0000001 as 1E-7."""
    scale = values.type.scale
    unscaled = pc.abs(values).view(pa.decimal128(values.type.precision, 0)).cast(pa.string())
    digits = pc.binary_replace_slice(pc.ascii_lpad(unscaled, scale + 1, "0"), -scale, -scale, ".")
    return pc.binary_join_element_wise(pc.if_else(pc.less(pc.sign(values), 0), "-", ""), digits, "")
