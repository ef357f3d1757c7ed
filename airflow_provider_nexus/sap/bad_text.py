"""Finding the row whose text has no Unicode form. One such value fails every call that includes it."""

from collections.abc import Collection

from airflow_provider_nexus.sap.paging import Cutter, Stretch
from airflow_provider_nexus.sap.range_reader import RangeReader
from airflow_provider_nexus.sap.transport import Unconvertible
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind


def closer_to_bad_text(reader: RangeReader, cutter: Cutter, private: Collection[str]) -> list[Stretch]:
    """The range in halves; or, once it holds one row, an error that names that row."""
    layout = reader.selection.layout
    key = [field for field in layout.fields if field.name in layout.key]
    if not key:
        raise _error("A row", "a field")
    try:
        keys = reader.fetch(key)
    except Unconvertible:
        raise _error("A row", "its key") from None
    if not len(keys):
        return [Stretch(reader.range)]
    if halves := cutter.halves(reader.range, keys):
        return halves
    shown = (f"{field.name} {'(masked)' if field.name in private else keys[field.name][0].as_py()}" for field in key)
    texts = (field for field in layout.fields if field.kind is Kind.TEXT and field not in key)
    culprit = next((field.name for field in texts if _fails(reader, [*key, field])), "a field")
    raise _error(f"The row with {', '.join(shown)}", culprit)


def _fails(reader: RangeReader, fields: list[Field]) -> bool:
    try:
        reader.fetch(fields)
    except Unconvertible:
        return True
    return False


def _error(row: str, field: str) -> NexusError:
    return NexusError(
        f"{row} holds text in {field} that has no Unicode form, such as half a character.",
        "Correct it in SAP, leave the row out with `where`, or `exclude` the field.",
    )
