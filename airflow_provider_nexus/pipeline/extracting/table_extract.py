"""One table on its way from SAP into the store. It runs on a thread of its own, once its parents are done."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

from airflow_provider_nexus.pipeline.extracting.approach import Approach, Way, approach_to, follows
from airflow_provider_nexus.pipeline.extracting.loaded_table import LoadedTable
from airflow_provider_nexus.pipeline.extracting.missing import Missing, is_guarded, sorted_out
from airflow_provider_nexus.pipeline.extracting.scratch import Rows, Spool, chained, text_columns
from airflow_provider_nexus.pipeline.extracting.sifting import fields_in, meeting, plainly, translated
from airflow_provider_nexus.pipeline.extracting.system_read import SystemRead
from airflow_provider_nexus.pipeline.extracting.table_plan import TablePlan
from airflow_provider_nexus.pipeline.extracting.table_reader import Found, Pass, TableReader
from airflow_provider_nexus.pipeline.extracting.wanted_rows import Link
from airflow_provider_nexus.pipeline.staging import Staging
from airflow_provider_nexus.sap.range_reader import KeyNotUnique
from airflow_provider_nexus.tables.change import ID_COLUMN


class TableExtract:
    approach: Approach

    def __init__(
        self,
        system: SystemRead,
        plan: TablePlan,
        staging: Staging,
        parents: Mapping[str, "TableExtract"],
        *,
        is_parent: bool,
    ) -> None:
        self._system = system
        self._scratch = system.scratch
        self._parents = parents
        self._is_parent = is_parent
        self._probing = threading.Lock()
        self.plan = plan
        self.reader = TableReader(system, staging, plan.landing, plan.readable)
        self.watermarks = dict(plan.before.watermarks) if plan.before else {}
        self.found = Found([], Rows(text_columns(plan.readable.selection.layout.names)))
        self.touched: Spool | None = None
        self.missing: Missing | None = None

    def read(self) -> None:
        self.plan = self.plan.under({name: parent.plan for name, parent in self._parents.items()})
        while True:
            self.approach = approach_to(self._system, self.plan, {n: p.approach for n, p in self._parents.items()})
            try:
                if self.approach.way is not Way.SKIPPED:
                    self._read_changes() if self.approach.way is Way.DELTA else self._read_all()
                return
            except KeyNotUnique:
                self._take_other_key()

    def values(self, names: Sequence[str], packages: Collection[str], within: Rows | None, *, kept: bool) -> Rows:
        """These fields of the rows that the packages want, as the table stands after this run.

        Rows outside `within` may be left out. `kept` counts in the rows that stay although SAP has lost them.
        """
        wanted = self.plan.wanted
        branches = wanted.narrower_branches(packages)
        if branches is None:
            return self._current(names, within, kept=kept)
        parts = [Rows(text_columns(names))]
        for branch in branches:
            linked = (name for link in branch.links for name in link.pairs)
            needed = list(dict.fromkeys([*names, *fields_in(wanted.sap, branch.conditions), *linked]))
            rows = meeting(self._scratch, wanted.sap, self._current(needed, within, kept=kept), branch.conditions)
            parts += [self._scratch.among(rows, self._keys([link], within)) for link in branch.links] or [rows]
        return chained(*parts)

    def _read_all(self) -> None:
        plan, loaded = self.plan, self.approach.loaded
        if not plan.view.options.narrows:
            may_follow = plan.table.mode in ("merge", "append")
            self.watermarks = plan.changes.first_watermarks(self._system, self.reader) if may_follow else {}
        is_narrowed = self.approach.way is Way.NARROWED
        looks = plan.table.mode != "append" and (is_narrowed or plan.table.on_missing != "delete" or is_guarded(plan))
        self.found = self._rows(self._passes(None))
        if loaded and looks:
            lost = loaded.columns(loaded.key_columns, not_among=self.found.identities)
            self._sort_out(loaded, self._in_scope(loaded, lost) if is_narrowed else lost)

    def _read_changes(self) -> None:
        plan, loaded, unit = self.plan, self.approach.loaded, self.approach.unit
        named = [Rows(text_columns(unit)), *plan.changes.touched(self._system, self.reader, loaded, self.watermarks)]
        for link in plan.wanted.links:
            if theirs := self._parents[link.parent].touched:
                named.append(self._as_own(link, theirs, unit))
        lost = []
        if loaded and self.approach.compares:
            present = self.reader.probe(self._passes(None), identified=True)
            named.append(present.without(loaded.columns(plan.landing.identity), self._scratch.not_among))
            lost.append(loaded.columns(loaded.key_columns, not_among=present.identities))
        self.touched = self._scratch.distinct(*(rows.select(unit) for rows in named))
        self.found = self._rows(self._passes(self.touched) if self.touched.count else [])
        if loaded and plan.table.mode != "append":
            lost += [loaded.columns(loaded.key_columns, among=self._landed(self.touched))] if self.touched.count else []
            if lost:
                self._sort_out(loaded, self._scratch.not_among(self._scratch.distinct(*lost), self.found.identities))

    def _rows(self, passes: Sequence[Pass]) -> Found:
        identified = bool(self.approach.loaded and self.plan.landing.identity)
        return self.reader.rows(passes, identified=identified, keep_cells=self._is_parent)

    def _passes(self, within: Rows | None) -> list[Pass]:
        return [
            (group, self._keys(group.links, within) if group.links else within) for group in self.plan.wanted.groups
        ]

    def _keys(self, links: Sequence[Link], within: Rows | None) -> Rows:
        """The values that the links admit, in this table's fields."""
        names = list(links[0].pairs)
        within = within if within and set(within.names) <= set(names) else None
        parts = []
        for link in {repr((link.parent, link.pairs)): link for link in links}.values():
            parent = self._parents[link.parent]
            packages = [one.package for one in links if (one.parent, one.pairs) == (link.parent, link.pairs)]
            theirs = within and translated(
                within, self.plan.wanted.sap, parent.plan.wanted.sap, {link.pairs[n]: n for n in within.names}
            )
            linked = list(dict.fromkeys(link.pairs.values()))
            values = parent.values(linked, packages, theirs, kept=not follows(self.plan, link))
            parts.append(self._as_own(link, values, names))
        keys = plainly(self.plan.wanted.sap, chained(*parts))
        return (
            self._scratch.among(keys, plainly(self.plan.wanted.sap, within)) if within else self._scratch.distinct(keys)
        )

    def _as_own(self, link: Link, rows: Rows, names: Sequence[str]) -> Rows:
        pairs = {name: link.pairs[name] for name in names}
        theirs = self._parents[link.parent].plan.wanted.sap
        return translated(rows, theirs, self.plan.wanted.sap, pairs, self.plan.landing.personal)

    def _current(self, names: Sequence[str], within: Rows | None, *, kept: bool) -> Rows:
        way, loaded, table = self.approach.way, self.approach.loaded, self.plan.table
        fresh = self.found.cells.select(names)
        keeps = table.mode == "append" or (kept and table.on_missing != "delete")
        if way is Way.NARROWED or (way is Way.FULL and not (keeps and loaded and loaded.can_restore(names))):
            return fresh
        if loaded is None or not loaded.can_restore(names):
            with self._probing:
                return self.reader.probe(self._passes(within), names).cells.select(names)
        replaced = [self.found.identities] if self.found.identities.names and table.mode != "append" else []
        if self.missing:
            replaced += [self.missing.unwanted, *([] if keeps else [self.missing.vanished])]
        gone = [rows.select(self.plan.landing.identity) for rows in replaced]
        is_findable = within and self.plan.landing.comparable(loaded.restorable(within.names)) == within.names
        among = self._landed(within) if within and is_findable else None
        old = loaded.columns(names, among, self._scratch.distinct(*gone) if gone else None, marked=keeps)
        return chained(fresh, loaded.restored(old, names))

    def _landed(self, keys: Rows) -> Rows:
        landing = self.plan.landing
        names = keys.names if landing.comparable(keys.names) == keys.names else [ID_COLUMN]
        return keys.map(lambda page: landing.landed(page.drop_null(), names), personal=())

    def _in_scope(self, loaded: LoadedTable, rows: Spool) -> Spool:
        """Those of the loaded rows that a narrowed run has surely asked for."""
        wanted, keys = self.plan.wanted, loaded.key_columns
        parts = [Rows(rows.schema)]
        for branch in [] if wanted.language_fields else wanted.branches:
            names = fields_in(wanted.sap, branch.conditions)
            if not loaded.can_restore(names):
                continue
            candidates = loaded.restored(loaded.columns(list(dict.fromkeys([*keys, *names])), rows), names, keys)
            met = meeting(self._scratch, wanted.sap, candidates, branch.conditions).select({n: f"~{n}" for n in keys})
            if not any(wanted.parents[link.parent].is_narrowed for link in branch.links):
                parts.append(met)
            for link in filter(self._can_trace, branch.links):
                asked = self._keys([link], None).select(self._traced(link))
                parts += [self._scratch.among(met, scope) for scope in (self._landed(asked), *self._orphans([link]))]
        return self._scratch.distinct(*parts)

    def _traced(self, link: Link) -> dict[str, str]:
        return {own: own for own, other in link.pairs.items() if other in self._parents[link.parent].plan.key}

    def _can_trace(self, link: Link) -> bool:
        """Whether a loaded row shows which of the parent's it belongs to."""
        own = list(self._traced(link))
        theirs = [link.pairs[name] for name in own]
        parent = self._parents[link.parent].plan.landing
        return (
            follows(self.plan, link) and self.plan.landing.comparable(own) + parent.comparable(theirs) == own + theirs
        )

    def _orphans(self, links: Sequence[Link]) -> Iterator[Rows]:
        for link in filter(self._can_trace, links):
            if missing := self._parents[link.parent].missing:
                yield missing.vanished.select({name: link.pairs[name] for name in self._traced(link)})

    def _sort_out(self, loaded: LoadedTable, lost: Spool) -> None:
        self.missing = sorted_out(self.plan, self.reader, loaded, lost, list(self._orphans(self.plan.wanted.links)))

    def _take_other_key(self) -> None:
        plan, earlier = self.plan, self.reader
        other_key = partial(plan.view.source.with_other_key, table=plan.readable, needs_key=plan.landing.has_ids)
        self.plan = plan.with_reading(self._system.slots.call(other_key))
        self.reader = TableReader(self._system, earlier.staging, self.plan.landing, self.plan.readable)
        self.reader.checkpoints, self.reader.tick = earlier.checkpoints, earlier.tick
        self.touched = None
        how = f"with the key {', '.join(self.plan.key)}" if self.plan.key else "without a key"
        self._system.run.progress.note(f"{plan.table.landed_name}: its key is not unique, so it is read {how}.")
