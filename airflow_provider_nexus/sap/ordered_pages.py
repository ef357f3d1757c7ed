"""Making use of a full page that came in key order, as it does when SAP sorts or reads along an index."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import field as default_field

import numpy as np
import pyarrow.compute as pc

from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.bounds import Ruler, as_written, bound_near, rank, ruler_along
from airflow_provider_nexus.sap.paging import MOST_MARKS, Cutter, Density, Stretch, sort_order
from airflow_provider_nexus.sap.ranges import KeyRange
from airflow_provider_nexus.tables.layout import Field

_MARKS_PER_RUN = 8
_SMALL_SHARE = 0.05


@dataclass
class OrderedSplit:
    """A range cut where its page ended."""

    covered: list[tuple[KeyRange, Cells]] = default_field(default_factory=list)
    """Ranges that the page holds whole, if it really was the start of a sorted result."""
    rest: list[Stretch] = default_field(default_factory=list)
    ahead: "Ahead | None" = None


@dataclass(frozen=True)
class Ahead:
    """The range just after the page, and the run of values that led up to it."""

    range: KeyRange
    field: Field
    ruler: Ruler | None
    rows: int

    def guessed(self, cutter: Cutter) -> list[Stretch]:
        """Marked as if the values went on as densely. That lets several slots read on, and wastes no page."""
        guesses = self._guesses([step / _MARKS_PER_RUN for step in range(1, MOST_MARKS + 1)])
        name = self.field.name
        if len(guesses) < _MARKS_PER_RUN or not cutter.lies_inside(self.field, self.range, guesses[-1], None):
            return [Stretch(self.range)]
        rows_per_mark = self.rows * max(1 / _MARKS_PER_RUN, 1 / self.ruler.span if self.ruler else 0)
        marks = [{name: value} for value in (self.range.interval(name).low or "", *guesses[:-1])]
        near = Stretch(self.range, [], Density(rows_per_mark)).piece(self.range.below(name, guesses[-1]), marks)
        return [*near, Stretch(self.range.onward(name, guesses[-1]), size_unknown=True)]

    def halved(self, cutter: Cutter) -> list[Stretch]:
        """Cut at the farthest of doubling distances that still has rows beyond it."""
        name = self.field.name
        for value in reversed(self._guesses([2.0**power for power in range(40)])):
            beyond = self.range.onward(name, value)
            if cutter.has_rows(beyond) and cutter.lies_inside(self.field, self.range, value, None):
                return [Stretch(part) for part in (self.range.below(name, value), beyond) if part]
        return [Stretch(self.range)]

    def _guesses(self, distances: list[float]) -> list[str]:
        values = dict.fromkeys(self.ruler.beyond(distance) for distance in distances) if self.ruler else {}
        high = self.range.interval(self.field.name).high
        return [v for v in values if v is not None and (high is None or rank(self.field, v) < rank(self.field, high))]


def split_in_order(cutter: Cutter, key: Sequence[Field], key_range: KeyRange, page: Cells) -> OrderedSplit | None:
    """None if the page is not in key order, or ends on a key that no condition can spell."""
    if not key or not np.array_equal(sort_order(key, page), np.arange(len(page))):
        return None
    split, size = OrderedSplit(), len(page)
    for field in key:
        name = field.name
        if key_range.interval(name).null:
            return None
        if key_range.interval(name).only is not None:
            continue
        last = as_written(field, page[name][-1].as_py())
        if bound_near(field, last) != last or not cutter.lies_inside(field, key_range, last, key_range):
            return None
        start = pc.index(page[name], page[name][-1]).as_py()
        split.rest += cutter.null_piece(key_range, field)
        if before := key_range.below(name, last):
            split.covered.append((before, page.slice(0, start)))
        elif start:
            return None
        if start and len(page) - start <= max(1, size * _SMALL_SHARE):
            run = page[name].take(np.linspace(0, len(page) - 1, 64).astype(np.int64)).to_pylist()
            ruler = ruler_along(field, [as_written(field, cell) for cell in run])
            split.ahead = Ahead(key_range.onward(name, last), field, ruler, start)
            return split
        # Many rows share the last value: reading them again would waste much, so go on by the next field.
        split.rest.append(Stretch(key_range.onward(name, last, included=False)))
        key_range, page = key_range.at(name, last), page.slice(start)
    split.rest.insert(0, Stretch(key_range))
    return split if len(page) < size else None
