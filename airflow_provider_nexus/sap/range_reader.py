"""Reading all of one key range: every slice joined by key, and every overflowed number made whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow.compute as pc

from airflow_provider_nexus.sap.access import Access, Cells
from airflow_provider_nexus.sap.conditions import ALWAYS, Condition, all_of
from airflow_provider_nexus.sap.joining import identities, joined, with_column
from airflow_provider_nexus.sap.overflow import Bands, bands_of, fitting, overflowed
from airflow_provider_nexus.sap.ranges import KeyRange
from airflow_provider_nexus.sap.recovery import Recovery
from airflow_provider_nexus.sap.selection import Selection
from airflow_provider_nexus.sap.session import Session
from airflow_provider_nexus.tables.layout import Field


class KeyNotUnique(Exception):
    pass


class RangeGrew(Exception):
    """Rows were added between two calls, and the range no longer fits a page."""


class KeyOverflows(Exception):
    """Rows cannot be told apart while digits of their key are lost."""

    def __init__(self, field: Field) -> None:
        self.field = field


@dataclass(frozen=True)
class RangeReader:
    session: Session
    access: Access
    selection: Selection
    range: KeyRange
    limit: int

    def fetch(self, fields: Sequence[Field], also: Condition = ALWAYS, *, sort: bool = False) -> Cells:
        condition = all_of(self.range.condition, self.selection.condition, also)
        cells = self.access.fetch(self.session, fields, condition, self.limit, sort=sort)
        key = self.selection.key
        for field in fields:
            if field.is_number and (field.name in key or not key):
                cells = self._with_whole(field, cells)
        if key and len(pc.unique(identities(cells, key))) < len(cells):
            raise KeyNotUnique
        return cells

    def complete(self, first_slice: Cells) -> Cells:
        """A row that is missing from any call came or went meanwhile, and is left out."""
        cells = first_slice
        for fields in self.access.slices[1:]:
            cells = joined(cells, self._fetch_all(fields), self.selection.key)
        for field in self.selection.layout.fields:
            if field.is_number and pc.any(overflowed(cells[field.name])).as_py():
                cells = self._recovery(field).made_whole(cells)
        return cells

    def by_bands(self, field: Field) -> list[KeyRange]:
        """The range in parts, each of which knows the digits that this key field loses."""
        opened = self.range.within(field.name, self.range.interval(field.name))
        nulls = self.range.nulls(field.name) if self.selection.table.may_be_null(field.name) else None
        fits = fitting(field, self._width(field))
        parts = [part for part in (nulls, fits and opened.narrowed(fits)) if part]
        if nulls:
            parts[0] = replace(nulls, bands={**nulls.bands, field.name: (False, 0)})
        for bands in bands_of(field, self._width(field)):
            band = bands.next_with_rows(self._has_rows, bands.first)
            while band is not None:
                part = opened.narrowed(bands.condition(band, band))
                parts.append(replace(part, bands={**part.bands, field.name: (bands.negative, band)}))
                band = bands.next_with_rows(self._has_rows, band + 1)
        return parts

    def _width(self, field: Field) -> int:
        return (self.access.widths or {}).get(field.name, field.length)

    def _has_rows(self, also: Condition) -> bool:
        return self.access.has_rows(self.session, all_of(self.range.condition, self.selection.condition, also))

    def _fetch_all(self, fields: Sequence[Field], also: Condition = ALWAYS) -> Cells:
        cells = self.fetch(fields, also)
        if len(cells) >= self.limit:
            raise RangeGrew
        return cells

    def _with_whole(self, field: Field, cells: Cells) -> Cells:
        if not pc.any(overflowed(cells[field.name])).as_py():
            return cells
        if field.name not in self.range.bands:
            raise KeyOverflows(field)
        negative, band = self.range.bands[field.name]
        whole = Bands(field, self._width(field), negative).restored(cells[field.name], str(band))
        return with_column(cells, field.name, whole)

    def _recovery(self, field: Field) -> Recovery:
        key = [self.selection.layout.field(name) for name in self.selection.key]
        client = self.selection.table.client_field
        return Recovery(
            field,
            self._width(field),
            self.selection.table.may_be_null(field.name),
            self.selection.key,
            [part for part in key if part.name != client and self.range.interval(part.name).can_be_cut],
            partial(self._fetch_all, [*key, field]),
            self._has_rows,
        )
