"""Each destination under test: its settings, and a way to its tables that does not lead through Nexus."""

import json
import os
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from datetime import time
from typing import Any

import duckdb
import fsspec
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from airflow_provider_nexus import wiring
from airflow_provider_nexus.destinations.lake.azure import AzureLogon, azure_storage
from airflow_provider_nexus.workspace.destination import DestinationSettings
from tests.support.standins.mirroring import Mirror

STAND_INS = ["duckdb", "postgres", "mssql", "snowflake", "delta", "delta_on_azurite", "mirror", "mirror_on_azurite"]
REAL = {"real_mssql": "mssql", "real_snowflake": "snowflake", "real_lakehouse": "fabric_lakehouse"}
REAL |= {"real_mirror": "fabric_mirror"}


def real_target(name):
    """From JSON with the keys `connection`, and `database` or `path`."""
    return json.loads(os.environ.get(f"NEXUS_TEST_{name.removeprefix('real_').upper()}", "null"))


@dataclass
class Target:
    name: str
    settings: dict
    project: Any
    server: Any = None
    schema: str = field(default_factory=lambda: f"s{uuid.uuid4().hex[:8]}")

    @property
    def type(self):
        return self.settings["type"]

    def configure(self, **top):
        self.project.settings(destinations={"warehouse": self.settings}, **top)

    def task(self, tables=None, **settings):
        self.project.task(tables, **{"type": "replication", "schema": self.schema, **settings})

    def values(self, table="ZT", *names, **where):
        rows = self.rows(table, **where)
        return sorted((tuple(row[n] for n in names or row if n != "MANDT") for row in rows), key=repr)

    def ids(self, table="ZT", **where):
        return sorted(int(id_) for (id_,) in self.values(table, "ID", **where))


class SqlTarget(Target):
    def quoted(self, *names):
        if self.type == "mssql":
            return ".".join(f"[{name}]" for name in names)
        return ".".join(f'"{name.upper() if self.type == "snowflake" else name}"' for name in names)

    def table(self, name, schema=None):
        return self.quoted(schema or self.schema, name)

    def connect(self, database=None):
        if self.type == "duckdb":
            return duckdb.connect(self.project.root / f"{database or 'warehouse'}.duckdb")
        settings = DestinationSettings(**self.settings)
        database = database or settings.database
        connection = wiring.database_hook(settings, database and self.quoted(database).strip('"[]')).get_conn()
        if self.type == "postgres":
            connection.autocommit = True
        else:
            connection.autocommit(True)
        return connection

    def sql(self, statement, database=None):
        with closing(self.connect(database)) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()] if names else []

    def rows(self, table, schema=None, database=None):
        rows = self.sql(f"SELECT * FROM {self.table(table, schema)}", database)
        if self.name == "snowflake" and rows and "NEXUS_DELETED_AT" in rows[0]:
            # fakesnow's server sends a time stamp that is NULL as one of 1970.
            return self.sql(
                f"SELECT * REPLACE (NEXUS_DELETED_AT::VARCHAR AS NEXUS_DELETED_AT) FROM {self.table(table)}"
            )
        return rows

    def tables(self, schema=None):
        wanted = f"'{self.quoted(schema or self.schema)[1:-1]}'"
        found = self.sql(f"SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = {wanted}")
        return {name.upper() for row in found for name in row.values() if not name.startswith("NEXUS_")}

    def drop(self, table):
        self.sql(f"DROP TABLE {self.table(table)}")

    def make_foreign(self, table):
        # fakesnow remembers a dropped table's comment.
        comment = " COMMENT = 'mine'" * (self.type == "snowflake")
        self.sql(f"CREATE TABLE {self.table(table)} (ID integer){comment}")


@dataclass
class DeltaTarget(Target):
    def __post_init__(self):
        self.fs, self.root, self.url, self.options = fsspec.filesystem("file"), *[self.settings["path"]] * 2, {}
        if "://" in self.root:
            logon = AzureLogon.of_connection(*wiring.DESTINATIONS.azure("target"))
            storage = azure_storage(self.root, logon, "")
            self.fs, self.root, self.url, self.options = (
                storage.folder.fs,
                storage.folder.path,
                storage.url,
                storage.options,
            )

    def folder(self, table, schema=None):
        return f"{schema or self.schema}/{table.strip('/').replace('/', '_')}"

    def delta(self, table, schema=None):
        return DeltaTable(f"{self.url}/{self.folder(table, schema)}", storage_options=self.options)

    def rows(self, table, schema=None):
        delta = self.delta(table, schema)
        assert (delta.protocol().min_reader_version, delta.protocol().min_writer_version) == (1, 2)
        return pa.table(QueryBuilder().register("t", delta).execute("SELECT * FROM t").read_all()).to_pylist()

    def tables(self):
        found = (path.split("/_delta_log/") for path in self.fs.find(f"{self.root}/{self.schema}"))
        return {parts[0].rpartition("/")[2].upper() for parts in found if parts[1:]} - {"NEXUS_REJECTS"}

    def drop(self, table):
        self.fs.rm(f"{self.root}/{self.folder(table)}", recursive=True)

    def make_foreign(self, table):
        self.fs.makedirs(f"{self.root}/{self.folder(table)}", exist_ok=True)
        self.fs.pipe_file(f"{self.root}/{self.folder(table)}/_metadata.json", b'{"keyColumns": []}')


class MirrorTarget(DeltaTarget):
    def __post_init__(self):
        super().__post_init__()
        self.mirror = Mirror(self.fs, self.root)

    def folder(self, table, schema=None):
        return super().folder(table, f"{schema or self.schema}.schema")

    def mirrored(self, table, schema=None):
        return self.mirror.catch_up().get((schema or self.schema, self.folder(table).rpartition("/")[2]))

    def rows(self, table, schema=None):
        mirrored = self.mirrored(table, schema)
        names = [name for name in mirrored.types if name != "__rowMarker__"] if mirrored else []
        return [{name: row.get(name) for name in names} for row in mirrored.rows] if mirrored else []

    def tables(self):
        return {name.upper() for schema, name in self.mirror.catch_up() if schema == self.schema} - {"NEXUS_REJECTS"}

    def drop(self, table):
        super().drop(table)
        self.mirror.catch_up()


def as_landed(target, value):
    return value.isoformat() if isinstance(value, time) and isinstance(target, DeltaTarget) else value
