"""A reader of an open mirroring landing zone, written from Microsoft's description of the format."""

import io
import json
import re
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.parquet as pq

MARKER = "__rowMarker__"
INSERT, UPDATE, DELETE, UPSERT = 0, 1, 2, 4


@dataclass
class MirroredTable:
    key: list
    applied: int = 0
    types: dict = field(default_factory=dict)
    rows: list = field(default_factory=list)
    files: list = field(default_factory=list)

    def apply(self, file):
        assert MARKER not in file.column_names[:-1]
        for column in file.schema:
            assert re.fullmatch(r"\w+", column.name) and not pa.types.is_time(column.type)
            assert self.types.setdefault(column.name, column.type) == column.type, "a changed type stops the table"
        for row in file.to_pylist():
            marker = row.pop(MARKER, INSERT)
            assert marker in (INSERT, UPDATE, DELETE, UPSERT)
            if marker != INSERT:
                assert self.key
                self.rows = [old for old in self.rows if any(old[name] != row[name] for name in self.key)]
            self.rows += [] if marker == DELETE else [row]
        self.applied += 1
        self.files.append(file)


class Mirror:
    """Like Fabric, it takes in each file once, and leaves only the last one in its place."""

    def __init__(self, fs, zone):
        self.fs, self.zone, self.tables = fs, zone, {}

    def catch_up(self):
        self.fs.invalidate_cache()
        paths = [path.removeprefix(f"{self.zone}/").split("/") for path in self.fs.find(self.zone)]
        folders = {
            (p[0].removesuffix(".schema"), p[1]) for p in paths if p[0].endswith(".schema") and p[2] != "_nexus_owner"
        }
        assert all(path[0].endswith(".schema") or path[0].startswith("_") for path in paths)
        self.tables = {name: table for name, table in self.tables.items() if name in folders}
        for schema, name in folders:
            folder = f"{self.zone}/{schema}.schema/{name}"
            key = json.loads(self.fs.cat_file(f"{folder}/_metadata.json"))["keyColumns"]
            table = self.tables.setdefault((schema, name), MirroredTable(key))
            assert table.key == key, "a key can never change"
            names = sorted(p[2] for p in paths if p[:2] == [f"{schema}.schema", name] and not p[2].startswith("_"))
            for file in (file for file in names if int(file[:20]) > table.applied):
                assert file == f"{table.applied + 1:020}.parquet", "a gap blocks all later files"
                table.apply(pq.read_table(io.BytesIO(self.fs.cat_file(f"{folder}/{file}"))))
            for file in names[:-1]:
                self.fs.rm_file(f"{folder}/{file}")
        return self.tables
