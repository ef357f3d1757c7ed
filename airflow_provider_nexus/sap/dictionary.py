"""What SAP says of itself and of its tables."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from airflow_provider_nexus.sap.session import Session
from airflow_provider_nexus.sap.transport import AbapException, Call
from airflow_provider_nexus.tables.errors import NexusError, did_you_mean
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
_HASH_ELEMENTS = ("XUCODE", "PWD_SHA1", "PWD_HASH_STRING")
_HASH_FIELDS = ("BCODE", "PASSCODE", "PWDSALTEDHASH", "OCOD1", "OCOD2", "OCOD3", "OCOD4", "OCOD5")
_HASH_TABLES = ("USR02", "USH02", "USRPWDHISTORY", "USH02_ARC_TMP", "VUSER001", "VUSR02_PWD")


class NoSuchTable(NexusError):
    def __init__(self, table: str, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.table = table


@dataclass(frozen=True)
class SapTable:
    layout: Layout
    category: str
    """TRANSP, CLUSTER, POOL, VIEW and so on."""
    texts: dict[str, str]

    @property
    def client_field(self) -> str | None:
        # T000 lists the clients, and is the same in each.
        first = self.layout.fields[0]
        return first.name if first.source_type == "CLNT" and self.layout.table != "T000" else None

    @property
    def has_strings(self) -> bool:
        return any(field.source_type in UNBOUNDED_TYPES for field in self.layout.fields)

    def named(self, name: str) -> Field:
        if name not in self.layout.names:
            raise NexusError(
                f"{self.layout.table} has no field {name}.",
                f"{did_you_mean(name, self.layout.names)}Check the name in transaction SE11, or remove it.",
            )
        return self.layout.field(name)

    def readable(self, name: str) -> Field:
        if self.is_password_hash(field := self.named(name)):
            raise NexusError(f"{self.layout.table}-{name} holds password hashes, which are never read.", "Remove it.")
        return field

    def is_password_hash(self, field: Field) -> bool:
        return field.data_element in _HASH_ELEMENTS or (
            self.layout.table in _HASH_TABLES and field.name in _HASH_FIELDS
        )

    def may_be_null(self, name: str) -> bool:
        """A database NULL arrives as the initial value, but no comparison finds it."""
        if self.category in ("CLUSTER", "POOL"):
            return False
        return self.category != "TRANSP" or name not in self.layout.key


@dataclass(frozen=True)
class SystemInfo:
    id: str
    utc_offset: timedelta
    """Without summer time. Where SAP does not say, that of the world's earliest clocks."""


def system_info(session: Session) -> SystemInfo:
    info = session.call(Call("RFC_SYSTEM_INFO"))["RFCSI_EXPORT"]
    zone = re.fullmatch(r"\s*(-?)\s*([0-9]+)(-?)\s*", str(info.get("RFCTZONE", "")))
    seconds = int(zone[2]) * (-1 if zone[1] or zone[3] else 1) if zone else -12 * 3600
    return SystemInfo(str(info["RFCSYSID"]), timedelta(seconds=seconds))


def describe(session: Session, table: str) -> SapTable:
    try:
        reply = session.call(Call("DDIF_FIELDINFO_GET", {"TABNAME": table, "ALL_TYPES": "X"}, tables=["DFIES_TAB"]))
    except AbapException as error:
        if error.key != "NOT_FOUND":
            raise
        raise NoSuchTable(
            table, f"SAP has no table or view {table}.", "Check the name in transaction SE11, or remove it."
        ) from None
    rows = [row for row in reply.get("DFIES_TAB", []) if row.get("DATATYPE", "") not in _NOT_COLUMNS]
    category = reply.get("DDOBJTYPE", "")
    if not rows or category in _STRUCTURES:
        raise NoSuchTable(table, f"{table} is a structure or type, and holds no rows.", "Name a table or a view.")
    key = tuple(row["FIELDNAME"] for row in rows if row.get("KEYFLAG"))
    texts = {row["FIELDNAME"]: row.get("FIELDTEXT", "") for row in rows}
    return SapTable(Layout(table, tuple(map(_field, rows)), key), category, texts)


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
