"""Stored values as the ends of key ranges: how they order, which can be spelled, what lies beyond them."""

import re
import string
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from os.path import commonprefix

import numpy as np

from airflow_provider_nexus.sap.conditions import is_spellable
from airflow_provider_nexus.tables.layout import Field, Kind

_INTEGER_BITS = {"INT2": 15, "PREC": 15, "INT4": 31, "INT8": 63}
_ALPHABET = string.digits + string.ascii_uppercase


def number_limits(field: Field) -> tuple[int, int]:
    """The lowest and highest value, without the decimal point."""
    if field.source_type == "INT1":
        return 0, 255
    if bits := _INTEGER_BITS.get(field.source_type):
        return -(1 << bits), (1 << bits) - 1
    highest: int = 10**field.length - 1
    return -highest, highest


def number_text(field: Field, unscaled: int) -> str:
    digits = str(abs(unscaled)).zfill(field.decimals + 1)
    point = len(digits) - field.decimals
    return ("-" if unscaled < 0 else "") + digits[:point] + ("." if field.decimals else "") + digits[point:]


def rank(field: Field, value: str) -> tuple[int, str]:
    """Where a value stands in binary order. For text that is only a guess at the database's order."""
    if not field.is_number:
        return 0, value
    magnitude = int(value.strip("-").replace(".", ""))
    return -magnitude if "-" in value else magnitude, ""


def surely_precedes(field: Field, first: str, second: str) -> bool:
    """True only where every database agrees: on numbers, bytes, and texts that first differ in a digit."""
    if field.is_number or field.kind is Kind.BINARY:
        return rank(field, first) < rank(field, second)
    at = len(commonprefix([first, second]))
    return "0" <= first[at : at + 1] < second[at : at + 1] <= "9"


def as_written(field: Field, cell: str) -> str:
    """A cell as a condition spells it. Only numbers differ: SAP writes their sign last."""
    return number_text(field, rank(field, cell)[0]) if field.is_number else cell


def bound_near(field: Field, value: str) -> str | None:
    """The value if a condition can hold it unchanged; else for text its longest such start; else None."""
    if field.is_number:
        return value
    if field.kind is Kind.DATE:
        return value if value == "00000000" or _day(value) else None
    if field.kind is Kind.TIME:
        return value if re.fullmatch("([01][0-9]|2[0-3])[0-5][0-9][0-5][0-9]", value) else None
    if field.source_type in ("NUMC", "ACCP"):
        return value if re.fullmatch(f"[0-9]{{{field.length}}}", value) else None
    if field.kind is Kind.BINARY:
        return value if is_spellable(value) else None
    if field.source_type == "UTCL":
        return None
    while not is_spellable(value):
        value = value[:-1].rstrip(" ")
    return value


@dataclass(frozen=True)
class Ruler:
    """Counts on from a run of ascending values, to guess where later ones lie."""

    end: int
    span: int
    highest: int
    spell: Callable[[int], str]

    def beyond(self, spans: float) -> str | None:
        """The value this many lengths of the run after its end."""
        position = self.end + max(1, int(self.span * spans))
        return self.spell(position) if position <= self.highest else None


def ruler_along(field: Field, values: Sequence[str]) -> Ruler | None:
    first, last = values[0], values[-1]
    if field.is_number:
        start, end = rank(field, first)[0], rank(field, last)[0]
        return Ruler(end, end - start, number_limits(field)[1], lambda at: number_text(field, at))
    if field.kind is Kind.DATE:
        start, end = _day(first), _day(last)
        ruler = Ruler(
            end, end - start, date.max.toordinal(), lambda at: date.fromordinal(at).strftime("%Y%m%d").zfill(8)
        )
        return ruler if start and end else None
    return None if field.kind is Kind.TIME else _text_ruler(field, values)


def _text_ruler(field: Field, values: Sequence[str]) -> Ruler | None:
    first, last = values[0], values[-1]
    differ = len(commonprefix([first, last]))
    seen = {character for value in values for character in value[differ : differ + 3]}
    bases = (16,) if field.kind is Kind.BINARY else (10, 16, 36)
    base = next((base for base in bases if seen <= set(_ALPHABET[:base])), 0)
    start = len(first[:differ].rstrip(_ALPHABET[:base]))
    end = min(len(value) - len(value[differ:].lstrip(_ALPHABET[:base])) for value in (first, last))
    if end <= differ:
        return None

    def spell(position: int) -> str:
        return first[:start] + np.base_repr(position, base).zfill(end - start)

    low, high = int(first[start:end], base), int(last[start:end], base)
    return (
        Ruler(high, high - low, base ** (end - start) - 1, spell)
        if bound_near(field, spell(high)) == spell(high)
        else None
    )


def _day(value: str) -> int:
    """The day's ordinal, or 0 where it is no date."""
    try:
        return date.fromisoformat(value).toordinal() if len(value) == 8 and value.isdigit() else 0
    except ValueError:
        return 0
