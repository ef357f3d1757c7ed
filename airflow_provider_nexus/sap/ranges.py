"""Key ranges: parts of a table that a condition can name, and that never overlap."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from airflow_provider_nexus.sap.conditions import Condition, all_of, compare, is_null


@dataclass(frozen=True)
class Interval:
    low: str | None = None
    high: str | None = None
    """Never included."""
    low_included: bool = True
    only: str | None = None
    null: bool = False

    @property
    def can_be_cut(self) -> bool:
        return self.only is None and not self.null

    def conditions(self, name: str) -> Iterator[Condition]:
        if self.null:
            yield is_null(name)
        if self.only is not None:
            yield compare(name, "=", self.only)
        if self.low is not None:
            yield compare(name, ">=" if self.low_included else ">", self.low)
        if self.high is not None:
            yield compare(name, "<", self.high)


@dataclass(frozen=True)
class KeyRange:
    """Mostly equal leading key fields and an interval on the next, which an index or a cluster key serves."""

    client: str
    intervals: dict[str, Interval] = field(default_factory=dict)
    also: Condition = ()
    bands: dict[str, tuple[bool, int]] = field(default_factory=dict)
    """Sign and lost digits of the overflowing key fields that `also` holds to one band."""
    span: tuple[int, int] | None = None
    """Which of a list of wanted keys `also` asks for."""

    @property
    def condition(self) -> Condition:
        parts = [part for name, interval in self.intervals.items() for part in interval.conditions(name)]
        return all_of(*parts, self.also)

    def interval(self, name: str) -> Interval:
        return self.intervals.get(name, Interval())

    def within(self, name: str, interval: Interval) -> "KeyRange":
        return replace(self, intervals={**self.intervals, name: interval})

    def narrowed(self, condition: Condition) -> "KeyRange":
        return replace(self, also=all_of(self.also, condition))

    def below(self, name: str, value: str) -> "KeyRange | None":
        interval = self.interval(name)
        return None if value == interval.low else self.within(name, replace(interval, high=value))

    def at(self, name: str, value: str) -> "KeyRange":
        return self.within(name, Interval(only=value))

    def onward(self, name: str, value: str, *, included: bool = True) -> "KeyRange":
        return self.within(name, replace(self.interval(name), low=value, low_included=included))

    def nulls(self, name: str) -> "KeyRange | None":
        """The rows that a first cut on this field would leave in no part."""
        return None if name in self.intervals else self.within(name, Interval(null=True))
