"""A package's entry for a table, held against the dictionary: which fields, which key, which rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from airflow_provider_nexus.sap.conditions import Condition, all_of
from airflow_provider_nexus.sap.dictionary import UNBOUNDED_TYPES, SapTable
from airflow_provider_nexus.sap.filters import condition_of
from airflow_provider_nexus.sap.read_functions import CLASSIC_WIDTH
from airflow_provider_nexus.tables.errors import NexusError, collecting, did_you_mean, located_at, raise_all
from airflow_provider_nexus.tables.layout import Field, Kind, Layout
from airflow_provider_nexus.workspace.package import TableRequest

_HASH_ELEMENTS = ("XUCODE", "PWD_SHA1", "PWD_HASH_STRING")
_HASH_FIELDS = ("BCODE", "PASSCODE", "PWDSALTEDHASH", "OCOD1", "OCOD2", "OCOD3", "OCOD4", "OCOD5")
_HASH_TABLES = ("USR02", "USH02", "USRPWDHISTORY", "USH02_ARC_TMP", "VUSER001", "VUSR02_PWD")
_ROOM_BESIDE_KEY = 128


@dataclass(frozen=True)
class Selection:
    request: TableRequest
    table: SapTable
    key: tuple[str, ...]
    condition: Condition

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

    @property
    def layout(self) -> Layout:
        wanted = self.request.wanted
        always = {*self.key, *self.stated_key, self.table.client_field}
        fields = tuple(
            field
            for field in self.table.layout.fields
            if field.name in always
            or (self._is_allowed(field) and (wanted.fields is None or field.name in wanted.fields))
        )
        return Layout(self.name, fields, self.key)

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
        return field.name not in self.request.wanted.exclude and not _is_password_hash(self.name, field)


def is_comparable(field: Field) -> bool:
    return field.kind is not Kind.FLOAT and field.source_type not in (*UNBOUNDED_TYPES, "SSTR", "LCHR", "LRAW", "UTCL")


def select(request: TableRequest, table: SapTable) -> Selection:
    selection = Selection(request, table, (), ())
    errors: list[NexusError] = []
    parts = []
    for key, _, name in request.wanted.named_fields():
        with collecting(errors), located_at(request.place(key, name)):
            field = _named_field(selection, key, name)
            if key == "where":
                parts.append(condition_of(field, request.wanted.where[name], may_be_null=table.may_be_null(name)))
    raise_all(errors)
    return Selection(request, table, selection.stated_key, all_of(*parts))


def _named_field(selection: Selection, key: str, name: str) -> Field:
    layout = selection.table.layout
    if name not in layout.names:
        raise NexusError(
            f"{layout.table} has no field {name}.",
            f"{did_you_mean(name, layout.names)}Check the name in transaction SE11, or remove it.",
        )
    field = layout.field(name)
    if key in ("fields", "key", "where") and _is_password_hash(layout.table, field):
        raise NexusError(f"{layout.table}-{name} holds password hashes, which are never read.", "Remove it.")
    if key == "exclude" and name in (*selection.stated_key, selection.table.client_field):
        raise NexusError(f"{name} is part of the key of {layout.table}, which is always read.", "Remove it here.")
    if key == "where" and name == selection.table.client_field:
        raise NexusError(f"{name} is the client, which the logon chooses.", "Use `clients` on the Task's system.")
    if key == "key" and not is_comparable(field):
        raise NexusError(f"{name}, a {field.source_type}, cannot be part of a key.", "Remove it here.")
    if key == "as_text" and field.kind not in (Kind.DATE, Kind.TIME):
        raise NexusError(f"`as_text` is for dates and times, and {name} is neither.", "Remove it here.")
    return field


def _is_password_hash(table: str, field: Field) -> bool:
    return field.data_element in _HASH_ELEMENTS or (table in _HASH_TABLES and field.name in _HASH_FIELDS)
