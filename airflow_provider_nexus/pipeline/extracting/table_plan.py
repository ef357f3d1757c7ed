"""All that can be known of a table before a row is read, with every fault that this shows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from airflow_provider_nexus.pipeline.extracting.changes import Changes
from airflow_provider_nexus.pipeline.extracting.landing import Landing
from airflow_provider_nexus.pipeline.extracting.sifting import fields_in
from airflow_provider_nexus.pipeline.extracting.system_view import SystemView, company_codes_in
from airflow_provider_nexus.pipeline.extracting.wanted_rows import WantedRows
from airflow_provider_nexus.pipeline.run import fingerprint, table_form
from airflow_provider_nexus.sap.dictionary import NoSuchTable
from airflow_provider_nexus.sap.selection import Selection
from airflow_provider_nexus.sap.source import ReadableTable
from airflow_provider_nexus.tables.errors import NexusError, TransientError, raise_all
from airflow_provider_nexus.tables.state import SystemState, TableForm, TableState
from airflow_provider_nexus.workspace.package import TaskTable
from airflow_provider_nexus.workspace.package_file import parents_first
from airflow_provider_nexus.workspace.variants import interval_of

_SCHEDULING = {"overlap", "compare_keys", "refresh_every"}


@dataclass(frozen=True)
class TablePlan:
    view: SystemView
    table: TaskTable
    wanted: WantedRows
    readable: ReadableTable
    changes: Changes
    parents: Mapping[str, "TablePlan"]
    before: TableState | None

    @property
    def landing(self) -> Landing:
        return self.changes.landing

    @property
    def key(self) -> tuple[str, ...]:
        return self.readable.selection.key

    @property
    def form(self) -> TableForm:
        return table_form(self.view.task, self.table, self.view.keys)

    @cached_property
    def fingerprint(self) -> str:
        """Of the rows that the Task asks for, as written, and of the rules that keep them current."""
        own = self.view.task.parameters[self.view.name]
        branches = [
            (
                [where.bound(own).model_dump(exclude_none=True) for where in written.filters],
                [parent.model_dump() for parent in written.depends_on],
                written.delta and written.delta.model_dump(exclude=_SCHEDULING | {"where", "watch"}),
            )
            for written in self.table.branches
        ]
        parents = [parent.fingerprint for parent in self.parents.values()]
        settings = (self.table.mode, self.table.on_missing, self.view.clients, sorted(self.changes.gauges))
        filters = (wanted for branch in self.table.branches for *_, wanted in branch.where.bound(own).leaves())
        has_years = any(part.fiscal_years for wanted in filters for part in wanted.parts())
        return fingerprint(self.view.keys, branches, parents, settings, has_years and company_codes_in(own))

    def interval(self, key: str) -> timedelta | None:
        """The shortest `compare_keys` or `refresh_every` of any package."""
        given = [getattr(branch.delta, key, None) for branch in self.table.branches]
        if key == "refresh_every" and None in given:
            return None
        return min(map(interval_of, filter(None, given)), default=None)

    def under(self, parents: Mapping[str, "TablePlan"]) -> "TablePlan":
        """With the parents as their reading has left them."""
        return replace(self, parents=parents)

    def with_reading(self, readable: ReadableTable) -> "TablePlan":
        """For a table whose key has proved not unique."""
        landing = replace(self.landing, selection=readable.selection)
        plan = replace(self, readable=readable, changes=self.changes.of(landing))
        plan.require_possible()
        return plan

    def require_possible(self) -> None:
        self.landing.require_possible()
        if self.table.mode == "append" and not self.key and any(map(self.changes.has_rule, self.wanted.branches)):
            raise NexusError(
                f"{self.table.table} has no key, so a delta could not tell which rows it has appended already.",
                "Add `key: [...]` with fields that tell its rows apart.",
                place=self.table.place(),
            )
        if len(self.wanted.groups) > 1 and not self.readable.selection.key:
            packages = " and ".join(dict.fromkeys(f'"{branch.package}"' for branch in self.table.branches))
            raise NexusError(
                f"{packages} ask for rows of {self.table.table} in several ways, and it has no key to merge them by.",
                "Add `key: [...]` with fields that tell its rows apart.",
                place=self.table.place(),
            )


def planned_tables(view: SystemView, before: SystemState | None) -> dict[str, TablePlan]:
    """Parents first, without the optional tables that the system lacks and those that the run leaves out."""
    view.require_company_codes()
    tables = {table.table: table for table in view.task.tables}
    order = parents_first({name: table.parents for name, table in tables.items()}, {})
    needed = set(view.options.tables or tables)
    for name in reversed(order):
        needed |= set(tables[name].parents) if name in needed else set()
    errors: list[NexusError] = []
    failed: set[str] = set()
    wanted: dict[str, tuple[Selection, WantedRows]] = {}
    plans: dict[str, TablePlan] = {}
    for is_second_round in (False, True):
        for table in (tables[name] for name in order if name in needed - failed):
            try:
                if failed & set(table.parents):
                    failed.add(table.table)
                elif not is_second_round:
                    selection = view.source.select(table)
                    known = {name: rows for name, (_, rows) in wanted.items()}
                    wanted[table.table] = (selection, WantedRows(view, table, selection.table, known))
                elif table.table in wanted:
                    plans[table.table] = _planned(view, table, wanted, plans, before)
            except NexusError as error:
                if isinstance(error, TransientError) or error.place == view.source.session.connection.place:
                    raise
                if not (isinstance(error, NoSuchTable) and table.wanted.optional and error.table == table.table):
                    errors.append(error)
                    failed.add(table.table)
    raise_all(errors)
    return plans


def _planned(
    view: SystemView,
    table: TaskTable,
    all_wanted: Mapping[str, tuple[Selection, WantedRows]],
    plans: Mapping[str, TablePlan],
    system_before: SystemState | None,
) -> TablePlan:
    selection, wanted = all_wanted[table.table]
    before = system_before.tables.get(table.table) if system_before else None
    if before and (before.layout.table, before.is_stored) != (table.landed_name, table.wanted.store):
        before = None
    if before and table.wanted.key is None and table.mode != "overwrite":
        # A key that once proved not unique stays as it was settled.
        may_widen = table.wanted.fields is None or view.task.task.layout == "nexus_id"
        if before.sap_key == () or (may_widen and before.sap_key == selection.widened().key):
            selection = selection.with_key(before.sap_key)
    helpers = {name for link in wanted.links for name in link.pairs}
    for link in (link for _, rows in all_wanted.values() for link in rows.links if link.parent == table.table):
        helpers |= set(link.pairs.values())
        for branch in wanted.narrower_branches([link.package]) or []:
            helpers |= set(fields_in(wanted.sap, branch.conditions))
    selection = replace(selection, helpers=tuple(sorted(helpers)))
    selection = selection if table.wanted.store else selection.only(selection.helpers)
    landing = Landing(view, table, selection, wanted.object_classes)
    changes = Changes(view, wanted, landing, before)
    readable = view.source.readable(view.source.session, selection)
    plan = TablePlan(view, table, wanted, readable, changes, {name: plans[name] for name in wanted.parents}, before)
    plan.require_possible()
    return plan
