"""A value as it is typed on SAP's screens, in the form that SAP stores."""

import re
from collections.abc import Sequence
from datetime import date, time
from decimal import Decimal

from airflow_provider_nexus.sap import conditions
from airflow_provider_nexus.sap.bounds import number_limits, number_text
from airflow_provider_nexus.sap.conditions import Condition, any_of, compare
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind
from airflow_provider_nexus.workspace.moving import DATE_FORMS, day_of

NO_DATE = "00000000"

_MATERIAL_DIGITS = 18


def equal_to_any(field: Field, values: Sequence[str]) -> Condition:
    condition = conditions.one_of(field.name, values)
    if field.kind is Kind.DATE and NO_DATE in values:
        # An empty date is stored as zeros or as blanks, which sort before them.
        return any_of(condition, compare(field.name, "<", NO_DATE))
    return condition


def capitalised(field: Field, value: str) -> str:
    if field.mixed_case or field.source_type != "CHAR" or len(value.upper()) != len(value):
        return value
    return value.upper()


def stored(field: Field, text: str, today: date) -> str:
    convert, form = _CONVERSIONS.get(field.kind, (_text, ""))
    try:
        is_day = field.kind is Kind.DATE and text.strip("0- ")
        value = convert(field, day_of(text, today).isoformat() if is_day else text.rstrip(" "))
        if conditions.is_spellable(value):
            return value
    except (ValueError, OverflowError):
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
    return text.replace("-", "") if text.strip("0-") else NO_DATE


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
    Kind.DATE: (_date, DATE_FORMS),
    Kind.TIME: (_time, "a time as 17:30:00"),
    Kind.DECIMAL: (_number, "a number as -1234.5, within the field's digits and decimals"),
    Kind.INTEGER: (_number, "a whole number that the field can hold"),
    Kind.BINARY: (_bytes, "all of its bytes in hex"),
}
