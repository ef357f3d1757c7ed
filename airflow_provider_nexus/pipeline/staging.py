"""Rows in the store between `extract` and `load`.

A page is one part. Its personal columns lie apart from the others, first sealed and then masked, so
`mask` never reads or rewrites the rest.
"""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from airflow_provider_nexus.masking.keys import MaskingKeys
from airflow_provider_nexus.pipeline.report import TableReport
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.folder import Folder
from airflow_provider_nexus.tables.layout import Layout
from airflow_provider_nexus.tables.stored import Record

T = TypeVar("T")

_OPEN, _SEALED, _MASKED = ".parquet", ".sealed", ".masked.parquet"
_MANIFEST = "table.json"


class StagedTable(Record):
    """Only the parts that are listed here count. Others are left from a killed try."""

    source: str
    """The SAP system id and the clients."""
    sap_layout: Layout
    layout: Layout
    """As it lands."""
    report: TableReport
    parts: list[str] = []
    reject_parts: list[str] = []
    unread: str | None = None
    """The key ranges that are still to be read, packed."""


@dataclass(frozen=True)
class Staging:
    """One table's files."""

    folder: Folder

    def manifest(self) -> StagedTable | None:
        stored = self.folder.read(_MANIFEST)
        return StagedTable.parse(stored, self.folder.path_of(_MANIFEST)) if stored else None

    def save(self, table: StagedTable) -> None:
        self.folder.write(_MANIFEST, table.dump())

    def remove_unlisted(self, table: StagedTable) -> None:
        listed = {*table.parts, *table.reject_parts}
        for name in self.folder.files():
            if name != _MANIFEST and name.partition(".")[0] not in listed:
                self.folder.remove(name)

    def put(self, part: str, rows: pa.Table, personal: Sequence[str], keys: MaskingKeys | None) -> None:
        personal = [name for name in personal if name in rows.column_names]
        if personal and keys:
            self._write(part + _SEALED, keys.seal(_encoded(rows.select(personal))))
        if len(personal) < rows.num_columns:
            self._write(part + _OPEN, _encoded(rows.drop_columns(personal)))

    def mask(self, part: str, keys: MaskingKeys, transform: Callable[[pa.Table], pa.Table]) -> None:
        """Does nothing to a part that has no sealed columns, or no longer has."""
        if sealed := self.folder.read(part + _SEALED):
            self._write(part + _MASKED, _encoded(transform(_decoded(keys.unseal(sealed)))))
            self.folder.remove(part + _SEALED)

    def get(self, part: str, names: Sequence[str], personal: Sequence[str]) -> pa.Table:
        """The part with its personal columns masked."""
        endings = {_MASKED if name in personal else _OPEN for name in names}
        if _MASKED in endings and self.folder.has(part + _SEALED):
            raise NexusError("This run's data is not masked yet.", "Run its `mask` stage first.")
        columns: dict[str, pa.ChunkedArray] = {}
        for ending in endings:
            try:
                rows = _decoded(self.folder.read(part + ending) or b"")
            except (pa.ArrowException, OSError):
                place = self.folder.path_of(part + ending)
                raise NexusError("This staged file is missing or damaged.", "Start a new run.", place=place) from None
            columns |= dict(zip(rows.column_names, rows.columns, strict=True))
        return pa.table({name: columns[name] for name in names})

    def _write(self, name: str, content: bytes | memoryview) -> None:
        with self.folder.writing(name) as file:
            file.write(content)


def staged_tables(run: Run) -> list[tuple[str, Staging, StagedTable]] | None:
    """Each system's tables, or None if they are loaded already."""
    if run.plan.loaded is not None:
        return None
    task = run.plan.task
    found = []
    for system in task.systems:
        for number in range(len(task.tables)):
            staging = staging_of(run, system, number)
            found.append((system, staging, staging.manifest()))
    complete = [(system, staging, table) for system, staging, table in found if table and not table.unread]
    if len(complete) == len(found):
        return complete
    raise NexusError("This run's extract is not complete.", "Run its `extract` stage first.")


def staging_of(run: Run, system: str, number: int) -> Staging:
    return Staging(run.staged / system / str(number))


def packed(value: T, form: TypeAdapter[T], keys: MaskingKeys | None) -> str:
    """A value that may hold personal data, as text that may rest in the store."""
    clear = form.dump_json(value, by_alias=True, exclude_none=True)
    return base64.b64encode(keys.seal(clear)).decode() if keys else clear.decode()


def unpacked(text: str, form: TypeAdapter[T], keys: MaskingKeys | None) -> T:
    return form.validate_json(keys.unseal(base64.b64decode(text)) if keys else text)


def _encoded(rows: pa.Table) -> memoryview:
    sink = pa.BufferOutputStream()
    # These files are read once and whole, so dictionaries and statistics would cost more than they save.
    options: dict[str, Any] = {"use_dictionary": False, "write_statistics": False, "store_decimal_as_integer": True}
    pq.write_table(rows, sink, compression="lz4", write_page_checksum=True, **options)
    return memoryview(sink.getvalue()).cast("B")


def _decoded(content: bytes) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read(use_threads=False)
