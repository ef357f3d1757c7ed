"""The true value of a number that SAP sent cut short with `*`.

A slot has no room for point and sign, so the first two or three digits may be lost. Numbers that share
those digits form a band. Asking SAP for one band's rows proves their lost digits.
"""

from collections.abc import Callable, Iterator, Sequence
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

    def condition(self, first: int, last: int) -> Condition:
        unit = 10**self.kept_digits
        ends = (max(first * unit, self.smallest), min((last + 1) * unit - 1, self.largest))
        low, high = sorted(-end if self.negative else end for end in ends)
        return between(self.field.name, number_text(self.field, low), number_text(self.field, high))

    def search(
        self, has_rows: HasRows, visit: Callable[[int], bool], done: Callable[[], bool], likely: Sequence[int] = ()
    ) -> None:
        """Visit each band that has rows, the `likely` ones first, until `done`. `visit` says whether it had.

        After a band with rows the next is tried at once; after an empty one, one-row probes find the next.
        """
        unit = 10**self.kept_digits
        band, last = self.smallest // unit, self.largest // unit
        for guess in likely:
            if band <= guess <= last and not done():
                visit(guess)
        while self.smallest <= self.largest and band <= last and not done():
            if not visit(band):
                if band == last or not has_rows(self.condition(band + 1, last)):
                    return
                band = self._first_with_rows(has_rows, band + 1, last) - 1
            band += 1

    def restored(self, cells: pa.Array, band: int) -> pa.Array:
        """The cells of this band, written in full."""
        tails = pc.replace_substring(pc.ascii_trim(cells, "*-"), ".", "")
        digits = pc.ascii_lpad(pc.binary_replace_slice(tails, 0, 0, str(band)), self.field.decimals + 1, "0")
        if self.field.decimals:
            digits = pc.binary_replace_slice(digits, -self.field.decimals, -self.field.decimals, ".")
        return pc.if_else(overflowed(cells), pc.binary_join_element_wise(digits, "-" * self.negative, ""), cells)

    def _first_with_rows(self, has_rows: HasRows, first: int, last: int) -> int:
        while first < last:
            middle = (first + last) // 2
            first, last = (first, middle) if has_rows(self.condition(first, middle)) else (middle + 1, last)
        return first


def bands_of(field: Field, width: int, cells: pa.Array | None = None) -> Iterator[Bands]:
    """The signs that these overflowed cells have; both where there are no cells, or no room for a sign."""
    for negative in (False, True):
        if cells is None or width == 1 or pc.any(pc.equal(pc.ends_with(cells, "-"), negative)).as_py():
            yield Bands(field, width, negative)


def fitting(field: Field, width: int) -> Condition | None:
    """The values that do not overflow, if any."""
    above, below = (min(bands.smallest - 1, bands.largest) for bands in bands_of(field, width))
    return between(field.name, number_text(field, -below), number_text(field, above)) if above >= 0 else None
