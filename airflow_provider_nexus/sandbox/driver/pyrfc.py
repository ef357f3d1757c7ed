"""PyRFC's client interface, connected to the sandbox. For tests only: it cannot talk to SAP."""

import json
import socket
from contextlib import suppress
from typing import Any


class RFCError(Exception):
    pass


class RFCLibError(RFCError):
    def __init__(self, message: str = "", code: int = 0, key: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.key = key


class ABAPApplicationError(RFCLibError):
    pass


class ABAPRuntimeError(RFCLibError):
    pass


class LogonError(RFCLibError):
    pass


class CommunicationError(RFCLibError):
    pass


class ExternalRuntimeError(RFCLibError):
    pass


class Connection:
    def __init__(self, config: dict[str, Any] | None = None, **params: str) -> None:
        self._rstrip = (config or {}).get("rstrip", True)
        self._cancelled = False
        self.params = params
        # The sandbox is its own message server: `msserv` is its port.
        port = int(params["msserv"]) if "mshost" in params else 3300 + int(params["sysnr"])
        try:
            if params.get("mshost", params.get("ashost")) not in ("127.0.0.1", "localhost"):
                raise OSError("the sandbox's driver connects to loopback only")
            self._socket = socket.create_connection(("127.0.0.1", port))
        except OSError as error:
            raise CommunicationError(f"partner not reached: {error}", 1, "RFC_COMMUNICATION_FAILURE") from None
        self._replies = self._socket.makefile("rb")
        self.alive = True
        self._exchange(params)

    def call(self, func_name: str, options: dict[str, Any] | None = None, **params: Any) -> dict[str, Any]:
        if not self.alive:
            raise RFCError(f"Remote function module '{func_name}' invocation rejected: the connection is closed")
        self._socket.settimeout((options or {}).get("timeout"))
        return self._exchange({"function": func_name, "parameters": params})

    def cancel(self) -> None:
        self._cancelled = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.alive = False
        self._replies.close()
        self._socket.close()

    def _exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            self._socket.sendall(json.dumps(request).encode() + b"\n")
            reply = json.loads(self._replies.readline())
            values: dict[str, Any] = reply.get("values", {})
            for name, *shape in reply.get("tables", []):
                values[name] = self._rows(*shape)
        except (OSError, ValueError) as error:
            self.close()
            key = "RFC_CANCELED" if self._cancelled or isinstance(error, TimeoutError) else "RFC_COMMUNICATION_FAILURE"
            raise CommunicationError("connection to partner broken", 1, key) from None
        if "error" in reply:
            if reply["error"] in ("ABAPRuntimeError", "LogonError"):
                self.close()
            raise globals()[reply["error"]](reply["message"], 5, reply["key"])
        return values

    def _rows(self, column: str, width: int, count: int, size: int) -> list[dict[str, str]]:
        content = self._replies.read(size)
        if len(content) < size:
            raise OSError("the reply was cut short")
        rows = content.decode().split("\uffff") if count else []
        if width and self._rstrip:
            return [{column: row.rstrip(" \t\n\r\x0b\x0c")} for row in rows]
        return [{column: row.ljust(width)} for row in rows]
