"""One table on its way from SAP into the store."""

import time
import uuid
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from airflow_provider_nexus.pipeline.landing import Landing, landing_of
from airflow_provider_nexus.pipeline.report import TableReport
from airflow_provider_nexus.pipeline.run import Run
from airflow_provider_nexus.pipeline.slots import Settle, Work
from airflow_provider_nexus.pipeline.staging import StagedTable, Staging, packed, unpacked
from airflow_provider_nexus.sap.access import Cells
from airflow_provider_nexus.sap.decoding import REJECTED_FIELD, REJECTED_VALUE, decode
from airflow_provider_nexus.sap.paging import Stretch
from airflow_provider_nexus.sap.range_reader import KeyNotUnique
from airflow_provider_nexus.sap.ranges import KeyRange
from airflow_provider_nexus.sap.scan import TableScan
from airflow_provider_nexus.sap.session import Session
from airflow_provider_nexus.sap.source import ReadableTable, SapSource
from airflow_provider_nexus.tables.errors import located_at
from airflow_provider_nexus.workspace.package import TableRequest

_RANGES = TypeAdapter(list[KeyRange])


@dataclass(frozen=True)
class SystemRead:
    """What the tables of one system share."""

    run: Run
    name: str
    source: SapSource
    clients: list[str]
    identity: str


@dataclass(frozen=True)
class _Pass:
    """A reading of the table under one key. A key that proves not unique starts another."""

    table: ReadableTable
    landing: Landing
    scan: TableScan
    staged: StagedTable


class TableExtract:
    def __init__(self, system: SystemRead, request: TableRequest, staging: Staging) -> None:
        self._system = system
        self._task = system.run.plan.task.task
        self._keys = system.run.keys
        self.staging = staging
        earlier = staging.manifest()
        table = system.source.prepare(request, earlier.sap_layout.key if earlier else None)
        if earlier and (earlier.sap_layout, earlier.source) != (table.selection.layout, system.identity):
            table, earlier = system.source.prepare(request), None
        self._pass = self._begun(table, earlier)

    @property
    def name(self) -> str:
        return self._pass.staged.layout.table

    @property
    def report(self) -> TableReport:
        return self._pass.staged.report

    @property
    def has_waiting(self) -> bool:
        return self._pass.scan.has_waiting

    @property
    def is_done(self) -> bool:
        return not self._pass.scan.unread

    def checkpoint(self) -> StagedTable:
        """What a later try can go on from. Needs the slots' lock."""
        unread = self._pass.scan.unread
        return self._pass.staged.model_copy(
            update={"unread": packed(unread, _RANGES, self._keys) if unread else None}, deep=True
        )

    def take(self) -> Work:
        return partial(self._work, self._pass, self._pass.scan.take())

    def _begun(self, table: ReadableTable, earlier: StagedTable | None = None) -> _Pass:
        source, landing = self._system.source, landing_of(table.selection, self._task)
        if earlier:
            ranges = unpacked(earlier.unread, _RANGES, self._keys) if earlier.unread else []
        else:
            ranges = source.whole(table, self._system.clients)
        report = TableReport(function=table.access.function.name, key=list(landing.layout.key), masked=landing.masked)
        staged = earlier or StagedTable(
            source=self._system.identity, sap_layout=table.selection.layout, layout=landing.layout, report=report
        )
        scan = source.scan(table, ranges)
        scan.private = landing.masked
        return _Pass(table, landing, scan, staged)

    def _work(self, current: _Pass, stretch: Stretch, session: Session) -> Settle:
        began, calls_before = time.monotonic(), session.calls
        try:
            step = current.scan.step(session, stretch)
        except KeyNotUnique:
            needs_key = self._task.layout == "nexus_id"
            again = self._begun(self._system.source.with_other_key(session, current.table, needs_key=needs_key))
            return partial(self._start_over, current, again)
        with located_at(current.table.selection.request.place()):
            parts = [self._staged(current, cells) for cells in step.pages if len(cells)]
        calls, seconds = session.calls - calls_before, time.monotonic() - began

        def settle() -> None:
            current.scan.settle(stretch, step)
            report = current.staged.report
            report.rows += sum(map(len, step.pages))
            report.calls += calls
            report.seconds = round(report.seconds + seconds, 3)
            for part, rejects in parts:
                current.staged.parts.append(part)
                if rejects:
                    current.staged.reject_parts.append(f"{part}-rejects")
                    report.rejects += rejects

        return settle

    def _start_over(self, failed: _Pass, again: _Pass) -> None:
        if self._pass is failed:
            again.staged.report.calls, again.staged.report.seconds = self.report.calls, self.report.seconds
            self._pass = again
            key = ", ".join(again.staged.sap_layout.key)
            how = f"with the key {key}" if key else "without a key"
            self._system.run.progress.note(f"{self.name}: its key is not unique, so it is read {how}.")

    def _staged(self, current: _Pass, cells: Cells) -> tuple[str, int]:
        """The new part's name, and its number of rejects."""
        masked, part = current.landing.masked, uuid.uuid4().hex
        # A value must get the same pseudonym under every trim.
        page = decode(cells, current.table.selection, self._task.trim, untrimmed=masked)
        self.staging.put(
            part, current.landing.with_ids(page.rows, cells, self._system.name, self._keys), masked, self._keys
        )
        if page.rejects is None:
            return part, 0
        is_personal = pc.is_in(page.rejects[REJECTED_FIELD], pa.array(masked, pa.string()))
        values = pc.if_else(is_personal, None, page.rejects[REJECTED_VALUE])
        rejects = page.rejects.drop_columns(REJECTED_VALUE).append_column(REJECTED_VALUE, values)
        self.staging.put(f"{part}-rejects", rejects, masked, self._keys)
        return part, len(rejects)
