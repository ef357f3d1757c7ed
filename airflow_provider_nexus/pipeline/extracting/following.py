"""Following rising fields from run to run: their first watermarks, and the rows that lie beyond them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow.compute as pc

from airflow_provider_nexus.pipeline.extracting.scratch import Rows
from airflow_provider_nexus.pipeline.extracting.system_read import SystemRead
from airflow_provider_nexus.pipeline.extracting.system_view import ByClient
from airflow_provider_nexus.pipeline.extracting.table_reader import TableReader
from airflow_provider_nexus.sap.access import Access
from airflow_provider_nexus.sap.conditions import Condition, all_of, either
from airflow_provider_nexus.sap.selection import Selection
from airflow_provider_nexus.sap.session import Session
from airflow_provider_nexus.sap.watermarks import DAY, Clock, Counter, Gauge, watermark_of
from airflow_provider_nexus.tables.errors import located_at
from airflow_provider_nexus.tables.stored import Record

_DAYS_BACK = (2, 32, 512, None)
"""Where to look for the latest dates. The worker's clock only guides this search."""


@dataclass(frozen=True)
class Followed:
    label: str
    selection: Selection
    gauges: Sequence[Gauge]
    conditions: ByClient

    def mark_name(self, client: str, gauge: Gauge) -> str:
        return f"{client} {self.label}{gauge.name}"


class _Highest(Record):
    position: int


def first_watermarks(system: SystemRead, reader: TableReader, followed: Followed) -> dict[str, str]:
    marks = {followed.mark_name(client, gauge): "" for client in followed.conditions for gauge in followed.gauges}
    for client, condition in followed.conditions.items():
        for days in _DAYS_BACK:
            clocks = [g for g in followed.gauges if isinstance(g, Clock) and not marks[followed.mark_name(client, g)]]
            starts = [days and _limit(system, clock) - days * DAY for clock in clocks]
            if clocks:
                recent = all_of(condition, either([g.at_least(start) for g, start in zip(clocks, starts, strict=True)]))
                rows = reader.where({client: recent}, _names(clocks), followed.selection)
                _advance(system, followed, client, clocks, rows, marks)
    _advance_counters(system, reader, followed, marks)
    return marks


def rows_since(
    system: SystemRead, reader: TableReader, followed: Followed, marks: dict[str, str], fields: Iterable[str]
) -> Rows:
    """The key and these fields of the rows from each watermark on, less its overlap. Moves the watermarks."""

    def beyond(client: str, gauge: Gauge) -> Condition:
        mark = marks.get(followed.mark_name(client, gauge))
        return gauge.at_least(gauge.position(mark) - gauge.overlap if mark else None)

    conditions = {
        client: all_of(condition, either([beyond(client, gauge) for gauge in followed.gauges]))
        for client, condition in followed.conditions.items()
    }
    _advance_counters(system, reader, followed, marks)
    rows = reader.where(conditions, {*fields, *_names(followed.gauges)}, followed.selection)
    for client in conditions:
        _advance(system, followed, client, [g for g in followed.gauges if isinstance(g, Clock)], rows, marks)
    return rows


def _advance(
    system: SystemRead, followed: Followed, client: str, gauges: Sequence[Clock], rows: Rows, marks: dict[str, str]
) -> None:
    column = followed.selection.table.client_field
    for gauge in gauges:
        pages = (page.filter(pc.equal(page[column], client)) if column else page for page in rows.pages())
        with located_at(followed.selection.request.place("delta", "since")):
            position = watermark_of(gauge, pages, _limit(system, gauge))
        name = followed.mark_name(client, gauge)
        if position is not None and (not marks.get(name) or position > gauge.position(marks[name])):
            marks[name] = gauge.text(position)


def _advance_counters(system: SystemRead, reader: TableReader, followed: Followed, marks: dict[str, str]) -> None:
    """Asked for before any row is read, since no clock tells which numbers came during the reading."""
    for client, condition in followed.conditions.items():
        for counter in (gauge for gauge in followed.gauges if isinstance(gauge, Counter)):
            mark = followed.mark_name(client, counter)
            # A later try must not take a later value, since it keeps the rows that this one has read.
            name = system.run.fingerprint(followed.selection.name, mark, condition)
            if (highest := reader.staging.record(_Highest, name)) is None:
                access = reader.prepared(followed.selection.only([counter.name])).access
                search = partial(_highest, access, client, condition, counter, int(marks.get(mark) or 0))
                with located_at(followed.selection.request.place("delta", "since")):
                    highest = _Highest(position=system.slots.call(search))
                reader.staging.save(name, highest)
            marks[mark] = counter.text(highest.position)


def _highest(access: Access, client: str, condition: Condition, counter: Counter, low: int, session: Session) -> int:
    """The highest value that two rows reach. No reader can ask for a maximum, so it is found by trying."""
    session.client = client
    high, step = counter.highest, 1
    while low < high:
        tried = min(low + step, (low + high + 1) // 2)
        cells = access.fetch(session, counter.fields, all_of(condition, counter.at_least(tried)), 2)
        counter.require_numbers(cells)
        low, high, step = (tried, high, 16 * step) if len(cells) == 2 else (low, tried - 1, step)
    return low


def _limit(system: SystemRead, gauge: Clock) -> int:
    return gauge.limit(system.view.now, system.view.info.utc_offset)


def _names(gauges: Iterable[Gauge]) -> set[str]:
    return {field.name for gauge in gauges for field in gauge.fields}
