"""A sorted list of wanted keys, handed out as conditions of one call each."""

import hashlib
from collections.abc import Sequence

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


class KeyFeed:
    def __init__(self, scratch: Scratch, table: SapTable, keys: Rows) -> None:
        self._table = table
        self._keys = scratch.sorted(keys.map(lambda page: self._plain(page.drop_null())), _ordered(scratch, keys))
        self._fields = [table.layout.field(name) for name in self._keys.names]
        self._most = MOST_LITERALS
        self._asked = self._found = 0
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
        rows_per_key = self._found / self._asked if self._asked else 4
        fit = round(page_rows * _PAGE_SHARE / max(rows_per_key, 0.01))
        share = max(MOST_LITERALS, self._keys.count // (4 * slots)) if slots > 1 else fit
        start = self.position
        keys = self._keys.slice(start, start + max(1, min(fit, share, self._most)))
        condition, taken = asking_for(self._fields, keys, self._table.may_be_null)
        self.position += taken
        self._most = min(_MOST_KEYS, max(MOST_LITERALS, 4 * taken))
        return condition, (start, self.position)

    def learn(self, keys: int, rows: int) -> None:
        self._asked, self._found = self._asked // 2 + keys, self._found // 2 + rows

    def wanted(self, cells: Cells, span: tuple[int, int]) -> Cells:
        """Without the rows that only a range has brought along."""
        found = identities(self._plain(cells.select(self.names)), self.names)
        return cells.filter(pc.is_in(found, identities(self._keys.slice(*span), self.names)))

    def _plain(self, cells: Cells) -> Cells:
        return pa.table({name: plain(self._table.layout.field(name), cells[name]) for name in cells.column_names})


def _ordered(scratch: Scratch, keys: Rows) -> Sequence[str]:
    """The field with the most values goes last, where lists and ranges cover it."""
    if len(keys.names) == 1:
        return keys.names
    counts = ", ".join(f"approx_count_distinct({identifier(name)}) AS {identifier(name)}" for name in keys.names)
    [values] = scratch.query(f"SELECT {counts} FROM one", one=keys).slice(0, 1).to_pylist()
    return sorted(keys.names, key=values.__getitem__)
