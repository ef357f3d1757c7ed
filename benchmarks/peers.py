"""SAP to DuckDB as others do it, each as a program: `python -m benchmarks.peers PEER CONNECTION LAYOUT FILE`.

Both page with ROWSKIPS, so they are right only where SAP's order never changes.
"""

import json
import sys
from collections.abc import Iterator
from datetime import time
from decimal import Decimal
from importlib import import_module
from itertools import count, islice
from typing import Any

import duckdb
import pandas as pd
from raptor21_sap_rfc import SapClient, SapDestination, SapEntityType, SapFields, SapTable

PAGE_ROWS = 20_000

_PACKED = ("CURR", "QUAN", "DEC")
_SQL_TYPES = {"DATS": "DATE", "TIMS": "TIME", "INT4": "INTEGER"}


def raptor21(connection: dict[str, Any], table: str, columns: list[dict[str, Any]]) -> Iterator[pd.DataFrame]:
    def field(column: dict[str, Any]) -> Any:
        if column["type"] in _PACKED:
            return SapFields.dec(column["name"], column["length"], column["decimals"])
        size = () if column["type"] in _SQL_TYPES else (column["length"],)
        return getattr(SapFields, column["type"].lower())(column["name"], *size)

    fields = [field(column) for column in columns]

    def bind(target: list[Any], ordinal: int, row: Any) -> None:
        target[ordinal] = row.get(fields[ordinal])

    entity = SapEntityType(SapTable(table, fields), lambda: [None] * len(fields), bind)
    extra = connection["extra"]
    destination = SapDestination(
        extra["url"], connection["login"], connection["password"], client=extra["client"], page_size=PAGE_ROWS
    )
    rows = SapClient.connect(destination).query(entity).stream()
    while page := list(islice(rows, PAGE_ROWS)):
        yield pd.DataFrame(page, columns=[column["name"] for column in columns])


def split_and_pandas(connection: dict[str, Any], table: str, columns: list[dict[str, Any]]) -> Iterator[pd.DataFrame]:
    logon = {"ashost": connection["host"], "user": connection["login"], "passwd": connection["password"]}
    sap = import_module("pyrfc").Connection(**logon, **connection["extra"])
    for skip in count(0, PAGE_ROWS):
        rows = sap.call("RFC_READ_TABLE", QUERY_TABLE=table, DELIMITER="|", ROWSKIPS=skip, ROWCOUNT=PAGE_ROWS)["DATA"]
        if not rows:
            return
        frame = pd.DataFrame([row["WA"].split("|") for row in rows], columns=[column["name"] for column in columns])
        for column in columns:
            frame[column["name"]] = _converted(frame[column["name"]].str.strip(), column["type"])
        yield frame


def _converted(cells: "pd.Series[str]", type_: str) -> "pd.Series[Any]":
    if type_ == "DATS":
        return pd.to_datetime(cells, format="%Y%m%d", errors="coerce")
    if type_ == "TIMS":
        return cells.map(time.fromisoformat)
    if type_ in (*_PACKED, "INT4"):
        number = int if type_ == "INT4" else Decimal
        return cells.map(lambda text: -number(text[:-1]) if text.endswith("-") else number(text))
    return cells


def main(peer: str, connection: str, layout: str, file: str) -> None:
    table = json.loads(layout)
    definitions = ", ".join(
        f"{c['name']} DECIMAL({c['length']}, {c['decimals']})"
        if c["type"] in _PACKED
        else f"{c['name']} {_SQL_TYPES.get(c['type'], 'VARCHAR')}"
        for c in table["columns"]
    )
    with duckdb.connect(file) as warehouse:
        warehouse.execute(f"CREATE SCHEMA bench; BEGIN; CREATE TABLE bench.{table['name']} ({definitions})")
        read = {"raptor21": raptor21, "split_and_pandas": split_and_pandas}[peer]
        for frame in read(json.loads(connection), table["name"], table["columns"]):
            warehouse.register("page", frame)
            warehouse.execute(f"INSERT INTO bench.{table['name']} FROM page")
        warehouse.commit()


if __name__ == "__main__":
    main(*sys.argv[1:])
