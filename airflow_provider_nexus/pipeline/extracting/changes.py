"""Finding the keys of a table's rows that may have changed, by the rules of its delta variant."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa

from airflow_provider_nexus.pipeline.extracting.following import Followed, first_watermarks, rows_since
from airflow_provider_nexus.pipeline.extracting.landing import Landing
from airflow_provider_nexus.pipeline.extracting.loaded_table import LoadedTable
from airflow_provider_nexus.pipeline.extracting.scratch import Rows
from airflow_provider_nexus.pipeline.extracting.sifting import fields_in, meeting, plainly
from airflow_provider_nexus.pipeline.extracting.system_read import SystemRead
from airflow_provider_nexus.pipeline.extracting.system_view import ByClient, SystemView
from airflow_provider_nexus.pipeline.extracting.table_reader import TableReader
from airflow_provider_nexus.pipeline.extracting.wanted_rows import BranchRows, WantedRows, both
from airflow_provider_nexus.sap.change_objects import (
    CHANGED_AT,
    HEADERS,
    OBJECT_CLASS,
    OBJECT_ID,
    object_id_fields,
    object_keys,
)
from airflow_provider_nexus.sap.conditions import compare, either
from airflow_provider_nexus.sap.watermarks import Clock, Gauge, gauge_of
from airflow_provider_nexus.tables.errors import NexusError, located_at
from airflow_provider_nexus.tables.layout import Field, Kind
from airflow_provider_nexus.tables.state import TableState
from airflow_provider_nexus.workspace.package import PackageTable, TableRequest
from airflow_provider_nexus.workspace.variants import ChangeDocuments, VariantTable


@dataclass
class Changes:
    """The rules of all branches together. Making them finds every fault in them."""

    view: SystemView
    wanted: WantedRows
    landing: Landing
    before: TableState | None
    gauges: dict[str, Gauge] = field(default_factory=dict)
    pointers: list[dict[str, str]] = field(default_factory=list)
    documents: dict[str, tuple[Followed, list[Field]]] = field(default_factory=dict)
    rereads: list[ByClient] = field(default_factory=list)
    watches: list[ByClient] = field(default_factory=list)

    def __post_init__(self) -> None:
        for branch in self.wanted.branches:
            if branch.written.delta:
                self._add(branch, branch.written.delta)
        self.moved = self.wanted.moved_since(self.before.as_of) if self.before else []

    @property
    def named_fields(self) -> list[str]:
        """The key fields that every rule can name a changed row by."""
        ids = [{field.name for field in fields} for _, fields in self.documents.values()]
        selection = self.landing.selection
        return [n for n in selection.key if n == selection.table.client_field or all(n in named for named in ids)]

    @property
    def window_fields(self) -> list[str]:
        """What a backfill's window goes by."""
        return [*(clock.name for clock in self._window_clocks), *(["change documents"] * bool(self._window_documents))]

    def of(self, landing: Landing) -> "Changes":
        """The same rules, for the table under another key."""
        changes = copy(self)
        changes.landing = landing
        return changes

    def has_rule(self, branch: BranchRows) -> bool:
        rule = branch.written.delta
        return bool(self._window_clocks) or bool(
            rule and (any(map(self._is_here, rule.since)) if rule.since else rule.finds_changes)
        )

    def can_watch(self, loaded: LoadedTable | None) -> bool:
        names = [name for watch in self.watches for name in self._compared_fields(watch)]
        return not names or (loaded is not None and loaded.can_restore(names))

    def first_watermarks(self, system: SystemRead, reader: TableReader) -> dict[str, str]:
        """To be taken before the rows are read, so that no change falls between the two."""
        followed = [self._own, *(headers for headers, _ in self.documents.values())]
        return {name: mark for one in followed for name, mark in first_watermarks(system, reader, one).items()}

    def touched(
        self, system: SystemRead, reader: TableReader, loaded: LoadedTable | None, watermarks: dict[str, str]
    ) -> Iterator[Rows]:
        """Moves the watermarks on. The filters are left out here, since a change may be what makes a row fail them."""
        key, lasting = self.landing.selection.key, self.wanted.lasting
        if self.gauges:
            yield from self._with_pointed(rows_since(system, reader, self._own, watermarks, self._pointing))
        for headers, fields in self.documents.values():
            named = rows_since(system, reader, headers, watermarks, ())
            yield named.map(partial(self._objects, headers, fields), self.landing.personal)
        yield from map(reader.where, self.moved)
        for conditions in self.rereads:
            yield reader.where(both(lasting, conditions))
            if loaded and loaded.can_restore(self._compared_fields(conditions)):
                yield self._loaded_rows(system, loaded, conditions)
        for conditions in self.watches:
            assert loaded
            filters = self.wanted.any_of(branch.conditions for branch in self.wanted.branches)
            now = plainly(self.wanted.sap, reader.where(both(both(lasting, filters), conditions)).select(key))
            then = self._loaded_rows(system, loaded, conditions)
            yield from (system.scratch.not_among(now, then), system.scratch.not_among(then, now))

    def in_window(self, system: SystemRead, reader: TableReader, loaded: LoadedTable | None) -> Iterator[Rows]:
        """The rows that are dated in a backfill's window, in SAP or as they were loaded."""
        if self._window_clocks:
            dated = self._dated(self._window_clocks, self.wanted.lasting)
            yield from self._with_pointed(reader.where(both(self.wanted.lasting, dated), self._pointing))
        for dated in (self._dated([clock], self.wanted.lasting) for clock in self._window_clocks):
            if loaded and loaded.can_restore(self._compared_fields(dated)):
                yield self._loaded_rows(system, loaded, dated)
        for headers, fields in self._window_documents:
            dated = both(headers.conditions, self._dated(headers.gauges, headers.conditions))
            named = reader.where(dated, (), headers.selection)
            yield named.map(partial(self._objects, headers, fields), self.landing.personal)

    @property
    def _window_clocks(self) -> list[Clock]:
        window, sap = self.view.options.window, self.wanted.sap
        if window and window.by:
            is_date = window.by in sap.layout.names and sap.named(window.by).kind is Kind.DATE
            return [Clock(window.by, (sap.named(window.by),), 0)] if is_date else []
        return [gauge for gauge in self.gauges.values() if window and isinstance(gauge, Clock)]

    @property
    def _window_documents(self) -> list[tuple[Followed, list[Field]]]:
        window = self.view.options.window
        return list(self.documents.values()) if window and not window.by else []

    def _dated(self, gauges: Sequence[Gauge], clients: Iterable[str]) -> ByClient:
        window = self.view.options.window
        assert window
        days = [gauge.on_days(window.first, window.last) for gauge in gauges if isinstance(gauge, Clock)]
        return dict.fromkeys(clients, either(days))

    @property
    def _pointing(self) -> set[str]:
        return {name for pairs in self.pointers for name in pairs.values()}

    def _with_pointed(self, rows: Rows) -> list[Rows]:
        key = self.landing.selection.key
        return [rows, *(rows.select({name: pairs.get(name, name) for name in key}) for pairs in self.pointers)]

    @property
    def _own(self) -> Followed:
        return Followed("", self.landing.selection, list(self.gauges.values()), self.wanted.lasting)

    def _compared_fields(self, conditions: ByClient) -> list[str]:
        return list(dict.fromkeys([*self.landing.selection.key, *fields_in(self.wanted.sap, conditions)]))

    def _loaded_rows(self, system: SystemRead, loaded: LoadedTable, conditions: ByClient) -> Rows:
        names = self._compared_fields(conditions)
        rows = loaded.restored(loaded.columns(names), names)
        return meeting(system.scratch, self.wanted.sap, rows, conditions).select(self.landing.selection.key)

    def _objects(self, headers: Followed, fields: Sequence[Field], page: pa.Table) -> pa.Table:
        keys = object_keys(page[OBJECT_ID], fields)
        own, theirs = self.wanted.sap.client_field, headers.selection.table.client_field
        return pa.table({**keys, **({own: page[theirs]} if own else {})})

    def _add(self, branch: BranchRows, rule: VariantTable) -> None:
        place, sap = partial(branch.written.place, "delta"), self.wanted.sap
        with located_at(place("since")):
            for since in filter(self._is_here, rule.since):
                if personal := set(since.split("+")) & set(self.landing.personal):
                    raise NexusError(
                        f"{personal.pop()} is masked, and a watermark would keep one of its values.",
                        "Follow another field, or add it to `unmask`.",
                    )
                gauge = gauge_of(sap, since, rule.overlap)
                self.gauges[since] = max(gauge, self.gauges.get(since, gauge), key=lambda one: one.overlap)
        if rule.points_to and all(map(self._is_here, rule.points_to.values())):
            with located_at(place("points_to")):
                self._add_pointer(rule.points_to)
        if rule.change_documents:
            with located_at(place("change_documents")):
                self._add_documents(rule.change_documents, rule, place("change_documents"))
        for key, where, known in (("where", rule.where, self.rereads), ("watch", rule.watch, self.watches)):
            conditions = self.wanted.conditions(where.bound(self.view.parameters), branch.written, f"delta.{key}")
            known += [conditions] if where and conditions not in known else []

    def _is_here(self, name: str) -> bool:
        return name in self.wanted.sap.layout.names or name not in self.landing.table.wanted.optional_fields

    def _add_pointer(self, pairs: Mapping[str, str]) -> None:
        sap = self.wanted.sap
        for name, pointer in pairs.items():
            if name not in sap.layout.key or sap.readable(pointer).length != sap.named(name).length:
                raise NexusError(
                    f"{name} is not a key field of {sap.layout.table} that {pointer} could hold.",
                    "Give key fields, each with the field that names the other row, as in `{BELNR: STBLG}`.",
                )
        self.pointers += [] if pairs in self.pointers else [dict(pairs)]

    def _add_documents(self, documents: ChangeDocuments, rule: VariantTable, place: str) -> None:
        source, name = self.view.source, documents.object_class
        selection = source.select(TableRequest(table=HEADERS, wanted=PackageTable(fields=[]), places={"": place}))
        source.readable(source.session, selection)
        # A count is the overlap of a rising number, and says nothing of time.
        gauge = gauge_of(
            selection.table, CHANGED_AT, None if (rule.overlap or "").strip("0").isdigit() else rule.overlap
        )
        if name not in self.documents or self.documents[name][0].gauges[0].overlap < gauge.overlap:
            conditions = dict.fromkeys(self.view.clients, compare(OBJECT_CLASS, "=", name))
            headers = Followed(f"{HEADERS} {name} ", selection, [gauge], conditions)
            self.documents[name] = (headers, object_id_fields(self.wanted.sap, documents))
