"""Cutting a table into key ranges that each fit a page, whatever order SAP answers in.

A full page says nothing about the rest of its range, so it is used only as a sample. Its keys become
marks at which the range is cut. How many rows a mark stands for is learnt from the pieces as they are
read. Marks affect only the cost: any cut that the database orders between a range's ends is exact.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from dataclasses import field as default_field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.sap import conditions
from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.bounds import as_written, bound_near, rank, surely_precedes
from airflow_provider_nexus.sap.decoding import typed
from airflow_provider_nexus.sap.ranges import Interval, KeyRange
from airflow_provider_nexus.tables.layout import Field, Kind

MOST_MARKS = 512

_OUTLIER = 3

Mark = dict[str, str]
RangeHasRows = Callable[[KeyRange], bool]


@dataclass(eq=False)
class Density:
    """Rows for each mark, shared by the pieces of one sampled range. Recent pieces count most."""

    rows_per_mark: float | None = None
    sample_per_mark: float = math.inf
    part_of: "tuple[Density, int, int] | None" = None
    """The density that the sampled range was a piece of, its marks there, and its marks here."""
    _rows: float = 0
    _marks: float = 0

    def count(self, marks: int, rows: float) -> None:
        """Learn from a piece. The first also tells how large the sampled range is, and so on upwards."""
        density = self
        while marks:
            rows_per_mark = density._learn(marks, rows)
            if density.part_of is None:
                return
            (above, marks, own_marks), density.part_of = density.part_of, None
            rows = own_marks * max(rows_per_mark, density.sample_per_mark)
            density = above

    def _learn(self, marks: int, rows: float) -> float:
        # A sample that was not random leaves rows heaped between two marks, which says nothing of the others.
        is_alike = 1 / _OUTLIER < rows / marks / (self.rows_per_mark or math.inf) < _OUTLIER
        memory = 0.8 if is_alike else 0
        self._rows, self._marks = self._rows * memory + rows, self._marks * memory + marks
        self.rows_per_mark = max(self._rows / self._marks, 1e-3)
        return self.rows_per_mark


@dataclass(eq=False)
class Stretch:
    """A key range that is still to be read, with what is known about it."""

    range: KeyRange
    marks: list[Mark] = default_field(default_factory=list)
    density: Density = default_field(default_factory=Density)
    sampled_from: KeyRange | None = None
    """SAP itself found the marks to lie in this range. None for marks that are guesses."""
    filled: int = 0
    """The size of the page that this very range filled."""
    size_unknown: bool = False
    time_outs: int = 0
    """How often a range around this one has been halved, since reading it took too long."""

    @property
    def expected_rows(self) -> float:
        return len(self.marks) * (self.density.rows_per_mark or 0)

    def piece(self, key_range: KeyRange | None, marks: Sequence[Mark] = ()) -> list["Stretch"]:
        return [Stretch(key_range, list(marks), self.density, self.sampled_from)] if key_range else []


def sort_order(fields: Sequence[Field], cells: Cells) -> pa.Array:
    keys = {f.name: typed(f, cells[f.name].combine_chunks()) if f.is_number else cells[f.name] for f in fields}
    return pc.sort_indices(pa.table(keys), [(field.name, "ascending") for field in fields])


def marks_of(fields: Sequence[Field], cells: Cells) -> list[Mark]:
    if not fields:
        return []
    picks = np.linspace(0, len(cells) - 1, min(len(cells), MOST_MARKS)).astype(np.int64)
    rows = cells.select([field.name for field in fields]).take(sort_order(fields, cells).take(picks)).to_pylist()
    return [{field.name: as_written(field, row[field.name]) for field in fields} for row in rows]


@dataclass(frozen=True)
class Cutter:
    fields: Sequence[Field]
    may_be_null: Callable[[str], bool]
    has_rows: RangeHasRows

    def cut(self, stretch: Stretch, at: int) -> list[Stretch] | None:
        """Pieces that together are the stretch, the first with about `at` marks. None if no field can cut it."""
        for field in self.fields:
            can_be_cut = stretch.range.interval(field.name).can_be_cut and field.name in stretch.marks[0]
            if can_be_cut and (pieces := self._cut_on(field, stretch, at)):
                return pieces
        return self._cut_on_endings(stretch) if stretch.filled else None

    def null_piece(self, key_range: KeyRange, field: Field) -> list[Stretch]:
        nulls = key_range.nulls(field.name) if self.may_be_null(field.name) else None
        return [Stretch(nulls)] if nulls else []

    def lies_inside(self, field: Field, key_range: KeyRange, value: str, sampled_from: KeyRange | None) -> bool:
        interval = key_range.interval(field.name)
        if value in (interval.low, interval.high):
            return value == interval.low and interval.low_included
        seen = sampled_from.interval(field.name) if sampled_from else Interval()
        return (
            interval.low is None or interval.low == seen.low or self._precedes(field, key_range, interval.low, value)
        ) and (
            interval.high is None
            or interval.high == seen.high
            or self._precedes(field, key_range, value, interval.high)
        )

    def _precedes(self, field: Field, key_range: KeyRange, first: str, second: str) -> bool:
        # The database may sort otherwise than Python. A row between two values proves their order.
        return surely_precedes(field, first, second) or self.has_rows(
            key_range.within(field.name, Interval(low=first, high=second))
        )

    def _cut_on(self, field: Field, stretch: Stretch, at: int) -> list[Stretch] | None:
        name, key_range = field.name, stretch.range
        marks = sorted(stretch.marks, key=lambda mark: rank(field, mark[name]))
        ranks = [rank(field, mark[name]) for mark in marks]
        first = marks[0][name]
        # One value may hold more than a piece. It then gets a range of its own, for the next field to cut.
        is_heavy = ranks[at] == ranks[0] and bound_near(field, first) == first
        for value in [first] if is_heavy else (mark[name] for mark in (*marks[at:], *marks[at::-1])):
            bound = bound_near(field, value)
            if bound is not None and (is_heavy or rank(field, bound) > ranks[0]):
                break
        else:
            return None
        start, end = bisect_left(ranks, rank(field, bound)), bisect_right(ranks, rank(field, bound))
        if not self.lies_inside(field, key_range, bound, stretch.sampled_from if bound == value else None):
            # The marks up to here are of no use. A range that has filled a page must be cut, so another field must.
            return None if stretch.filled else stretch.piece(key_range, marks[max(end, at + 1) :])
        if is_heavy or bound == key_range.interval(name).low:
            pieces = [
                *stretch.piece(key_range.at(name, bound), marks[start:end]),
                *stretch.piece(key_range.below(name, bound)),
                *stretch.piece(key_range.onward(name, bound, included=False), marks[end:]),
            ]
        else:
            pieces = [
                *stretch.piece(key_range.below(name, bound), marks[:start]),
                *stretch.piece(key_range.onward(name, bound), marks[start:]),
            ]
        return [*pieces, *self.null_piece(key_range, field)]

    def _cut_on_endings(self, stretch: Stretch) -> list[Stretch] | None:
        """For texts that differ only beyond what a condition line holds. No index serves this."""
        for field in self.fields:
            values = [mark[field.name] for mark in stretch.marks]
            if field.kind is not Kind.TEXT or len(set(values)) == 1:
                continue
            for back in range(1, conditions.LINE_LENGTH - 6):
                seen = sorted({value[-back:][:1] if len(value) >= back else "" for value in values})
                usable = [letter for letter in seen if letter.strip() and letter.isprintable() and letter < "\ud800"]
                if len(seen) > 1 and usable:
                    patterns = [f"%{conditions.like_itself(letter)}{'_' * (back - 1)}" for letter in usable[:40]]
                    likes = [conditions.like(field.name, pattern) for pattern in patterns]
                    opened = stretch.range.within(field.name, stretch.range.interval(field.name))
                    parts = [*likes, conditions.negated(conditions.any_of(*likes))]
                    return [*(Stretch(opened.narrowed(part)) for part in parts), *self.null_piece(stretch.range, field)]
        return None

    def halves(self, key_range: KeyRange, sample: Cells) -> list[Stretch] | None:
        """Ranges of which none holds the whole sample."""
        whole = Stretch(key_range, marks_of(self.fields, sample), sampled_from=key_range)
        size = len(whole.marks)
        aside: list[Stretch] = []
        while size > 1 and (pieces := self.cut(replace(whole, filled=size), size // 2)):
            if len(pieces[0].marks) < size:
                return [Stretch(piece.range) for piece in (*pieces, *aside)]
            whole, aside = pieces[0], [*pieces[1:], *aside]
        return None
