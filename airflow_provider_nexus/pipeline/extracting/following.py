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
    position: int | None = None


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
        for counter in (gauge for gauge in followed.gauges if isinstance(gauge, Counter)):
            # A later try must not take a later value, since it keeps the rows that this one has read.
            name = system.run.fingerprint(followed.selection.name, client, condition, counter.name)
            if (highest := reader.staging.record(_Highest, name)) is None:
                access = reader.prepared(followed.selection.only([counter.name])).access
                search = partial(_highest, access, client, condition, counter, _limit(system, counter))
                with located_at(followed.selection.request.place("delta", "since")):
                    highest = _Highest(position=system.slots.call(search))
                reader.staging.save(name, highest)
            marks[followed.mark_name(client, counter)] = counter.text(highest.position) if highest.position else ""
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
    rows = reader.where(conditions, {*fields, *_names(followed.gauges)}, followed.selection)
    for client in conditions:
        _advance(system, followed, client, followed.gauges, rows, marks)
    return rows


def _advance(
    system: SystemRead, followed: Followed, client: str, gauges: Sequence[Gauge], rows: Rows, marks: dict[str, str]
) -> None:
    column = followed.selection.table.client_field
    for gauge in gauges:
        pages = (page.filter(pc.equal(page[column], client)) if column else page for page in rows.pages())
        with located_at(followed.selection.request.place("delta", "since")):
            position = watermark_of(gauge, pages, _limit(system, gauge))
        name = followed.mark_name(client, gauge)
        if position is not None and (not marks.get(name) or position > gauge.position(marks[name])):
            marks[name] = gauge.text(position)


def _highest(access: Access, client: str, condition: Condition, counter: Counter, limit: int, session: Session) -> int:
    """The highest value that two rows reach. No reader can ask for a maximum, so it is found by halving."""
    session.client = client
    low, high = 0, limit
    while low < high:
        middle = (low + high + 1) // 2
        cells = access.fetch(session, counter.fields, all_of(condition, counter.at_least(middle)), 2)
        if not counter.fields[0].is_number:
            list(counter.positions(cells))
        low, high = (middle, high) if len(cells) == 2 else (low, middle - 1)
    return low


def _limit(system: SystemRead, gauge: Gauge) -> int:
    return gauge.limit(system.view.now, system.view.info.utc_offset)


def _names(gauges: Iterable[Gauge]) -> set[str]:
    return {field.name for gauge in gauges for field in gauge.fields}
