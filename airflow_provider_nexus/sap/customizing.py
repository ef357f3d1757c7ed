"""What a filter needs to know of a client's settings: its company codes, fiscal years and languages."""

from calendar import monthrange
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache, cached_property
from typing import Any

from airflow_provider_nexus.sap.dictionary import NoSuchTable
from airflow_provider_nexus.tables.errors import NexusError

ReadRows = Callable[[str, Sequence[str]], list[dict[str, Any]]]

_EVERY_YEAR = "0000"
_CALENDAR_YEAR = "K4"
# For a system without T002.
_LANGUAGES = dict(zip("DE EN FR ES IT PT NL JA RU PL SV DA ZH ZF KO".split(), "DEFSIPNJRLVK1M3", strict=True))  # noqa: SIM905


@dataclass(frozen=True)
class FiscalYearVariant:
    name: str
    period_ends: tuple[tuple[str, int, int, int], ...] = ()
    """Calendar year, month, day and year shift, in that order. None where the year is the calendar's."""

    def year_of(self, day: date) -> int:
        if not self.period_ends:
            return day.year
        for year, month, last_day, shift in self.period_ends:
            # February is often kept with 28 days.
            is_month_end = last_day >= monthrange(2001, month)[1]
            if year in (_EVERY_YEAR, str(day.year)) and (day.month, day.day) <= (
                month,
                31 if is_month_end else last_day,
            ):
                return day.year + shift
        raise NexusError(
            f"The fiscal year variant {self.name} has no period for {day}.",
            "Have it maintained in SAP (OB29), or leave its company codes out with `company_codes`.",
        )

    def first_day(self, year: int) -> date:
        return self._edge(year, -1)

    def last_day(self, year: int) -> date:
        return self._edge(year, 1)

    @cache  # noqa: B019
    def _edge(self, year: int, direction: int) -> date:
        days = (date(year - 1, 1, 1) + timedelta(count) for count in range(3 * 365 + 1))
        kept = {calendar_year for calendar_year, *_ in self.period_ends} or {_EVERY_YEAR}
        inside = [day for day in days if kept & {_EVERY_YEAR, str(day.year)} and self.year_of(day) == year]
        if not inside:
            raise NexusError(
                f"The fiscal year variant {self.name} has no year {year}.",
                "Have it maintained in SAP (OB29), or give other years.",
            )
        return max(inside) if direction > 0 else min(inside)


class Customizing:
    """Reads each table once, and only when a filter needs it."""

    def __init__(self, read: ReadRows) -> None:
        self._read = read
        self.variant = cache(self._variant)

    @cached_property
    def company_codes(self) -> list[str]:
        return sorted(row["BUKRS"] for row in self._read("T001", []))

    @cached_property
    def variant_names(self) -> dict[str, str]:
        """Each company code's fiscal year variant."""
        return {row["BUKRS"]: row["PERIV"] for row in self._read("T001", ["PERIV"]) if row["PERIV"]}

    def language(self, iso_code: str) -> str:
        if iso_code.upper() not in self._languages:
            raise NexusError(f'SAP has no language "{iso_code}".', "Give its ISO code, such as DE, as T002 has it.")
        return self._languages[iso_code.upper()]

    @cached_property
    def _languages(self) -> dict[str, str]:
        return {row["LAISO"]: row["SPRAS"] for row in self._rows_if_any("T002", ["LAISO"])} or _LANGUAGES

    @cached_property
    def _variants(self) -> dict[str, dict[str, Any]]:
        return {row["PERIV"]: row for row in self._rows_if_any("T009", ["XKALE", "XJABH"])}

    @cached_property
    def _periods(self) -> list[dict[str, Any]]:
        return self._read("T009B", ["RELJR"])

    def _variant(self, name: str) -> FiscalYearVariant:
        settings = self._variants.get(name)
        if settings["XKALE"] if settings else name == _CALENDAR_YEAR:
            return FiscalYearVariant(name)
        ends = sorted(
            (row["BDATJ"], int(row["BUMON"]), int(row["BUTAG"]), int(row["RELJR"].replace(" ", "") or 0))
            for row in (self._periods if settings else [])
            if settings and row["PERIV"] == name and bool(settings["XJABH"]) == (row["BDATJ"] != _EVERY_YEAR)
        )
        if not ends:
            raise NexusError(
                f"T009 and T009B do not define the fiscal year variant {name}.",
                "Have it maintained in SAP (OB29), or leave its company codes out with `company_codes`.",
            )
        return FiscalYearVariant(name, tuple(ends))

    def _rows_if_any(self, table: str, fields: Sequence[str]) -> list[dict[str, Any]]:
        try:
            return self._read(table, fields)
        except NoSuchTable:
            return []
