"""Reading all of one key range: every slice joined by key, and every overflowed number made whole."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from dataclasses import field as default_field

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.sap import conditions
from airflow_provider_nexus.sap.access import Access, Cells
from airflow_provider_nexus.sap.bounds import as_written, bound_near
from airflow_provider_nexus.sap.conditions import ALWAYS, Condition, all_of
from airflow_provider_nexus.sap.overflow import Bands, bands_of, fitting, overflowed
from airflow_provider_nexus.sap.ranges import KeyRange
from airflow_provider_nexus.sap.selection import Selection
from airflow_provider_nexus.sap.session import Session
from airflow_provider_nexus.tables.errors import TransientError
from airflow_provider_nexus.tables.layout import Field

_RECOVERY_ROUNDS = 20
_FEW_VALUES = 100
_NOT_IN_UTF8 = b"\xff"


class KeyNotUnique(Exception):
    pass


class RangeGrew(Exception):
    """Rows were added between two calls, and the range no longer fits a page."""


class KeyOverflows(Exception):
    """Rows cannot be told apart while digits of their key are lost."""

    def __init__(self, field: Field) -> None:
        self.field = field


def identities(cells: Cells, key: Sequence[str]) -> pa.Array:
    """One value for each row, equal only where the whole key is."""
    parts = [cells[name].combine_chunks().cast(pa.binary()) for name in key]
    return pc.binary_join_element_wise(*parts, _NOT_IN_UTF8)


@dataclass(frozen=True)
class RangeReader:
    session: Session
    access: Access
    selection: Selection
    range: KeyRange
    limit: int
    _bands_by_cell: dict[str, list[int]] = default_field(default_factory=dict)
    """Amounts in several currencies are often equal. A column that starts like another probably has its bands."""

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
            if len(cells):
                cells = self._joined(cells, self._fetch_all(fields))
        for field in self.selection.layout.fields:
            if field.is_number and len(cells):
                cells = self._recovered(field, cells)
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

            def visit(band: int, bands: Bands = bands) -> bool:
                if found := self._has_rows(bands.condition(band, band)):
                    part = opened.narrowed(bands.condition(band, band))
                    parts.append(replace(part, bands={**part.bands, field.name: (bands.negative, band)}))
                return found

            bands.search(self._has_rows, visit, lambda: False)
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
        return _with_column(cells, field, Bands(field, self._width(field), negative).restored(cells[field.name], band))

    def _positions(self, cells: Cells, others: Cells) -> pa.Array:
        """For each row, where `others` has it, or null."""
        return pc.index_in(identities(cells, self.selection.key), identities(others, self.selection.key))

    def _joined(self, cells: Cells, others: Cells) -> Cells:
        positions = self._positions(cells, others)
        if positions.null_count:
            cells, positions = cells.filter(positions.is_valid()), positions.drop_null()
        added = others.drop_columns(list(self.selection.key)).take(positions)
        return pa.table([*cells.columns, *added.columns], names=[*cells.column_names, *added.column_names])

    def _recovered(self, field: Field, cells: Cells) -> Cells:
        if not pc.any(overflowed(cells[field.name])).as_py():
            return cells
        fields = [*map(self.selection.layout.field, self.selection.key), field]
        for _ in range(_RECOVERY_ROUNDS):
            cells = self._with_bands_read(fields, cells)
            lost = overflowed(cells[field.name])
            if not pc.any(lost).as_py():
                return cells
            # A row that was in no band has been changed or deleted since, or holds NULL.
            again = self._fetch_all(fields, self._near(cells.filter(lost)))
            latest = again[field.name].take(self._positions(cells, again))
            values = pc.if_else(lost, latest, cells[field.name])
            cells = _with_column(cells, field, values).filter(values.is_valid())
        raise TransientError(
            f"SAP cuts values of {field.name} short, and their lost digits could not be found.",
            f"Run the Task again; if this stays, add `exclude: [{field.name}]`.",
        )

    def _with_bands_read(self, fields: list[Field], cells: Cells) -> Cells:
        field = fields[-1]
        values = cells[field.name].combine_chunks()
        near = self._near(cells.filter(overflowed(values)))
        cut_short = values.filter(overflowed(values))
        for bands in bands_of(field, self._width(field), cut_short):
            occupied = self._bands_by_cell.setdefault(f"{bands.negative} {cut_short[0].as_py()}", [])

            def visit(band: int, bands: Bands = bands, occupied: list[int] = occupied) -> bool:
                nonlocal values
                found = self._fetch_all(fields, all_of(near, bands.condition(band, band)))
                # The kept digits come from this answer too, so the value is one that the row really had.
                whole = bands.restored(found[field.name].combine_chunks(), band)
                values = pc.coalesce(whole.take(self._positions(cells, found)), values)
                if len(found) and band not in occupied:
                    occupied.append(band)
                return len(found) > 0

            def done(bands: Bands = bands) -> bool:
                lost = values.filter(overflowed(values))
                return not len(lost) or bands not in bands_of(field, bands.width, lost)

            bands.search(lambda band: self._has_rows(all_of(near, band)), visit, done, likely=list(occupied))
        cells = _with_column(cells, field, values)
        return self._with_nulls_read(fields, cells) if Bands(field, self._width(field), False).smallest == 0 else cells

    def _with_nulls_read(self, fields: list[Field], cells: Cells) -> Cells:
        """Where even zero overflows, so does the initial value that stands for a NULL."""
        field = fields[-1]
        if not self.selection.table.may_be_null(field.name) or not pc.any(overflowed(cells[field.name])).as_py():
            return cells
        nulls = self._fetch_all(fields, conditions.is_null(field.name))
        is_null = self._positions(cells, nulls).is_valid()
        return _with_column(cells, field, pc.if_else(is_null, as_written(field, "0"), cells[field.name]))

    def _near(self, rows: Cells) -> Condition:
        """Holds SAP's search to these rows' key values where they are few, so that it need not scan the range."""
        parts: list[Condition] = []
        for field in map(self.selection.layout.field, self.selection.key):
            cells = pc.unique(rows[field.name])
            fixed = field.name == self.selection.table.client_field or not self.range.interval(field.name).can_be_cut
            if fixed or len(cells) > _FEW_VALUES or self.selection.table.may_be_null(field.name):
                continue
            values = [as_written(field, cell) for cell in cells.to_pylist()]
            if values and all(bound_near(field, value) == value for value in values) and len(parts) < 3:
                parts.append(conditions.one_of(field.name, values))
        return all_of(*parts)


def _with_column(cells: Cells, field: Field, column: pa.Array) -> Cells:
    return cells.set_column(cells.schema.get_field_index(field.name), field.name, column)
