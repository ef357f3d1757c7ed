"""The RFC transport, through whichever package provides `import pyrfc`."""

from contextlib import suppress
from importlib import import_module
from typing import Any

import pyarrow as pa

from airflow_provider_nexus.sap.connection import SapConnection
from airflow_provider_nexus.sap.transport import (
    AbapException,
    Call,
    ConnectionLost,
    LogonRefused,
    Unconvertible,
    runtime_fault,
)
from airflow_provider_nexus.tables.errors import NexusError


class RfcTransport:
    def __init__(self, connection: SapConnection, client: str) -> None:
        try:
            self._pyrfc = import_module("pyrfc")
        except ImportError as error:
            raise NexusError(
                f"The rfc transport needs the pyrfc module and SAP's NW RFC SDK ({error}).",
                "Install both on every worker, or set `transport` to http and give a `url`.",
                place=connection.place,
            ) from None
        self._connection = connection
        self._client = client
        self._handle: Any = None

    def log_on(self) -> None:
        try:
            # PyRFC's own stripping would also take tabs and line ends that belong to the data.
            self._handle = self._pyrfc.Connection(
                config={"rstrip": False}, **self._connection.rfc_parameters(self._client)
            )
        except self._pyrfc.RFCError as error:
            raise self._translated(error, "The logon") from None

    def call(self, call: Call) -> dict[str, Any]:
        try:
            reply = self._handle.call(call.function, options={"timeout": self._connection.timeout}, **call.parameters)
            return {name: _lines(value) if name in call.lines else _stripped(value) for name, value in reply.items()}
        except self._pyrfc.RFCError as error:
            raise self._translated(error, call.function) from None
        except UnicodeError:
            raise Unconvertible(call.function, "RFC_CONVERSION_FAILURE") from None

    def cancel(self) -> None:
        if self._handle is not None:
            with suppress(self._pyrfc.RFCError):
                self._handle.cancel()

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            with suppress(self._pyrfc.RFCError):
                handle.close()

    def _translated(self, error: Exception, function: str) -> NexusError:
        key = getattr(error, "key", "") or ""
        text = " ".join(str(getattr(error, "message", None) or error).split())
        if isinstance(error, self._pyrfc.LogonError):
            return LogonRefused(text)
        if isinstance(error, self._pyrfc.ABAPApplicationError):
            return AbapException(function, key, text)
        if isinstance(error, self._pyrfc.CommunicationError) and key not in ("RFC_CANCELED", "RFC_TIMEOUT"):
            return ConnectionLost(text)
        return runtime_fault(function, key, text)


def _lines(rows: list[dict[str, str]]) -> pa.Array:
    column = next(iter(rows[0])) if rows else ""
    return pa.array([row[column] for row in rows], pa.string())


def _stripped(value: Any) -> Any:
    if isinstance(value, list):
        return [_stripped(row) for row in value]
    if isinstance(value, dict):
        return {name: _stripped(cell) for name, cell in value.items()}
    return value.rstrip(" ") if isinstance(value, str) else value
