"""Dates and years that move with the day of a run, and lengths of time."""

import re
from contextlib import suppress
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

DATE_FORMS = "a date as 2024-12-31, or a moving one such as today-90d or start_of_last_month"

_MOVING_DATE = re.compile(
    r"(?:(today|yesterday)|(start|end)_of_(?:(last|this|next)_)?(week|month|quarter|year))"
    r"(?: ?([+-]) ?([0-9]{1,4}) ?([dwmy]))?",
    re.IGNORECASE,
)
_YEAR = re.compile(r"([12][0-9]{3})|current(?: ?([+-]) ?([0-9]{1,2}))?", re.IGNORECASE)
_DURATION = re.compile(r"([0-9]{1,6}) ?(s|m|min|h|d|w)", re.IGNORECASE)
_STEPS = {
    "d": relativedelta(days=1),
    "w": relativedelta(weeks=1),
    "m": relativedelta(months=1),
    "q": relativedelta(months=3),
    "y": relativedelta(years=1),
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}


def day_of(text: str, today: date) -> date:
    """Raises ValueError for a text that is no date."""
    moving = _MOVING_DATE.fullmatch(text.strip().lower())
    if moving is None:
        return date.fromisoformat(text.strip())
    named, edge, which, unit, sign, count, step = moving.groups()
    shift = _STEPS[step] * int(sign + count) if step else relativedelta()
    if named:
        return today - timedelta(named == "yesterday") + shift
    periods = {"last": -1, "next": 1}.get(which, 0) + (edge == "end")
    # An end is counted from the next start, so that end_of_month-1m is a month's end too.
    return _start_of(unit, today) + _STEPS[unit[0]] * periods + shift - timedelta(edge == "end")


def year_of(text: str, current: int) -> int:
    """Raises ValueError for a text that is no year."""
    found = _YEAR.fullmatch(text.strip())
    if found is None:
        raise ValueError(text)
    fixed, sign, count = found.groups()
    return int(fixed) if fixed else current + (int(sign + count) if sign else 0)


def is_moving(text: str) -> bool:
    return text.strip()[:1].isalpha()


def duration_of(text: str) -> timedelta | None:
    if found := _DURATION.fullmatch(text.strip()):
        with suppress(OverflowError):
            return timedelta(seconds=int(found[1]) * _SECONDS[found[2][0].lower()])
    return timedelta() if text.strip() == "0" else None


def _start_of(unit: str, day: date) -> date:
    if unit == "week":
        return day - timedelta(day.weekday())
    months = {"month": 1, "quarter": 3, "year": 12}[unit]
    return day.replace(month=day.month - (day.month - 1) % months, day=1)
