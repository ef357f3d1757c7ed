"""One Delta table. Its files are written first, unseen, and a commit then only names them."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable, Schema
from deltalake.transaction import AddAction, RemoveAction, create_table_with_add_actions

from airflow_provider_nexus.destinations.lake.files import read_file, row_groups, write_file
from airflow_provider_nexus.destinations.lake.storage import Storage
from airflow_provider_nexus.destinations.ownership import mark_of
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.folder import Folder

NO_VERSION = -1
FILE_BYTES = 64_000_000

_LOG = "_delta_log"


@dataclass
class Edit:
    schema: pa.Schema
    removed: list[str]
    added: list[AddAction] = field(default_factory=list)


@dataclass
class LakeTable:
    storage: Storage
    path: str
    """Below the storage's folder."""
    task_id: str
    version: int | None = None
    """None for the latest."""

    @property
    def folder(self) -> Folder:
        return self.storage.folder / self.path

    @property
    def exists(self) -> bool:
        return self.version != NO_VERSION and self.folder.has(_LOG)

    @cached_property
    def delta(self) -> DeltaTable | None:
        url, options = f"{self.storage.url}/{self.path}", dict(self.storage.options)
        if not (self.exists and DeltaTable.is_deltatable(url, options)):
            return None
        return DeltaTable(url, self.version, options)

    @property
    def mark(self) -> str | None:
        return self.delta.metadata().description if self.delta else None

    @property
    def is_own(self) -> bool:
        return self.mark == self._own_mark

    @property
    def is_taken(self) -> bool:
        if self.delta:
            return not self.is_own
        return any(not name.startswith((self._prefix, _LOG)) for name in self.folder.files())

    @cached_property
    def files(self) -> dict[str, int]:
        """With their sizes."""
        if self.delta is None:
            return {}
        if self.delta.protocol().min_reader_version > 1:
            raise NexusError(
                f"Another program has turned on features of {self.folder.address_of('')} that Nexus cannot read.",
                "Delete that table; the next run loads it anew.",
            )
        actions = pa.table(self.delta.get_add_actions())
        return dict(zip(map(unquote, actions["path"].to_pylist()), actions["size_bytes"].to_pylist(), strict=True))

    def read(self, schema: pa.Schema, files: Iterable[str] | None = None) -> Iterator[pa.RecordBatch]:
        for name in self.files if files is None else files:
            yield from read_file(self.folder, name, schema)

    def write(self, edit: Edit, batches: Iterable[pa.RecordBatch]) -> None:
        groups = row_groups(batches)
        for first in groups:
            name = f"{self._prefix}{uuid.uuid4().hex}.parquet"
            with self.folder.writing(name) as stream:
                rows = write_file(stream, edit.schema, chain([first], groups), FILE_BYTES)
                size = stream.tell()
            # No lowest and highest values: they would keep in the log what a later masking hides.
            edit.added.append(AddAction(name, size, {}, _now(), True, json.dumps({"numRecords": rows})))

    def commit(self, edit: Edit) -> None:
        schema = Schema.from_arrow(edit.schema)
        if self.delta is None:
            url, options = f"{self.storage.url}/{self.path}", dict(self.storage.options)
            create_table_with_add_actions(url, schema, edit.added, description=self._own_mark, storage_options=options)
        elif set(edit.removed) == set(self.files):
            self.delta.create_write_transaction([*edit.added], "overwrite", schema)
        else:
            removed = (RemoveAction(name, True, _now(), self.files[name], {}) for name in edit.removed)
            self.delta.create_write_transaction([*edit.added, *removed], "append", schema)

    def go_back(self, version: int) -> None:
        """Also removes the files that no commit has named."""
        if version == NO_VERSION and not self.is_taken:
            self.folder.clear()
        elif self.delta and self.is_own and self.delta.version() != version:
            self.delta.restore(version)

    def vacuum(self, *, at_once: bool) -> None:
        """Old files otherwise stay for the table's retention, a week by default, for readers that are under way."""
        if self.delta and self.is_own:
            self.delta.vacuum(0 if at_once else None, dry_run=False, enforce_retention_duration=False, full=True)

    @property
    def _own_mark(self) -> str:
        return mark_of(self.task_id, self.path.rpartition("/")[2])

    @property
    def _prefix(self) -> str:
        return f"part-{hashlib.sha256(self.task_id.encode()).hexdigest()[:8]}-"


def _now() -> int:
    return time.time_ns() // 1_000_000
