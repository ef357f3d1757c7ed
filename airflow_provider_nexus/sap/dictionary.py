"""What SAP says of itself and of its tables."""

from dataclasses import dataclass
from typing import Any

from airflow_provider_nexus.sap.session import Session
from airflow_provider_nexus.sap.transport import AbapException, Call
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.layout import Field, Kind, Layout

UNBOUNDED_TYPES = ("STRG", "RSTR")

_KINDS = {
    **dict.fromkeys(("DATS", "DATN"), Kind.DATE),
    **dict.fromkeys(("TIMS", "TIMN"), Kind.TIME),
    **dict.fromkeys(("DEC", "CURR", "QUAN"), Kind.DECIMAL),
    **dict.fromkeys(("INT1", "INT2", "INT4", "INT8", "PREC"), Kind.INTEGER),
    **dict.fromkeys(("FLTP", "D16D", "D16R", "D16S", "D16N", "D34D", "D34R", "D34S", "D34N"), Kind.FLOAT),
    **dict.fromkeys(("RAW", "LRAW", "RSTR"), Kind.BINARY),
}
_NOT_COLUMNS = ("NODE", "STRU", "TTYP", "REF", "")
_STRUCTURES = ("INTTAB", "APPEND", "TTYP", "DTEL")


@dataclass(frozen=True)
class SapTable:
    layout: Layout
    category: str
    """TRANSP, CLUSTER, POOL, VIEW and so on."""

    @property
    def client_field(self) -> str | None:
        # T000 lists the clients, and is the same in each.
        first = self.layout.fields[0]
        return first.name if first.source_type == "CLNT" and self.layout.table != "T000" else None

    @property
    def has_strings(self) -> bool:
        return any(field.source_type in UNBOUNDED_TYPES for field in self.layout.fields)

    def may_be_null(self, name: str) -> bool:
        """A database NULL arrives as the initial value, but no comparison finds it."""
        if self.category in ("CLUSTER", "POOL"):
            return False
        return self.category != "TRANSP" or name not in self.layout.key


def system_id(session: Session) -> str:
    return str(session.call(Call("RFC_SYSTEM_INFO"))["RFCSI_EXPORT"]["RFCSYSID"])


def describe(session: Session, table: str) -> SapTable:
    try:
        reply = session.call(Call("DDIF_FIELDINFO_GET", {"TABNAME": table, "ALL_TYPES": "X"}, tables=["DFIES_TAB"]))
    except AbapException as error:
        if error.key != "NOT_FOUND":
            raise
        raise NexusError(
            f"SAP has no table or view {table}.", "Check the name in transaction SE11, or remove it."
        ) from None
    rows = [row for row in reply.get("DFIES_TAB", []) if row.get("DATATYPE", "") not in _NOT_COLUMNS]
    category = reply.get("DDOBJTYPE", "")
    if not rows or category in _STRUCTURES:
        raise NexusError(f"{table} is a structure or type, and holds no rows.", "Name a table or a view.")
    key = tuple(row["FIELDNAME"] for row in rows if row.get("KEYFLAG"))
    return SapTable(Layout(table, tuple(map(_field, rows)), key), category)


def _field(row: dict[str, Any]) -> Field:
    kind = _KINDS.get(row["DATATYPE"], Kind.TEXT)
    return Field(
        name=row["FIELDNAME"],
        kind=kind,
        length=0 if row["DATATYPE"] in UNBOUNDED_TYPES else int(row["LENG"]),
        decimals=int(row.get("DECIMALS") or 0) if kind is Kind.DECIMAL else 0,
        source_type=row["DATATYPE"],
        data_element=row.get("ROLLNAME", ""),
        conversion=row.get("CONVEXIT", ""),
        mixed_case=bool(row.get("LOWERCASE")),
    )
