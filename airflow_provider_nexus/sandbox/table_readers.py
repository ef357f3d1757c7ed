"""RFC_READ_TABLE and its relatives."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from airflow_provider_nexus.sandbox.behaviour import Behaviour, Profile
from airflow_provider_nexus.sandbox.conditions import Condition, sort_key
from airflow_provider_nexus.sandbox.database import Database
from airflow_provider_nexus.sandbox.dictionary import Column, Table
from airflow_provider_nexus.sandbox.failures import AbapException, ConversionFailure, Dump
from airflow_provider_nexus.sandbox.rendering import displayed, slot

UNCONVERTIBLE = "\ufdd0"
"""Stands for stored text that no code page holds, such as half of a surrogate pair."""

_IMPORTS = dict.fromkeys(("QUERY_TABLE", "DELIMITER", "NO_DATA", "ROWSKIPS", "ROWCOUNT"), "I")
_CLASSIC = {**_IMPORTS, "OPTIONS": "T", "FIELDS": "T", "DATA": "T"}
_PATCHED = {**_CLASSIC, "GET_SORTED": "I", "USE_ET_DATA_4_RETURN": "I", "ET_DATA": "E"}
_BUFFERS = {f"TBLOUT{width}": width for width in (128, 512, 2048, 8192, 30000)}
_WIDE = {**_IMPORTS, "OUT_TABLE": "E", "OPTIONS": "T", "FIELDS": "T", **dict.fromkeys(_BUFFERS, "T")}


@dataclass(frozen=True)
class Lines:
    """A table parameter with a single text column."""

    column: str
    width: int
    """0 for a string, which is not padded."""
    rows: list[str]


@dataclass(frozen=True)
class TableReader:
    parameters: dict[str, str]
    casts_whole_row: bool = True
    """Such a reader fails on a table with a STRING column, whether that is asked for or not."""
    aligns_floats: bool = False

    def read(
        self, database: Database, behaviour: Behaviour, client: str, asked: dict[str, Any], count: Callable[[int], None]
    ) -> dict[str, Any]:
        table = _table(database, behaviour, asked.get("QUERY_TABLE", ""))
        as_strings = bool(asked.get("USE_ET_DATA_4_RETURN", "").strip())
        delimiter = asked.get("DELIMITER", "").strip(" ")
        columns = _columns(table, [row["FIELDNAME"].strip() for row in asked.get("FIELDS", [])])
        if not as_strings:
            columns = [column for column in columns if column.type != "SSTR"]
        fields, width = _fields(columns, len(delimiter))
        buffers = _BUFFERS if "OUT_TABLE" in self.parameters else {"DATA": 512}
        reply: dict[str, Any] = {name: Lines("WA", size, []) for name, size in buffers.items()}
        reply |= {"FIELDS": fields, "OPTIONS": asked.get("OPTIONS", [])}
        if "ET_DATA" in self.parameters:
            reply["ET_DATA"] = Lines("LINE", 0, [])
        if asked.get("NO_DATA", "").strip():
            return reply

        buffer = "ET_DATA" if as_strings else next((name for name in buffers if buffers[name] >= width), None)
        if buffer is None:
            raise AbapException("DATA_BUFFER_EXCEEDED")
        if not as_strings:
            self._cast(table, columns, behaviour)
        separator = "'" + delimiter.replace("'", "''") + "'"
        cells = [
            displayed(column, behaviour.formats, separator) if as_strings else slot(column, unicode=behaviour.unicode)
            for column in columns
        ]
        line = f"concat_ws({separator}, {', '.join(cells)})"
        reply[buffer].rows.extend(self._select(database, behaviour, table, client, asked, line, count))
        if "OUT_TABLE" in self.parameters:
            reply["OUT_TABLE"] = buffer
        return reply

    def _cast(self, table: Table, columns: list[Column], behaviour: Behaviour) -> None:
        types = {column.type for column in (table.columns if self.casts_whole_row else columns)}
        if types & {"STRG", "RSTR"}:
            if "ET_DATA" in self.parameters:
                raise AbapException("TABLE_WITHOUT_DATA")
            raise Dump("ASSIGN_CASTING_ILLEGAL_CAST", "Error in the ASSIGN statement in program SAPLSDTX")
        if "FLTP" in types and behaviour.floats_dump and not self.aligns_floats:
            raise Dump("ASSIGN_BASE_WRONG_ALIGNMENT", "Error in the ASSIGN statement in program SAPLSDTX")

    def _select(
        self,
        database: Database,
        behaviour: Behaviour,
        table: Table,
        client: str,
        asked: dict[str, Any],
        line: str,
        count: Callable[[int], None],
    ) -> list[str]:
        skip, limit = int(asked.get("ROWSKIPS") or 0), int(asked.get("ROWCOUNT") or 0)
        by_key = bool(asked.get("GET_SORTED", "").strip())
        if skip and "GET_SORTED" in self.parameters:
            if not by_key:
                raise AbapException("OPTION_NOT_VALID", "ROWSKIPS requires GET_SORTED")
            if limit and skip % limit:
                raise AbapException("OPTION_NOT_VALID", "ROWSKIPS MOD ROWCOUNT <> 0")
        condition = Condition([row["TEXT"] for row in asked.get("OPTIONS", [])], table, behaviour.collation)
        own_rows = f"FROM {table.sql} WHERE "
        if table.client_column:
            own_rows += f"{table.client_column.sql} = '{client}' AND "
        if behaviour.scan_rows is not None:
            [(in_reach, matches)] = database.query(
                f"SELECT count(*), count(*) FILTER ({condition.sql}) {own_rows} ({condition.indexed})"
            )
            share = min(1, (skip + limit) / matches) if limit and matches else 1
            if in_reach * share > behaviour.scan_rows:
                raise Dump("TIME_OUT", "Time limit exceeded")

        key = [sort_key(column.sql, column, behaviour.collation) for column in table.columns if column.key]
        order = database.ordering("key" if by_key else behaviour.order, key)
        window = f"LIMIT {skip + limit}" if limit else ""
        fetched = database.query(
            f"SELECT {line} FROM (SELECT * {own_rows} ({condition.sql}) ORDER BY {order} {window})"
        )
        count(len(fetched))
        time.sleep(len(fetched) * behaviour.seconds_per_row)
        rows = [row for (row,) in fetched[skip:]]
        if behaviour.memory_rows is not None and len(rows) > behaviour.memory_rows:
            raise Dump("TSV_TNEW_PAGE_ALLOC_FAILED", "No more memory available to add rows to an internal table")
        if not rows and behaviour.empty_result_raises:
            raise AbapException("TABLE_WITHOUT_DATA", "ID:AD Type:E Number:718")
        if any(UNCONVERTIBLE in row for row in rows):
            raise ConversionFailure("RFC_CONVERSION_FAILURE", "Could not convert from 8400 codepage to 4103 codepage")
        return rows


def readers_of(profile: Profile) -> dict[str, TableReader]:
    wide = TableReader(_WIDE, casts_whole_row=False, aligns_floats=True)
    added = {
        Profile.PATCHED: {"RFC_READ_TABLE": TableReader(_PATCHED)},
        Profile.SAPDS: {"/SAPDS/RFC_READ_TABLE2": wide},
        Profile.BODS: {"/BODS/RFC_READ_TABLE2": wide},
        Profile.BBP: {"BBP_RFC_READ_TABLE": TableReader(_CLASSIC, aligns_floats=True)},
        Profile.CUSTOM: {"Z_RFC_READ_TABLE": TableReader(_CLASSIC)},
    }
    return {"RFC_READ_TABLE": TableReader(_CLASSIC), **added.get(profile, {})}


def _table(database: Database, behaviour: Behaviour, name: str) -> Table:
    if name.strip() in behaviour.denied:
        raise AbapException("NOT_AUTHORIZED")
    table = database.tables.get(name.strip())
    if table is None:
        raise AbapException("TABLE_NOT_AVAILABLE")
    if table.kind == "INTTAB":
        raise AbapException("TABLE_WITHOUT_DATA")
    return table


def _columns(table: Table, names: list[str]) -> list[Column]:
    by_name = {column.name: column for column in table.columns}
    if not set(names) <= by_name.keys():
        raise AbapException("FIELD_NOT_VALID")
    return [by_name[name] for name in names or by_name]


def _fields(columns: list[Column], gap: int) -> tuple[list[dict[str, str]], int]:
    fields, offset = [], 0
    for column in columns:
        place = {"OFFSET": f"{offset:06}", "LENGTH": f"{column.length:06}"}
        fields.append({"FIELDNAME": column.name, **place, "TYPE": column.abap_type, "FIELDTEXT": column.name})
        offset += column.length + gap
    return fields, offset - gap
