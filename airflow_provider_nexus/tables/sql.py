"""Names and texts in standard SQL."""

from collections.abc import Iterable
from pathlib import Path


def identifier(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def identifiers(names: Iterable[str]) -> str:
    return ", ".join(map(identifier, names))


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def same_in(one: str, other: str, names: Iterable[str]) -> str:
    """A key may hold a NULL: a date that is none, or a field that one system lacks."""
    return " AND ".join(f"{identifier(one, name)} IS NOT DISTINCT FROM {identifier(other, name)}" for name in names)
