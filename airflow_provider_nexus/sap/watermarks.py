"""Fields that rise as rows change: dates, time stamps and counters, each as a line of whole numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from math import ceil

from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.bounds import number_limits, number_text
from airflow_provider_nexus.sap.conditions import ALWAYS, Condition, all_of, any_of, between, compare
from airflow_provider_nexus.sap.dictionary import SapTable
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind
from airflow_provider_nexus.workspace.moving import duration_of

DAY = 86_400

_DEFAULT_OVERLAP, _DEFAULT_COUNT = timedelta(days=1), 100
_STAMP_DIGITS = 14
_STAMP_FORMS = (("DEC", 15, 0), ("DEC", 21, 7), ("CHAR", 14, 0), ("NUMC", 14, 0))
_EPOCH = datetime.min  # noqa: DTZ901


@dataclass(frozen=True)
class Clock:
    """A date, a date with a time, or a time stamp. Its positions are seconds."""

    name: str
    fields: tuple[Field, ...]
    overlap: int

    @property
    def is_stamp(self) -> bool:
        return self.fields[0].kind is not Kind.DATE

    def limit(self, now: datetime, utc_offset: timedelta) -> int:
        """The latest value that can be true at this time. A stamp may be in UTC or in the system's zone."""
        shift = min(utc_offset, timedelta()) if self.is_stamp else utc_offset
        return _seconds(now.replace(tzinfo=None) + shift)

    def at_least(self, position: int | None) -> Condition:
        first = self.fields[0].name
        if position is None or position <= 0:
            return compare(first, ">", "0" * (1 if self.fields[0].is_number else self.fields[0].length))
        digits = self._digits(position)
        if len(self.fields) == 1:
            return compare(first, ">=", digits if self.is_stamp else digits[:8])
        later = any_of(compare(first, ">", digits[:8]), compare(self.fields[1].name, ">=", digits[8:]))
        return all_of(compare(first, ">=", digits[:8]), later)

    def on_days(self, first: date, last: date) -> Condition:
        low, high = (day.isoformat().replace("-", "") for day in (first, last))
        name = self.fields[0].name
        if not self.is_stamp:
            return between(name, low, high)
        return all_of(compare(name, ">=", f"{low}000000"), compare(name, "<=", f"{high}240000"))

    def positions(self, cells: Cells) -> Iterable[tuple[int, int]]:
        """Each value, with its number of rows."""
        names = [field.name for field in self.fields]
        for row in cells.group_by(names, use_threads=False).aggregate([([], "count_all")]).to_pylist():
            digits = "".join(row[name] for name in names).partition(".")[0]
            try:
                day = datetime.fromisoformat(digits[:8])
                hours, minutes, seconds = (int(digits[at : at + 2] or 0) for at in (8, 10, 12))
                yield _seconds(day) + hours * 3600 + minutes * 60 + seconds, row["count_all"]
            except ValueError:
                if self.is_stamp and 0 < len(digits.lstrip("0")) < _STAMP_DIGITS:
                    raise NexusError(
                        f"{self.name} holds values that are no time stamps.",
                        "If it is a rising number, say so with a count as its overlap, such as `overlap: 100`.",
                    ) from None

    def text(self, position: int) -> str:
        moment = _EPOCH + timedelta(seconds=position)
        return moment.isoformat() if self.is_stamp or len(self.fields) > 1 else moment.date().isoformat()

    def position(self, text: str) -> int:
        return _seconds(datetime.fromisoformat(text))

    def _digits(self, position: int) -> str:
        return "".join(filter(str.isdigit, (_EPOCH + timedelta(seconds=position)).isoformat()))


@dataclass(frozen=True)
class Counter:
    """A rising number."""

    name: str
    fields: tuple[Field, ...]
    overlap: int

    @property
    def highest(self) -> int:
        return number_limits(self.fields[0])[1]

    def at_least(self, position: int | None) -> Condition:
        if position is None or position <= 0:
            return ALWAYS
        field = self.fields[0]
        return compare(self.name, ">=", number_text(field, position) if field.is_number else self.text(position))

    def require_numbers(self, cells: Cells) -> None:
        """Text sorts as its numbers do only where all have the same digits."""
        field = self.fields[0]
        for value in () if field.is_number else cells[self.name].to_pylist():
            if not (len(value) == field.length and value.isdecimal()):
                raise NexusError(
                    f"{self.name} holds values that are not numbers of {field.length} digits.",
                    "Give `since` a date, a time stamp or a rising number.",
                )

    def text(self, position: int) -> str:
        return str(position).zfill(0 if self.fields[0].is_number else self.fields[0].length)

    def position(self, text: str) -> int:
        return int(text)


Gauge = Clock | Counter


def gauge_of(table: SapTable, since: str, overlap: str | None) -> Gauge:
    fields = tuple(table.readable(name) for name in since.split("+"))
    first, kinds = fields[0], [field.kind for field in fields]
    duration = _DEFAULT_OVERLAP if overlap is None else duration_of(overlap)
    may_be_stamp = len(fields) == 1 and (first.source_type, first.length, first.decimals) in _STAMP_FORMS
    if kinds in ([Kind.DATE], [Kind.DATE, Kind.TIME]) or (may_be_stamp and duration is not None):
        if duration is None:
            raise NexusError(f"The overlap of the date {since} has no unit.", f"Write {overlap}h or {overlap}d.")
        seconds = int(duration.total_seconds())
        return Clock(since, fields, ceil(seconds / DAY) * DAY if kinds == [Kind.DATE] else seconds)
    if len(fields) > 1 or not (first.is_number or first.source_type in ("NUMC", "CHAR")):
        raise NexusError(
            f"{since} is no date, time stamp or rising number.",
            "Name such a field, or a date and its time as CPUDT+CPUTM.",
        )
    if overlap is not None and not overlap.isdigit():
        raise NexusError(f"{since} is a number, so its overlap is no time.", "Give a count, such as `overlap: 100`.")
    return Counter(since, fields, int(overlap or _DEFAULT_COUNT))


def watermark_of(gauge: Clock, pages: Iterable[Cells], limit: int) -> int | None:
    """The highest value that two rows reach, so that no single wrong one can carry it away."""
    top: list[int] = []
    for cells in pages:
        seen = (position for position, rows in gauge.positions(cells) if position <= limit for _ in range(min(rows, 2)))
        top = sorted([*top, *seen])[-2:]
    return top[0] if len(top) == 2 else None


def _seconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(seconds=1)
