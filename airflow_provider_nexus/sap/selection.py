"""A package's entry for a table, held against the dictionary: which fields, which key, which rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from airflow_provider_nexus.sap.conditions import Condition
from airflow_provider_nexus.sap.dictionary import UNBOUNDED_TYPES, SapTable
from airflow_provider_nexus.sap.read_functions import CLASSIC_WIDTH
from airflow_provider_nexus.tables.errors import NexusError, collecting, located_at, raise_all
from airflow_provider_nexus.tables.layout import Field, Kind, Layout
from airflow_provider_nexus.workspace.package import TableRequest

_ROOM_BESIDE_KEY = 128


@dataclass(frozen=True)
class Selection:
    request: TableRequest
    table: SapTable
    key: tuple[str, ...]
    condition: Condition
    helpers: tuple[str, ...] = ()
    """Fields that are read to find rows by, also where they do not land."""

    @property
    def name(self) -> str:
        return self.request.table

    @property
    def stated_key(self) -> tuple[str, ...]:
        """The key as the package or the dictionary has it. `key` differs once that has proved not unique."""
        stated: Sequence[str] | None = self.request.wanted.key
        if not (stated := self.table.layout.key if stated is None else stated):
            return ()
        return tuple(name for name in self.table.layout.names if name in (*stated, self.table.client_field))

    @cached_property
    def layout(self) -> Layout:
        """All that is read."""
        names = {*self.landed_names, *self.helpers}
        return Layout(self.name, tuple(field for field in self.table.layout.fields if field.name in names), self.key)

    @cached_property
    def landed_names(self) -> list[str]:
        always = {*self.key, *self.stated_key, self.table.client_field}
        return [
            field.name
            for field in self.table.layout.fields
            if field.name in always or (self._is_allowed(field) and self.request.wanted.reads(field.name))
        ]

    def only(self, names: Iterable[str]) -> "Selection":
        """The key, and these fields."""
        wanted = self.request.wanted.model_copy(update={"fields": [], "optional_fields": []})
        return replace(self, request=self.request.model_copy(update={"wanted": wanted}), helpers=tuple(names))

    def with_key(self, key: tuple[str, ...]) -> "Selection":
        return replace(self, key=key)

    def widened(self) -> "Selection":
        """With the table's other text and date fields in the key, as far as they fit."""
        key = {*self.stated_key, self.table.client_field}
        fields = [field for field in self.table.layout.fields if self._is_allowed(field)]
        for field in sorted(fields, key=lambda field: field.length):
            if field.kind in (Kind.TEXT, Kind.DATE, Kind.TIME) and is_comparable(field):
                wider = {*key, field.name}
                width = sum(other.length + 1 for other in fields if other.name in wider)
                widest_other = max((other.length for other in fields if other.name not in wider), default=0)
                if width + max(widest_other, _ROOM_BESIDE_KEY) <= CLASSIC_WIDTH:
                    key = wider
        return self.with_key(tuple(name for name in self.table.layout.names if name in key))

    def _is_allowed(self, field: Field) -> bool:
        return field.name not in self.request.wanted.exclude and not self.table.is_password_hash(field)


def is_comparable(field: Field) -> bool:
    return field.kind is not Kind.FLOAT and field.source_type not in (*UNBOUNDED_TYPES, "SSTR", "LCHR", "LRAW", "UTCL")


def select(request: TableRequest, table: SapTable) -> Selection:
    """Of all rows."""
    selection = Selection(request, table, (), ())
    errors: list[NexusError] = []
    for key, _, name in request.wanted.named_fields():
        if name in table.layout.names or key in ("fields", "key") or name not in request.wanted.optional_fields:
            with collecting(errors), located_at(request.place(key, name)):
                _require_usable(selection, key, name)
    raise_all(errors)
    return selection.with_key(selection.stated_key)


def _require_usable(selection: Selection, key: str, name: str) -> None:
    table = selection.table
    field = table.readable(name) if key in ("fields", "optional_fields", "key") else table.named(name)
    if key == "exclude" and name in (*selection.stated_key, table.client_field):
        raise NexusError(f"{name} is part of the key of {selection.name}, which is always read.", "Remove it here.")
    if key == "key" and not is_comparable(field):
        raise NexusError(f"{name}, a {field.source_type}, cannot be part of a key.", "Remove it here.")
    if key == "as_text" and field.kind not in (Kind.DATE, Kind.TIME):
        raise NexusError(f"`as_text` is for dates and times, and {name} is neither.", "Remove it here.")
