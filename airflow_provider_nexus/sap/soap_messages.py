"""Calls and replies as the XML of SAP's SOAP endpoint."""

import re
from typing import Any
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from airflow_provider_nexus.sap.transport import AbapException, Call, SapFault, Unconvertible, runtime_fault

_ENVELOPE = (
    '<?xml version="1.0" encoding="utf-8"?>'
    '<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body>'
    '<r:{name} xmlns:r="urn:sap-com:document:sap:rfc:functions">{parameters}</r:{name}>'
    "</e:Body></e:Envelope>"
)
_LINE = re.compile(r"<item>\s*<\w+(?:>([^<]*)</\w+>|\s*/>)\s*</item>|<item\s*/>")
_REFERENCE = re.compile(r"&(?:#x([0-9A-Fa-f]+)|#([0-9]+)|(amp|lt|gt|quot|apos));")
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


class NotSoap(ValueError):
    pass


def request_of(call: Call) -> bytes:
    # SAP sends back only the tables that the request names.
    parameters = {**dict.fromkeys((*call.tables, *call.lines), ""), **call.parameters}
    return _ENVELOPE.format(name=call.function.replace("/", "_-"), parameters=_xml(parameters)).encode()


def reply_of(call: Call, body: bytes) -> dict[str, Any]:
    """The reply's values, or its fault raised."""
    try:
        text = body.decode()
    except UnicodeDecodeError:
        if b"Envelope" not in body[:500]:
            raise NotSoap from None
        raise Unconvertible(call.function, "RFC_CONVERSION_FAILURE") from None
    reply: dict[str, Any] = {}
    for name in call.lines:
        text, reply[name] = _cut_out_lines(text, name)
    content = _content(text)
    if _local(content) == "Fault":
        raise _fault(call.function, content)
    for element in content:
        if (name := _local(element)) not in call.lines:
            reply[name] = [_value(row) for row in element] if name in call.tables else _value(element)
        elif len(element):
            raise NotSoap
    return reply


def _cut_out_lines(text: str, table: str) -> tuple[str, list[str]]:
    """An XML parser would refuse the control characters that rows can hold, and change their line ends."""
    start, end = text.find(f"<{table}>"), text.rfind(f"</{table}>")
    if start < 0 or end < 0:
        return text, []
    lines = _LINE.findall(text, start, end)
    if len(lines) != text.count("<item", start, end):
        raise NotSoap
    rest = text[:start] + text[end + len(f"</{table}>") :]
    return rest, [_REFERENCE.sub(_character, line) if "&" in line else line for line in lines]


def _character(reference: re.Match[str]) -> str:
    hexadecimal, decimal, entity = reference.groups()
    return _ENTITIES[entity] if entity else chr(int(decimal) if decimal else int(hexadecimal, 16))


def _content(text: str) -> ElementTree.Element:
    # SOAP forbids a document type, and entities need one.
    if "<!DOCTYPE" in text:
        raise NotSoap
    try:
        return ElementTree.fromstring(text).findall("{*}Body/*")[0]
    except (ElementTree.ParseError, IndexError):
        raise NotSoap from None


def _fault(function: str, fault: ElementTree.Element) -> SapFault:
    reason = fault.findtext("{*}faultstring", "").strip()
    if name := fault.findtext(".//{*}Name", "").strip():
        return AbapException(function, name, fault.findtext(".//{*}Text", ""))
    if fault.find(".//{*}Error") is None and re.fullmatch("[A-Z0-9_]+", reason):
        return AbapException(function, reason)
    return runtime_fault(function, fault.findtext(".//{*}type", ""), fault.findtext(".//{*}message", reason))


def _local(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _value(element: ElementTree.Element) -> Any:
    if len(element):
        return {_local(cell): _value(cell) for cell in element}
    return (element.text or "").rstrip(" ")


def _xml(value: Any) -> str:
    if isinstance(value, dict):
        return "".join(f"<{name}>{_xml(inner)}</{name}>" for name, inner in value.items())
    if isinstance(value, list):
        return "".join(f"<item>{_xml(row)}</item>" for row in value)
    return escape(str(value))
