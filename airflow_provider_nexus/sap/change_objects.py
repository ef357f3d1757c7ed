"""The objects that change documents name, as keys of the tables that they stand for."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_nexus.sap.dictionary import SapTable
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field
from airflow_provider_nexus.workspace.variants import ChangeDocuments

HEADERS, OBJECT_CLASS, OBJECT_ID, CHANGED_AT = "CDHDR", "OBJECTCLAS", "OBJECTID", "UDATE+UTIME"

_CLIENT = "MANDT"
OBJECT_IDS = {
    "KRED": ["LIFNR"],
    "DEBI": ["KUNNR"],
    "EINKBELEG": ["EBELN"],
    "VERKBELEG": ["VBELN"],
    "MATERIAL": ["MATNR"],
    "BELEG": [_CLIENT, "BUKRS", "BELNR", "GJAHR"],
    "INCOMINGINVOICE": ["BELNR", "GJAHR"],
    "SACH": ["KTOPL", "SAKNR"],
}


def object_id_fields(table: SapTable, documents: ChangeDocuments) -> list[Field]:
    """For a class that is not known, the table's key without its client."""
    key = [name for name in table.layout.key if name != table.client_field]
    names = documents.object_id or OBJECT_IDS.get(documents.object_class, key)
    names = [table.client_field or name if name == _CLIENT else name for name in names]
    if not names or not set(names) <= set(table.layout.key):
        raise NexusError(
            f"The objects of class {documents.object_class} are named by {', '.join(names)}, "
            f"which are not all in the key of {table.layout.table}.",
            f"Write `change_documents: {{class: {documents.object_class}, object_id: [...]}}` with its key fields.",
        )
    return [table.layout.field(name) for name in names]


def object_keys(object_ids: pa.ChunkedArray, fields: Sequence[Field]) -> dict[str, pa.ChunkedArray]:
    """An id is its fields at their full width, one after the other."""
    keys, start = {}, 0
    for field in fields:
        keys[field.name] = pc.ascii_rtrim(pc.utf8_slice_codeunits(object_ids, start, start + field.length), " ")
        start += field.length
    return keys
