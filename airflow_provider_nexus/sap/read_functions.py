"""Which table readers a system has. Each is asked about once, and only when a table could use it."""

from dataclasses import dataclass

from airflow_provider_nexus.sap.session import Session
from airflow_provider_nexus.sap.transport import AbapException, Call, SapFault
from airflow_provider_nexus.tables.errors import NexusError

CLASSIC = "RFC_READ_TABLE"
WIDE = ("/SAPDS/RFC_READ_TABLE2", "/BODS/RFC_READ_TABLE2")
BBP = "BBP_RFC_READ_TABLE"

_CLASSIC_PARAMETERS = frozenset({"QUERY_TABLE", "DELIMITER", "NO_DATA", "ROWCOUNT", "OPTIONS", "FIELDS", "DATA"})
CLASSIC_WIDTH = 512


@dataclass(frozen=True)
class ReadFunction:
    name: str
    parameters: frozenset[str]

    @property
    def sorts(self) -> bool:
        return "GET_SORTED" in self.parameters

    @property
    def returns_strings(self) -> bool:
        return {"USE_ET_DATA_4_RETURN", "ET_DATA"} <= self.parameters

    @property
    def buffers(self) -> list[str]:
        return sorted(name for name in self.parameters if name.startswith("TBLOUT") and name[6:].isdigit()) or ["DATA"]

    @property
    def row_width(self) -> int:
        return max(CLASSIC_WIDTH if name == "DATA" else int(name[6:]) for name in self.buffers)


class ReadFunctions:
    def __init__(self, own_copy: str | None) -> None:
        self._own_copy = own_copy
        self._found: dict[str, ReadFunction | None] = {}
        self._may_probe = True

    def main(self, session: Session) -> ReadFunction:
        name = self._own_copy or CLASSIC
        found = self._probe(session, name)
        if self._own_copy and self._may_probe and not (found and _CLASSIC_PARAMETERS - {"DATA"} <= found.parameters):
            raise NexusError(
                f"SAP has no function {name} with the parameters of {CLASSIC}.",
                "Correct `read_function`, or remove it.",
                place=session.connection.place,
            )
        return found or ReadFunction(name, _CLASSIC_PARAMETERS)

    def first_of(self, session: Session, *names: str) -> ReadFunction | None:
        """A site that names its own copy wants no other function used."""
        return None if self._own_copy else next(filter(None, (self._probe(session, name) for name in names)), None)

    def forget(self, function: ReadFunction) -> None:
        self._found[function.name] = None

    def _probe(self, session: Session, name: str) -> ReadFunction | None:
        if name not in self._found and self._may_probe:
            self._found[name] = None
            try:
                reply = session.call(Call("RFC_GET_FUNCTION_INTERFACE", {"FUNCNAME": name}, tables=["PARAMS"]))
                parameters = {row["PARAMETER"] for row in reply.get("PARAMS", []) if row["PARAMCLASS"] != "X"}
                self._found[name] = ReadFunction(name, frozenset(parameters)) if parameters else None
            except SapFault as fault:
                self._may_probe = isinstance(fault, AbapException)
        return self._found.get(name)
