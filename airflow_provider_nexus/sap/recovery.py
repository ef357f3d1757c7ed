"""Asking SAP for the digits that a page's overflowed numbers have lost.

A value is taken only from an answer that had to be in one band. Its kept digits come from that answer too,
so it is a value that the row really had, also if the row changes meanwhile.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.bounds import as_written, bound_near
from airflow_provider_nexus.sap.conditions import ALWAYS, Condition, all_of, any_of, compare, is_null
from airflow_provider_nexus.sap.joining import positions_in, with_column
from airflow_provider_nexus.sap.overflow import Bands, HasRows, bands_of, overflowed
from airflow_provider_nexus.tables.errors import TransientError
from airflow_provider_nexus.tables.layout import Field

_ROUNDS = 20
_MOST_VALUES = 500
_MOST_ROWS_BY_KEY = 100


@dataclass(frozen=True)
class Recovery:
    field: Field
    width: int
    may_be_null: bool
    key: Sequence[str]
    open_key: Sequence[Field]
    """The key fields that the range leaves open."""
    fetch: Callable[[Condition], Cells]
    """The key and the field, for all rows of the range that meet the condition."""
    has_rows: HasRows

    def made_whole(self, cells: Cells) -> Cells:
        """Without the rows that have been deleted meanwhile."""
        values = self._by_key(cells, cells[self.field.name].combine_chunks())
        for _ in range(_ROUNDS):
            values = self._by_band(cells, values)
            lost = overflowed(values)
            if not pc.any(lost).as_py():
                return with_column(cells, self.field.name, values)
            # A row that was in no band has been changed or deleted since.
            again = self.fetch(ALWAYS)
            values = pc.if_else(lost, self._for_rows(cells, again, again[self.field.name].combine_chunks()), values)
            cells, values = cells.filter(values.is_valid()), values.drop_null()
        raise TransientError(
            f"SAP cuts values of {self.field.name} short, and their lost digits could not be found.",
            f"Run the Task again; if this stays, add `exclude: [{self.field.name}]`.",
        )

    def _by_key(self, cells: Cells, values: pa.Array) -> pa.Array:
        """Where few rows overflow, each call halves the possible bands of all of them at once."""
        rows = cells.filter(overflowed(values)).select(list(self.key))
        if len(rows) > min(_MOST_ROWS_BY_KEY, _MOST_VALUES // (len(self.open_key) + 2)):
            return values
        keys = [{field: as_written(field, row[field.name]) for field in self.open_key} for row in rows.to_pylist()]
        if any(bound_near(field, value) != value for key in keys for field, value in key.items()):
            return values
        pins = [all_of(*(compare(field.name, "=", value) for field, value in key.items())) for key in keys]
        for bands in self._signs(values):
            first, last = np.full(len(rows), bands.first), np.full(len(rows), bands.last)
            while True:
                middle = (first + last) // 2
                terms = zip(pins, first.tolist(), middle.tolist(), strict=True)
                found = self.fetch(any_of(*(all_of(pin, bands.condition(low, high)) for pin, low, high in terms)))
                if (first == last).all():
                    break
                is_low = positions_in(found, rows, self.key).is_valid().to_numpy(zero_copy_only=False)
                first, last = np.where(is_low, first, np.minimum(middle + 1, last)), np.where(is_low, middle, last)
            digits = pa.array(first).cast(pa.string()).take(positions_in(rows, found, self.key))
            whole = bands.restored(found[self.field.name].combine_chunks(), digits)
            values = pc.coalesce(self._for_rows(cells, found, whole), values)
        return values

    def _by_band(self, cells: Cells, values: pa.Array) -> pa.Array:
        for bands in self._signs(values):
            band: int | None = bands.first
            while band is not None and band <= bands.last and bands in self._signs(values):
                found = self.fetch(bands.condition(band, band))
                whole = bands.restored(found[self.field.name].combine_chunks(), str(band))
                values = pc.coalesce(self._for_rows(cells, found, whole), values)
                # Where amounts are dense, the next band has rows too, and needs no probe.
                band = band + 1 if len(found) else bands.next_with_rows(self.has_rows, band + 1)
        if self.may_be_null and any(bands.smallest == 0 for bands in self._signs(values)):
            # Where even zero overflows, so does the initial value that stands for a NULL.
            nulls = positions_in(self.fetch(is_null(self.field.name)), cells, self.key).is_valid()
            values = pc.if_else(nulls, as_written(self.field, "0"), values)
        return values

    def _signs(self, values: pa.Array) -> list[Bands]:
        lost = values.filter(overflowed(values))
        return [bands for bands in bands_of(self.field, self.width, lost) if len(lost) and bands.first <= bands.last]

    def _for_rows(self, cells: Cells, answer: Cells, values: pa.Array) -> pa.Array:
        """The answer's values in the order of `cells`, with null for the rows that it lacks."""
        return values.take(positions_in(answer, cells, self.key))
