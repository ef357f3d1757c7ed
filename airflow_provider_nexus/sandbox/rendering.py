"""SQL that writes a stored value as SAP's table readers do."""

from dataclasses import dataclass

from airflow_provider_nexus.sandbox.dictionary import INTEGERS, PACKED, Column

_OUTSIDE_BMP = r"\x{10000}-\x{10FFFF}"
_DOUBLE_BYTE = r"\x{2E80}-\x{10FFFF}"


@dataclass(frozen=True)
class UserFormats:
    """The RFC user's display settings."""

    thousands: str = "."
    point: str = ","
    date: str = "DD.MM.YYYY"


def slot(column: Column, *, unicode: bool) -> str:
    """The value in a slot as wide as the dictionary length."""
    value, width = _stored(column), column.length
    if column.type in (*PACKED, *INTEGERS):
        written = f"{_digits(column)} || CASE WHEN {value} < 0 THEN '-' ELSE ' ' END"
        return (
            f"CASE WHEN strlen({written}) <= {width} THEN lpad({written}, {width}, ' ')"
            f" WHEN strlen(rtrim({written})) = {width} THEN rtrim({written})"
            f" ELSE '*' || right(rtrim({written}), {width - 1}) END"
        )
    if column.type == "FLTP":
        return f"lpad(printf('%.{width - 8}E', {value}), {width}, ' ')"
    if column.abap_type != "C":
        return f"rpad({value}, {width}, ' ')"
    two_places = _OUTSIDE_BMP if unicode else _DOUBLE_BYTE
    extra = f"length(regexp_replace({value}, '[^{two_places}]', '', 'g'))"
    return (
        f"CASE WHEN strlen({value}) = length({value}) THEN rpad({value}, {width}, ' ')"
        f" ELSE rpad({value}, ({width} - {extra})::INTEGER, ' ') END"
    )


def displayed(column: Column, formats: UserFormats, delimiter: str) -> str:
    """The value as ET_DATA has it: unpadded, and by the user's settings unless it is text or bytes."""
    value = _stored(column)
    if column.type in (*PACKED, *INTEGERS):
        whole = f"reverse(split_part({_digits(column)}, '.', 1))"
        grouped = rf"ltrim(reverse(regexp_replace({whole}, '(\d\d\d)', '\1{formats.thousands}', 'g')), '., ')"
        fraction = f"'{formats.point}' || split_part({_digits(column)}, '.', 2)" if column.decimals else "''"
        return f"{grouped} || {fraction} || CASE WHEN {value} < 0 THEN '-' ELSE '' END"
    if column.type == "DATS":
        parts = formats.date.replace("YYYY", r"\1").replace("MM", r"\2").replace("DD", r"\3")
        return f"regexp_replace(rpad({value}, 8, ' '), '(....)(..)(..)', '{parts}')"
    if column.type == "TIMS":
        return rf"regexp_replace(rpad({value}, 6, ' '), '(..)(..)(..)', '\1:\2:\3')"
    if column.type == "FLTP":
        return f"replace(printf('%.15E', {value}), '.', '{formats.point}')"
    if column.type == "RSTR":
        return f"CASE WHEN {value} = '' THEN {delimiter} ELSE {value} END"
    return value


def _stored(column: Column) -> str:
    """A database NULL reaches ABAP as the initial value."""
    return f"coalesce({column.sql}, '{column.initial}')"


def _digits(column: Column) -> str:
    digits = f"ltrim({_stored(column)}::VARCHAR, '-')"
    return f"'0' || {digits}" if column.decimals == column.length else digits
