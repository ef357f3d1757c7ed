"""One SAP system as a source of tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from airflow_provider_nexus.sap.access import Access
from airflow_provider_nexus.sap.access_choice import choose_access
from airflow_provider_nexus.sap.decoding import Page, decode, decoded_layout
from airflow_provider_nexus.sap.dictionary import describe
from airflow_provider_nexus.sap.range_reader import KeyNotUnique
from airflow_provider_nexus.sap.ranges import KeyRange
from airflow_provider_nexus.sap.read_functions import ReadFunctions
from airflow_provider_nexus.sap.scan import TableScan
from airflow_provider_nexus.sap.selection import Selection, select
from airflow_provider_nexus.sap.session import Session, Sessions
from airflow_provider_nexus.tables.errors import NexusError, located_at
from airflow_provider_nexus.workspace.package import PackageTable, TableRequest
from airflow_provider_nexus.workspace.settings import ALL_CLIENTS, DEFAULT_PAGE_ROWS
from airflow_provider_nexus.workspace.task import Trim

_SAPS_OWN_CLIENTS = ("000", "066")


@dataclass(frozen=True)
class ReadableTable:
    selection: Selection
    access: Access


class SapSource:
    def __init__(self, sessions: Sessions, page_rows: int = DEFAULT_PAGE_ROWS) -> None:
        self.sessions = sessions
        self.session = sessions.all[0]
        self._page_rows = page_rows
        self._functions = ReadFunctions(sessions.connection.read_function)

    def clients(self, wanted: Sequence[str] | None) -> list[str]:
        if wanted != [ALL_CLIENTS]:
            clients = list(wanted or [self.sessions.connection.client])
        else:
            table = self.prepare(TableRequest(table="T000", wanted=PackageTable(fields=[])))
            listed = {client for page in self.pages(table) for client in page.rows["MANDT"].to_pylist()}
            clients = sorted(listed.difference(_SAPS_OWN_CLIENTS) | {self.sessions.connection.client})
        self.session.client = clients[0]
        return clients

    def prepare(self, request: TableRequest, key: Sequence[str] | None = None) -> ReadableTable:
        """Finds every fault that the dictionary can show. `key` is one that an earlier try settled on."""
        with located_at(request.place()):
            selection = select(request, describe(self.session, request.table))
            if key is not None:
                selection = selection.with_key(tuple(name for name in key if name in selection.table.layout.names))
            elif not selection.key and request.wanted.key is None and request.wanted.fields is None:
                selection = selection.widened()
            return ReadableTable(selection, choose_access(self.session, self._functions, selection))

    def with_other_key(self, session: Session, table: ReadableTable, *, needs_key: bool) -> ReadableTable:
        """For a table whose key has proved not unique: a wider key, or else none."""
        selection, request = table.selection, table.selection.request
        with located_at(request.place()):
            # A wider key brings its fields along, which a package that lists its fields has not asked for.
            may_widen = needs_key or len(table.access.slices) > 1 or request.wanted.fields is None
            if request.wanted.key is None and may_widen and selection.widened().key != selection.key:
                selection = selection.widened()
            elif request.wanted.key is None and not needs_key:
                selection = selection.with_key(())
            else:
                raise NexusError(
                    f"Several rows of {selection.name} have the same {', '.join(selection.key)}.",
                    "Add `key: [...]` with fields that tell them apart.",
                )
            return ReadableTable(selection, choose_access(session, self._functions, selection))

    def whole(self, table: ReadableTable, clients: Sequence[str]) -> list[KeyRange]:
        return [KeyRange(client) for client in (clients if table.selection.table.client_field else clients[:1])]

    def scan(self, table: ReadableTable, ranges: Sequence[KeyRange]) -> TableScan:
        return TableScan(table.selection, table.access, ranges, page_rows=self._page_rows, slots=len(self.sessions.all))

    def pages(self, table: ReadableTable, clients: Sequence[str] | None = None, trim: Trim = "end") -> Iterator[Page]:
        """The table, one page at a time, on one connection. An empty table gives one empty page."""
        schema = decoded_layout(table.selection).schema
        scan = self.scan(table, self.whole(table, clients or [self.session.client]))
        is_empty = True
        while scan.has_waiting:
            stretch = scan.take()
            try:
                step = scan.step(self.session, stretch)
            except KeyNotUnique:
                table = self.with_other_key(self.session, table, needs_key=False)
                scan = self.scan(table, scan.unread)
                continue
            scan.settle(stretch, step)
            for cells in step.pages:
                page = decode(cells, table.selection, trim)
                is_empty = False
                yield Page(page.rows.select(schema.names), page.rejects)
        if is_empty:
            yield Page(pa.Table.from_pylist([], schema), None)
