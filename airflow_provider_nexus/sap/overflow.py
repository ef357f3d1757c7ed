"""The true value of a number that SAP sent cut short with `*`.

A slot has no room for point and sign, so the first two or three digits may be lost. Numbers that share
those digits form a band. Asking SAP for one band's rows proves their lost digits.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.sap.bounds import number_limits, number_text
from airflow_provider_nexus.sap.conditions import Condition, between
from airflow_provider_nexus.tables.layout import Field

HasRows = Callable[[Condition], bool]


def overflowed(cells: pa.Array) -> pa.Array:
    return pc.starts_with(cells, "*")


@dataclass(frozen=True)
class Bands:
    """The overflowing values of one sign. A band is named by the digits that it loses."""

    field: Field
    width: int
    negative: bool

    @property
    def kept_digits(self) -> int:
        characters = self.width - 1 - self.negative
        return max(0, characters - (0 < self.field.decimals < characters))

    @property
    def smallest(self) -> int:
        """The least magnitude that overflows, without the decimal point."""
        digits = self.width - bool(self.field.decimals) - self.negative + 1
        return int(10 ** (digits - 1) if digits > self.field.decimals + 1 else self.negative)

    @property
    def largest(self) -> int:
        return abs(number_limits(self.field)[0 if self.negative else 1])

    @property
    def first(self) -> int:
        return int(self.smallest // 10**self.kept_digits)

    @property
    def last(self) -> int:
        """Below `first` where no value of this sign overflows."""
        return int(self.largest // 10**self.kept_digits) if self.smallest <= self.largest else -1

    def condition(self, first: int, last: int) -> Condition:
        unit = 10**self.kept_digits
        ends = (max(first * unit, self.smallest), min((last + 1) * unit - 1, self.largest))
        low, high = sorted(-end if self.negative else end for end in ends)
        return between(self.field.name, number_text(self.field, low), number_text(self.field, high))

    def next_with_rows(self, has_rows: HasRows, first: int) -> int | None:
        """The lowest band from `first` on that has rows, found by one-row probes."""
        last = self.last
        if first > last or not has_rows(self.condition(first, last)):
            return None
        while first < last:
            middle = (first + last) // 2
            first, last = (first, middle) if has_rows(self.condition(first, middle)) else (middle + 1, last)
        return first

    def restored(self, cells: pa.Array, lost_digits: str | pa.Array) -> pa.Array:
        """The cells written in full."""
        tails = pc.replace_substring(pc.ascii_trim(cells, "*-"), ".", "")
        digits = pc.ascii_lpad(pc.binary_join_element_wise(lost_digits, tails, ""), self.field.decimals + 1, "0")
        if self.field.decimals:
            digits = pc.binary_replace_slice(digits, -self.field.decimals, -self.field.decimals, ".")
        return pc.if_else(overflowed(cells), pc.binary_join_element_wise(digits, "-" * self.negative, ""), cells)


def bands_of(field: Field, width: int, cells: pa.Array | None = None) -> Iterator[Bands]:
    """The signs that these overflowed cells have; both where there are no cells, or no room for a sign."""
    for negative in (False, True):
        if cells is None or width == 1 or pc.any(pc.equal(pc.ends_with(cells, "-"), negative)).as_py():
            yield Bands(field, width, negative)


def fitting(field: Field, width: int) -> Condition | None:
    """The values that do not overflow, if any."""
    above, below = (min(bands.smallest - 1, bands.largest) for bands in bands_of(field, width))
    return between(field.name, number_text(field, -below), number_text(field, above)) if above >= 0 else None
