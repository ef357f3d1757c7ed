"""ET_DATA's rows: unpadded values between delimiters, with numbers and dates in the user's display formats."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.sap.fixed_rows import AmbiguousRow
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind

# Each of SAP's Gregorian formats has a shape of its own.
_DATE_SHAPES = (
    (r"^(..)\.(..)\.(....)$", r"\3\2\1"),
    (r"^(..)[/-](..)[/-](....)$", r"\3\1\2"),
    (r"^(....)[./-](..)[./-](..)$", r"\1\2\3"),
)


def cut_values(rows: pa.Array, fields: Sequence[Field], delimiter: str) -> list[pa.Array]:
    """Each field's text, as a fixed slot with room enough would hold it."""
    if fields[-1].source_type == "RSTR":
        # An empty RAWSTRING comes as the delimiter itself.
        is_empty = pc.ends_with(rows, delimiter * 2)
        has_extra = pc.equal(pc.count_substring(rows, delimiter), len(fields))
        rows = pc.if_else(pc.and_(is_empty, has_extra), pc.utf8_slice_codeunits(rows, 0, -1), rows)
    values = pc.split_pattern(rows, delimiter)
    if pc.any(pc.not_equal(pc.list_value_length(values), len(fields))).as_py():
        raise AmbiguousRow
    cells = values.flatten()
    return [_stored(field, cells.take(np.arange(at, len(cells), len(fields)))) for at, field in enumerate(fields)]


def is_formatted(field: Field) -> bool:
    return field.kind not in (Kind.TEXT, Kind.BINARY)


def unknown_format(field: Field) -> NexusError:
    return NexusError(
        f"SAP sent {field.name} in a display format that cannot be read back.",
        "In transaction SU01, give the connection's user a Gregorian date format and 24-hour times; "
        f"or add `exclude: [{field.name}]`.",
    )


def _stored(field: Field, cells: pa.Array) -> pa.Array:
    if not is_formatted(field):
        return cells if field.source_type == "STRG" else pc.ascii_rtrim(cells, " ")
    # Most such columns repeat few values, and regular expressions are slow.
    encoded = pc.dictionary_encode(cells)
    return _unformatted(field, encoded.dictionary).take(encoded.indices)


def _unformatted(field: Field, cells: pa.Array) -> pa.Array:
    if field.kind is Kind.FLOAT:
        return pc.replace_substring(cells, ",", ".")
    if field.is_number:
        return _number(field, pc.ascii_trim(cells, " "))
    for shape, order in _DATE_SHAPES if field.kind is Kind.DATE else ((r"^(..):(..):(..)$", r"\1\2\3"),):
        cells = pc.replace_substring_regex(cells, shape, order)
    if pc.any(pc.greater(pc.utf8_length(cells), field.length)).as_py():
        raise unknown_format(field)
    return pc.ascii_rtrim(cells, " ")


def _number(field: Field, cells: pa.Array) -> pa.Array:
    fraction = rf"[.,]\d{{{field.decimals}}}" if field.decimals else ""
    if pc.any(pc.invert(pc.match_substring_regex(cells, rf"^-?(\d+|\d{{1,3}}([., ]\d{{3}})+){fraction}-?$"))).as_py():
        raise unknown_format(field)
    digits = pc.ascii_trim(cells, "-")
    for separator in "., ":
        digits = pc.replace_substring(digits, separator, "")
    if field.decimals:
        digits = pc.binary_replace_slice(digits, -field.decimals, -field.decimals, ".")
    return pc.binary_join_element_wise(digits, pc.if_else(pc.match_substring(cells, "-"), "-", ""), "")
