"""The stand-in's data dictionary."""

import re
from dataclasses import dataclass
from typing import Literal

PACKED = ("DEC", "CURR", "QUAN")
INTEGERS = ("INT1", "INT2", "INT4", "INT8")
STRINGS = ("STRG", "RSTR", "SSTR")

_FIXED_LENGTHS = {"CLNT": 3, "CUKY": 5, "UNIT": 3, "LANG": 1, "DATS": 8, "TIMS": 6, "ACCP": 6, "FLTP": 16}
_FIXED_LENGTHS |= {"INT1": 3, "INT2": 5, "INT4": 10, "INT8": 19, "STRG": 0, "RSTR": 0, "UTCL": 27}
_ABAP_TYPES = {"NUMC": "N", "ACCP": "N", "DATS": "D", "TIMS": "T", "FLTP": "F", "RAW": "X", "UTCL": "p"}
_ABAP_TYPES |= {"INT1": "b", "INT2": "s", "INT4": "I", "INT8": "8", "STRG": "g", "SSTR": "g", "RSTR": "y"}
_ABAP_TYPES |= dict.fromkeys(PACKED, "P")
_ALPHA_ELEMENTS = ("LIFNR", "ELIFN", "KUNNR", "BELNR_D", "AUGBL", "STBLG", "EBELN", "HKONT", "SAKNR", "KOSTL")
_CONVERSIONS = {**dict.fromkeys((*_ALPHA_ELEMENTS, "VBELN_VA"), "ALPHA"), "MATNR": "MATN1"}
_NOTATION = re.compile(r"(\*?)([^:]+):(INT\d|[A-Z]+)(\d*)(?:\.(\d+))?(~?)(?::(\S+))?")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    length: int
    decimals: int = 0
    key: bool = False
    data_element: str = ""
    mixed_case: bool = True

    @property
    def abap_type(self) -> str:
        return _ABAP_TYPES.get(self.type, "C")

    @property
    def conversion(self) -> str:
        return _CONVERSIONS.get(self.data_element, "")

    @property
    def sql(self) -> str:
        return '"' + self.name.replace('"', '""') + '"'

    @property
    def sql_type(self) -> str:
        """Bytes are kept as hex, and dates as text since SAP stores any characters in them."""
        if self.type in PACKED:
            return f"DECIMAL({self.length},{self.decimals})"
        return "BIGINT" if self.type in INTEGERS else "DOUBLE" if self.type == "FLTP" else "VARCHAR"

    @property
    def initial(self) -> str:
        if self.sql_type != "VARCHAR":
            return "0"
        return "0" * self.length * {"N": 1, "D": 1, "T": 1, "X": 2}.get(self.abap_type, 0)


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    kind: Literal["TRANSP", "CLUSTER", "POOL", "VIEW", "INTTAB"] = "TRANSP"

    @property
    def sql(self) -> str:
        return '"' + self.name.replace('"', '""') + '"'

    @property
    def client_column(self) -> Column | None:
        return self.columns[0] if self.columns[0].type == "CLNT" and self.name != "T000" else None

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)


def columns(notation: str) -> tuple[Column, ...]:
    """Read `*MANDT:CLNT *LIFNR:CHAR10:LIFNR NAME1:CHAR35~ DMBTR:CURR13.2`.

    A star marks a key, a tilde allows lower case, and a third part names the data element.
    """
    found = []
    for word in notation.split():
        match = _NOTATION.fullmatch(word)
        if match is None:
            raise ValueError(f"not a column: {word}")
        key, name, type_, length, decimals, mixed_case, element = match.groups("")
        size = int(length) if length else _FIXED_LENGTHS[type_]
        found.append(Column(name, type_, size, int(decimals or 0), bool(key), element, bool(mixed_case)))
    return tuple(found)
