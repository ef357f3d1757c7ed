"""How a table that is read from SAP will land: its name, its key, its ids and its masked fields."""

import hashlib
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.masking.catalogue import personal_fields
from airflow_provider_nexus.masking.keys import MaskingKeys
from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.decoding import decoded_layout
from airflow_provider_nexus.sap.joining import identities
from airflow_provider_nexus.sap.selection import Selection
from airflow_provider_nexus.tables.change import ID_COLUMN
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind, Layout
from airflow_provider_nexus.workspace.task import Task

_ID_BYTES = 16


@dataclass(frozen=True)
class Landing:
    layout: Layout
    masked: list[str]
    sap_key: tuple[str, ...]

    def with_ids(self, rows: pa.Table, cells: Cells, system: str, keys: MaskingKeys | None) -> pa.Table:
        """Ids come from the key as SAP stores it, so that no trim or masking mode changes them."""
        if self.layout.key != (ID_COLUMN,):
            return rows
        # Unkeyed, an id would confirm a guess at the personal value in its key.
        secret = keys.row_ids if keys and set(self.sap_key) & set(self.masked) else b""
        named = pc.binary_replace_slice(identities(cells, self.sap_key), 0, 0, system.encode() + b"\xff")
        blake = hashlib.blake2b
        ids = [
            blake(key, digest_size=_ID_BYTES, key=secret).hexdigest() for key in named.to_numpy(zero_copy_only=False)
        ]
        return rows.add_column(0, ID_COLUMN, pa.array(ids, pa.string()))


def landing_of(selection: Selection, task: Task) -> Landing:
    request, layout = selection.request, decoded_layout(selection)
    masked = [] if task.masking == "none" else personal_fields(layout, request.wanted)
    key = layout.key
    if not task.client_in_key and len(key) > 1:
        key = tuple(name for name in key if name != selection.table.client_field)
    fields = layout.fields
    if task.layout == "nexus_id":
        if not key:
            raise NexusError(
                f"{layout.table} has no key to make a {ID_COLUMN} of.",
                "Add `key: [...]` with fields that tell its rows apart.",
                place=request.place(),
            )
        fields = (Field(ID_COLUMN, Kind.TEXT, 2 * _ID_BYTES), *fields)
        return Landing(Layout(request.landed_name, fields, (ID_COLUMN,)), masked, key)
    for name in key:
        if name in masked and (task.masking == "anonymize" or layout.field(name).kind is not Kind.TEXT):
            raise NexusError(
                f"{name} is personal and part of the key of {layout.table}, so masking would make rows equal.",
                f"Set `layout: nexus_id` in the Task, or add `unmask: [{name}]` to the table.",
                place=request.place(),
            )
    return Landing(replace(layout, table=request.landed_name, key=key), masked, key)
