"""A sorted list of wanted keys, handed out as conditions of one call each."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from operator import add

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.pipeline.extracting.scratch import Rows, Scratch
from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.conditions import Condition
from airflow_provider_nexus.sap.dictionary import SapTable
from airflow_provider_nexus.sap.joining import identities
from airflow_provider_nexus.sap.key_lists import MOST_LITERALS, asking_for, plain
from airflow_provider_nexus.tables.sql import identifier

_PAGE_SHARE = 0.6
"""Calls aim well below a page, since a full one has to be read again in parts."""
_MOST_KEYS = 10_000
_MOST_SURPLUS = 2
"""Rows that a range may bring along, for each that is wanted."""
_LONG_LIST, _TRIAL_SPREAD, _LEAST_FILLED = 20 * MOST_LITERALS, 16, 0.05


@dataclass
class _Yield:
    keys: float = 0
    gaps: float = 0
    fetched: float = 0
    kept: float = 0


class KeyFeed:
    def __init__(self, scratch: Scratch, table: SapTable, keys: Rows) -> None:
        self._table = table
        self._keys = scratch.sorted(keys.map(lambda page: plain(table, page.drop_null())), _ordered(scratch, keys))
        self._fields = [table.layout.field(name) for name in self._keys.names]
        self._most = MOST_LITERALS
        self._seen = _Yield()
        self._under_way: dict[tuple[int, int], _Yield] = {}
        self.position = 0

    @property
    def names(self) -> list[str]:
        return self._keys.names

    @property
    def has_more(self) -> bool:
        return self.position < self._keys.count

    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.names).encode())
        for page in self._keys.pages():
            joined = pa.ListArray.from_arrays([0, len(page)], identities(page, self.names))
            digest.update(pc.binary_join(joined, b"\xfe")[0].as_buffer())
            digest.update(b"\xfe")
        return digest.hexdigest()

    def next(self, page_rows: int, slots: int) -> tuple[Condition, tuple[int, int]]:
        """The condition for the next keys, and their span."""
        fit = round(page_rows * _PAGE_SHARE / max(self._seen.fetched / self._seen.keys if self._seen.keys else 4, 0.01))
        share = max(MOST_LITERALS, self._keys.count // (4 * slots)) if slots > 1 else fit
        start = self.position
        keys = self._keys.slice(start, start + max(1, min(fit, share, self._most)))
        asked = asking_for(self._fields, keys, self._table.may_be_null, self._spread)
        self.position += asked.keys
        self._most = min(_MOST_KEYS, max(MOST_LITERALS, 4 * asked.keys))
        self._under_way[start, self.position] = _Yield(asked.keys, asked.gaps)
        return asked.condition, (start, self.position)

    def count(self, span: tuple[int, int], fetched: int, kept: int, *, is_done: bool) -> None:
        """Learn how many rows a key has, and whether the numbers between the keys have rows at all."""
        if tally := self._under_way.get(span):
            tally.fetched, tally.kept = tally.fetched + fetched, tally.kept + kept
            if is_done:
                halved = (earlier / 2 for earlier in astuple(self._seen))
                self._seen = _Yield(*map(add, halved, astuple(self._under_way.pop(span))))

    @property
    def _spread(self) -> float:
        seen = self._seen
        if seen.gaps < 1:
            # Only a long list is worth a trial of wide ranges.
            return _TRIAL_SPREAD if self._keys.count > _LONG_LIST and self.position == 0 else 1 + _MOST_SURPLUS
        filled = (seen.fetched - seen.kept) / max(seen.kept / seen.keys, 1) / seen.gaps
        return 1 + _MOST_SURPLUS / min(1, max(filled, _LEAST_FILLED))

    def wanted(self, cells: Cells, span: tuple[int, int]) -> Cells:
        """Without the rows that only a range has brought along."""
        found = identities(plain(self._table, cells.select(self.names)), self.names)
        return cells.filter(pc.is_in(found, identities(self._keys.slice(*span), self.names)))


def _ordered(scratch: Scratch, keys: Rows) -> Sequence[str]:
    """The field with the most values goes last, where lists and ranges cover it."""
    if len(keys.names) == 1:
        return keys.names
    counts = ", ".join(f"approx_count_distinct({identifier(name)}) AS {identifier(name)}" for name in keys.names)
    [values] = scratch.query(f"SELECT {counts} FROM one", one=keys).slice(0, 1).to_pylist()
    return sorted(keys.names, key=values.__getitem__)
