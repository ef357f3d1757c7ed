"""A running sandbox, and the reader pointed at it."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import fsspec
import pyarrow as pa
import pytest

from airflow_provider_nexus.pipeline.logons import StoredLogons
from airflow_provider_nexus.sandbox.database import Database
from airflow_provider_nexus.sandbox.dictionary import Table, columns
from airflow_provider_nexus.sandbox.server import Sandbox
from airflow_provider_nexus.sap.connection import SapConnection
from airflow_provider_nexus.sap.session import Sessions
from airflow_provider_nexus.sap.source import SapSource
from airflow_provider_nexus.tables.folder import Folder
from airflow_provider_nexus.workspace.package import TableRequest

SHARED_DATA = Path(os.environ.get("NEXUS_TEST_DATA") or Path(__file__).parents[3] / "shared" / "data")

needs_shared_data = pytest.mark.skipif(
    not SHARED_DATA.is_dir() and not os.environ.get("CI"), reason=f"SAP's demo data is not in {SHARED_DATA}"
)


def table(notation, rows=(), name="ZT", kind="TRANSP"):
    """A table of client 100. Each row is a tuple in the notation's order, with numbers as text."""
    layout = Table(name, columns(f"*MANDT:CLNT {notation}"), kind)
    return layout, [dict(zip((column.name for column in layout.columns), ("100", *row), strict=True)) for row in rows]


def numbered(count, name="ZT", start=0):
    return table("*ID:NUMC10 TEXT:CHAR20~", [(f"{n:010}", f"row {n}") for n in range(start, start + count)], name)


def database_of(*tables):
    database = Database()
    for layout, rows in tables:
        database.create(layout)
        database.insert(layout.name, rows)
    return database


def local_folder(path, place=""):
    return Folder(fsspec.filesystem("file"), str(path), place)


def values(rows, *names):
    """The rows as sorted tuples, without the client."""
    names = names or [name for name in rows.column_names if name != "MANDT"]
    return sorted(zip(*(rows[name].to_pylist() for name in names), strict=True), key=repr)


@dataclass
class Sap:
    sandbox: Sandbox
    transport: str
    store: Path
    settings: dict = field(default_factory=dict)

    @property
    def system(self):
        return self.sandbox.system

    @property
    def counters(self):
        return self.system.counters

    def sql(self, statement):
        return self.system.database.query(statement)

    def add(self, name, *rows):
        names = [column.name for column in self.system.database.tables[name].columns]
        self.system.database.insert(name, [dict(zip(names, ("100", *row), strict=True)) for row in rows])

    def fetching(self, action):
        """The rows that SAP fetches for it."""
        before = self.counters.rows_fetched
        action()
        return self.counters.rows_fetched - before

    def connection(self, conn_id="sap_erp"):
        given = self.sandbox.connection(self.transport)
        logon = {"ashost": given.get("host"), "user": given["login"], "password": given["password"]}
        return SapConnection.of(conn_id, {**given["extra"], **logon, **self.settings})

    def sessions(self):
        return Sessions(self.connection(), StoredLogons(local_folder(self.store)))

    def pages(self, name="ZT", *, page_rows=20_000, trim="end", **wanted):
        with self.sessions() as sessions:
            source = SapSource(sessions, page_rows)
            request = TableRequest.model_validate({"table": name, "wanted": wanted})
            yield from source.pages(source.prepare(request), trim=trim)

    def read(self, name="ZT", **options):
        return pa.concat_tables(page.rows for page in self.pages(name, **options))

    def on_read(self, action):
        """Call `action(number, parameters)` before each call that reads rows."""
        reads = []

        def before_call(function, asked):
            if "READ_TABLE" in function and not asked.get("NO_DATA"):
                reads.append(asked)
                action(len(reads), asked)

        self.system.before_call = before_call
        return reads
