"""A package's filters as conditions, with their values turned from screen form to stored form."""

import re
from datetime import date, time
from decimal import Decimal

from airflow_provider_nexus.sap import conditions
from airflow_provider_nexus.sap.bounds import number_limits, number_text, rank
from airflow_provider_nexus.sap.conditions import Condition, all_of, any_of, compare, is_null, negated
from airflow_provider_nexus.sap.dictionary import UNBOUNDED_TYPES
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind
from airflow_provider_nexus.workspace.package import Filter

_NO_DATE = "00000000"
_MATERIAL_DIGITS = 18


def condition_of(field: Field, wanted: Filter, *, may_be_null: bool) -> Condition:
    if field.kind is Kind.FLOAT or field.source_type in (*UNBOUNDED_TYPES, "LCHR", "LRAW"):
        raise NexusError(f"SAP cannot filter on {field.name}, a {field.source_type}.", "Filter on another field.")
    condition, matches_initial = _condition(field, wanted)
    # NULL fails every comparison, and so does its negation.
    return any_of(condition, is_null(field.name)) if may_be_null and matches_initial else condition


def _condition(field: Field, wanted: Filter) -> tuple[Condition, bool]:
    """The condition, and whether the field's initial value meets it."""
    initial = _stored(field, "")
    parts: list[tuple[Condition, bool]] = []
    if wanted.one_of is not None:
        values = [_stored(field, text) for text in wanted.one_of]
        # SAP's screens would capitalise; a row written by a program may hold the value as typed.
        values = list(dict.fromkeys([*values, *(_capitalised(field, value) for value in values)]))
        parts.append((_one_of(field, values), initial in values))
    low, high = (None if end is None else _capitalised(field, _stored(field, end)) for end in (wanted.low, wanted.high))
    if low is not None and high is not None and rank(field, low) > rank(field, high):
        raise NexusError(f"The range of {field.name} ends before it starts.", "Swap `from` and `to`.")
    if low is not None:
        parts.append((compare(field.name, ">=", low), rank(field, initial) >= rank(field, low)))
    if high is not None:
        parts.append((compare(field.name, "<=", high), rank(field, initial) <= rank(field, high)))
    if wanted.like is not None:
        parts.append((_like(field, wanted.like), not wanted.like.strip("*")))
    if wanted.unless is not None:
        condition, matches_initial = _condition(field, wanted.unless)
        parts.append((negated(condition), not matches_initial))
    return all_of(*(condition for condition, _ in parts)), all(matches for _, matches in parts)


def _one_of(field: Field, values: list[str]) -> Condition:
    condition = conditions.one_of(field.name, values)
    if field.kind is Kind.DATE and _NO_DATE in values:
        # An empty date is stored as zeros or as blanks, which sort before them.
        return any_of(condition, compare(field.name, "<", _NO_DATE))
    return condition


def _like(field: Field, pattern: str) -> Condition:
    sql = conditions.like_itself(_capitalised(field, pattern)).replace("*", "%").replace("+", "_")
    if field.kind is not Kind.TEXT or not conditions.is_spellable(sql):
        raise NexusError(
            f'The pattern "{pattern}" cannot be used on {field.name}.',
            "Patterns suit text fields, and hold up to 70 characters; use `from` and `to` otherwise.",
        )
    return conditions.like(field.name, sql)


def _capitalised(field: Field, value: str) -> str:
    if field.mixed_case or field.source_type != "CHAR" or len(value.upper()) != len(value):
        return value
    return value.upper()


def _stored(field: Field, text: str) -> str:
    convert, form = _CONVERSIONS.get(field.kind, (_text, ""))
    try:
        value = convert(field, text.rstrip(" "))
        if conditions.is_spellable(value):
            return value
    except ValueError:
        pass
    digits = "digits" if field.is_number or field.source_type == "NUMC" else "characters"
    form = form or f"up to {min(field.length, conditions.LINE_LENGTH - 2)} {digits}"
    raise NexusError(f'"{text}" does not fit {field.name}, a {field.source_type} {field.length}.', f"Give {form}.")


def _text(field: Field, text: str) -> str:
    all_digits = text.isascii() and text.isdigit()
    if conditions.units(text) > field.length or (field.source_type == "NUMC" and text and not all_digits):
        raise ValueError
    if field.source_type == "NUMC" or (all_digits and field.conversion == "ALPHA"):
        return text.zfill(field.length)
    if all_digits and field.conversion == "MATN1":
        return text.zfill(min(field.length, _MATERIAL_DIGITS))
    return text


def _date(field: Field, text: str) -> str:
    return _NO_DATE if not text.strip("0-") else date.fromisoformat(text).isoformat().replace("-", "")


def _time(field: Field, text: str) -> str:
    if text.replace(":", "") in ("2400", "240000"):
        return "240000"
    if not re.fullmatch(r"(\d?\d:\d\d(:\d\d)?|\d{6})?", text):
        raise ValueError
    return time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", text) or "00:00").strftime("%H%M%S")


def _number(field: Field, text: str) -> str:
    whole, _, fraction = (text or "0").partition(".")
    # Beyond the field's decimals, the 1.000 of a German writer would be read as one.
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text or "0") or len(fraction) > field.decimals:
        raise ValueError
    unscaled = int(Decimal(whole + fraction.ljust(field.decimals, "0")))
    lowest, highest = number_limits(field)
    if not lowest <= unscaled <= highest:
        raise ValueError
    return number_text(field, unscaled)


def _bytes(field: Field, text: str) -> str:
    if text and len(bytes.fromhex(text)) != field.length:
        raise ValueError
    return bytes.fromhex(text).hex().upper().ljust(2 * field.length, "0")


_CONVERSIONS = {
    Kind.DATE: (_date, "a date as 2024-12-31"),
    Kind.TIME: (_time, "a time as 17:30:00"),
    Kind.DECIMAL: (_number, "a number as -1234.5, within the field's digits and decimals"),
    Kind.INTEGER: (_number, "a whole number that the field can hold"),
    Kind.BINARY: (_bytes, "all of its bytes in hex"),
}
