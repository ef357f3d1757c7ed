"""All that can be known of a table before a row is read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from airflow_provider_nexus.pipeline.extracting.changes import Changes
from airflow_provider_nexus.pipeline.extracting.landing import Landing
from airflow_provider_nexus.pipeline.extracting.system_view import SystemView, company_codes_in
from airflow_provider_nexus.pipeline.extracting.wanted_rows import Link, WantedRows
from airflow_provider_nexus.pipeline.fingerprints import fingerprint, table_form
from airflow_provider_nexus.sap.source import ReadableTable
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.state import TableForm, TableState
from airflow_provider_nexus.workspace.package import TaskTable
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
    is_parent: bool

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

    def follows(self, link: Link) -> bool:
        """Whether the table's key holds the parent's whole key."""
        parent = self.parents[link.parent]
        held = {other for own, other in link.pairs.items() if own in self.key}
        return bool(parent.key) and set(parent.key) - {parent.wanted.sap.client_field} <= held

    @property
    def follows_any(self) -> bool:
        return any(map(self.follows, self.wanted.links))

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
