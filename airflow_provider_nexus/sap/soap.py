"""The HTTP(S) transport, through SAP's SOAP endpoint. It needs no SDK."""

import socket
import ssl
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx

from airflow_provider_nexus.sap.connection import SapConnection
from airflow_provider_nexus.sap.soap_lines import NotSoap
from airflow_provider_nexus.sap.soap_messages import reply_of, request_of
from airflow_provider_nexus.sap.transport import Call, ConnectionLost, LogonRefused, SapFault, SessionExpired, TimedOut
from airflow_provider_nexus.tables.errors import NexusError

MAX_REPLY_BYTES = 1_000_000_000

_SERVICE = "/sap/bc/soap/rfc"
_SESSION_COOKIES = ("SAP_SESSIONID", "MYSAPSSO2")
_CONNECT_SECONDS = 20


class SoapTransport:
    def __init__(self, connection: SapConnection, client: str) -> None:
        self._connection = connection
        self._url = connection.url.partition("?")[0].rstrip("/").removesuffix(_SERVICE) + _SERVICE
        self._credentials: tuple[str, str] | None = (connection.user, connection.password.get_secret_value())
        self._socket: socket.socket | None = None
        address = urlsplit(self._url)
        self._http = httpx.Client(
            # No proxy can reach this machine's own sandbox.
            trust_env=address.hostname not in ("127.0.0.1", "localhost", "::1"),
            params={"sap-client": client, "sap-language": connection.lang},
            headers={"Content-Type": "text/xml; charset=utf-8", "SOAPAction": '""'},
            timeout=httpx.Timeout(connection.timeout, connect=_CONNECT_SECONDS),
            verify=_trusted(connection.ca_file, connection.place) if address.scheme == "https" else _NO_TRUST,
        )

    def log_on(self) -> None:
        self.call(Call("RFC_PING"))
        # With a session, the password is sent no more: were it changed meanwhile, each call would count as a miss.
        next_request = self._http.build_request("POST", self._url)
        if any(name in next_request.headers.get("Cookie", "") for name in _SESSION_COOKIES):
            self._credentials = None

    def call(self, call: Call) -> dict[str, Any]:
        status, body = self._post(call)
        if status == 401:
            raise LogonRefused("HTTP 401") if self._credentials else SessionExpired("the session has expired")
        try:
            return reply_of(call, body)
        except NotSoap:
            raise self._unexpected(call, status, body) from None

    def cancel(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                # Closing would not wake the thread that waits on it.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self._http.close()

    def _post(self, call: Call) -> tuple[int, bytes]:
        chunks, size = [], 0
        try:
            with self._http.stream(
                "POST", self._url, content=request_of(call), auth=self._credentials, extensions={"trace": self._trace}
            ) as response:
                for chunk in response.iter_bytes():
                    chunks.append(chunk)
                    if (size := size + len(chunk)) > MAX_REPLY_BYTES:
                        raise NexusError(
                            f"A reply is larger than {MAX_REPLY_BYTES:,} bytes.",
                            "Lower the system's `page_rows` in nexus.yaml.",
                            place=self._connection.place,
                        )
        except httpx.ReadTimeout:
            raise TimedOut(call.function, "TIME_OUT", f"no answer in {self._connection.timeout:g} s") from None
        except httpx.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise NexusError(
                    f"The certificate of {self._connection.address} is not trusted: {error}.",
                    "Use the host name on the certificate, and name the issuer's PEM file in `ca_file`.",
                    place=self._connection.place,
                ) from None
            raise ConnectionLost(str(error) or type(error).__name__) from None
        return response.status_code, b"".join(chunks)

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = info["return_value"].get_extra_info("socket")

    def _unexpected(self, call: Call, status: int, body: bytes) -> NexusError:
        if status == 504 or (status == 500 and b"timed out" in body.lower()):
            return TimedOut(call.function, "TIME_OUT", f"HTTP {status}")
        if status == 500:
            return SapFault(call.function, "HTTP 500")
        if status in (429, 502, 503):
            return ConnectionLost(f"HTTP {status}")
        return NexusError(
            f"{self._url} answered HTTP {status}, and not as SAP's SOAP service does.",
            f"Check `url`, and ask the Basis team whether {_SERVICE} is active in transaction SICF.",
            place=self._connection.place,
        )


# Spares a plain HTTP connection the cost of loading every root certificate.
_NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@cache
def _trusted(ca_file: str, place: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        raise NexusError(
            f"Cannot load the certificates in {ca_file}: {error.strerror}.",
            "Set `ca_file` to a PEM file that every worker can read.",
            place=place,
        ) from None
