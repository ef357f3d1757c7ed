"""A Task's `schedule`, as it is written."""

from datetime import datetime
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from airflow_provider_nexus.tables.errors import did_you_mean
from airflow_provider_nexus.workspace.values import Model, OneOrMore, refusal

NOW, LAST_DAY = "now", "last"
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
TIME_FORM = "a time as 2027-02-01 06:00"


def time_of(text: str) -> datetime:
    """Raises ValueError for a text that is no time."""
    day, _, clock = text.strip().replace("T", " ").partition(" ")
    time = datetime.fromisoformat(f"{day} {'0' * (clock.find(':') == 1)}{clock}".strip())
    if not 1970 <= time.year <= 2999:
        raise ValueError(text)
    return time.replace(microsecond=0)


def _start(text: str) -> str:
    try:
        return NOW if text.strip().lower() == NOW else time_of(text).isoformat()
    except ValueError:
        raise refusal(f'"{text}" is not a start.', f"Give {TIME_FORM}, or {NOW}.") from None


def _zone(text: str) -> str:
    try:
        return ZoneInfo(text).key
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(text, available_timezones())
        raise refusal(f'There is no time zone "{text}".', f"{hint}Give one such as Europe/Berlin or UTC.") from None


def _count(highest: int, unit: str, lowest: int = 1) -> BeforeValidator:
    def check(value: Any) -> int:
        if not (str(value).isascii() and str(value).isdigit() and lowest <= int(str(value)[:9]) <= highest):
            raise refusal(f'"{value}" is out of range.', f"Give {lowest} to {highest} {unit}.")
        return int(value)

    return BeforeValidator(check)


def _weekday(text: str) -> str:
    for name in WEEKDAYS:
        if len(text) >= 3 and name.startswith(text.lower()):
            return name
    raise refusal(f'"{text}" is not a weekday.', f"Give a list of: {', '.join(name[:3] for name in WEEKDAYS)}.")


def _day_of_month(text: str) -> str:
    if text.lower() != LAST_DAY and text.lstrip("0") not in map(str, range(1, 29)):
        raise refusal(f'"{text}" is not a day that every month has.', f"Give 1 to 28, or {LAST_DAY}.")
    return text.lower().lstrip("0")


class Monthly(Model):
    every: Annotated[int, _count(12, "months")] = 1
    days: OneOrMore[Annotated[str, AfterValidator(_day_of_month)]] = Field(
        min_length=1, description="days of the month, such as `[15, last]`"
    )


class Schedule(Model):
    start: Annotated[str, AfterValidator(_start)] = NOW
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    hourly: Annotated[int, _count(23, "hours")] | None = None
    daily: Annotated[int, _count(6, "days")] | None = None
    weekly: OneOrMore[Annotated[str, AfterValidator(_weekday)]] | None = Field(default=None, min_length=1)
    monthly: Monthly | None = None
    realtime: Annotated[int, _count(59, "minutes", lowest=0)] | None = None

    @model_validator(mode="after")
    def _has_one_interval(self) -> Self:
        if len(given := self._intervals) > 1:
            raise refusal(f"A schedule has one interval, not {' and '.join(given)}.", "Keep one.", at=given[1])
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def follows_calendar(self) -> bool:
        return bool(self._intervals) and self.realtime is None

    @property
    def summary(self) -> str:
        if self.realtime is not None:
            return f"Real time, {f'{self.realtime} min' if self.realtime else 'at once'} after each run"
        if self.hourly:
            return _every(self.hourly, "hour").capitalize()
        start = None if self.start == NOW else self.local(time_of(self.start))
        if self.daily:
            when = _every(self.daily, "day").capitalize()
        elif self.weekly:
            when = "On " + ", ".join(name[:3].capitalize() for name in WEEKDAYS if name in self.weekly)
        elif self.monthly:
            when = f"{_every(self.monthly.every, 'month').capitalize()} on day {', '.join(self.monthly.days)}"
        else:
            when = f"Once, on {start:%Y-%m-%d}" if start else "Once"
        return f"{when} at {start:%H:%M} {self.timezone}" if start else when

    def local(self, time: datetime) -> datetime:
        """What the zone's clocks show. A time without an offset is taken as that already."""
        return time.astimezone(self.zone).replace(tzinfo=None) if time.tzinfo else time

    @property
    def _intervals(self) -> list[str]:
        return [key for key in ("hourly", "daily", "weekly", "monthly", "realtime") if getattr(self, key) is not None]


def _every(count: int, unit: str) -> str:
    return f"every {unit}" if count == 1 else f"every {count} {unit}s"
