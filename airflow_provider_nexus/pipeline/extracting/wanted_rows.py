"""Which rows of a table a run wants, as conditions and as links to other tables."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

from airflow_provider_nexus.masking.copies import OBJECT_CLASS
from airflow_provider_nexus.pipeline.extracting.system_view import ByClient, SystemView
from airflow_provider_nexus.sap.conditions import ALWAYS, Condition, all_of, either, negated
from airflow_provider_nexus.sap.dictionary import SapTable
from airflow_provider_nexus.sap.selection import is_comparable
from airflow_provider_nexus.tables.errors import NexusError, located_at
from airflow_provider_nexus.tables.layout import Field, Kind
from airflow_provider_nexus.workspace.filters import Filter, Where, parameter_in
from airflow_provider_nexus.workspace.package import Branch, Dependency, TaskTable
from airflow_provider_nexus.workspace.rules import require_few_values


@dataclass(frozen=True)
class Link:
    parent: str
    package: str
    pairs: dict[str, str]
    """Each of the child's fields with the parent's, the client's among them."""


@dataclass(frozen=True)
class BranchRows:
    written: Branch
    where: Where
    """With the run's parameters filled in."""
    conditions: ByClient
    """They admit the fallback language too."""
    links: list[Link]
    implied: Where
    """`where`, and what the parent's filters say of the linked fields."""


@dataclass(frozen=True)
class Group:
    """Rows that one pass can ask for: those that meet the condition, and match any of the links."""

    conditions: ByClient
    links: list[Link]
    preferred: tuple[str, str] | None = None
    """Set for rows of a fallback language: the language field, and the language that ousts them."""


class WantedRows:
    def __init__(
        self, system: SystemView, table: TaskTable, sap: SapTable, parents: Mapping[str, "WantedRows"]
    ) -> None:
        """`parents` lacks the optional ones that this system does not have."""
        self._system = system
        self.sap = sap
        self.parents = {name: parents[name] for name in table.parents if name in parents}
        require_few_values(table, system.parameters)
        branches = (self._branch(written) for written in table.branches)
        self.branches = [branch for branch in branches if branch.links or not branch.written.depends_on]
        self.groups = self._groups()
        self.lasting = self.any_of(self.conditions(self._on_key(b.implied), b.written) for b in self.branches)
        """Filters on the key alone, which a row can never leave."""
        own = system.task.parameters[system.name]
        self.is_narrowed: bool = any(parent.is_narrowed for parent in self.parents.values()) or any(
            branch.where != branch.written.where.bound(own) for branch in self.branches
        )

    @property
    def links(self) -> list[Link]:
        return [link for branch in self.branches for link in branch.links]

    @property
    def language_fields(self) -> set[str]:
        return {group.preferred[0] for group in self.groups if group.preferred}

    @property
    def object_classes(self) -> set[str] | None:
        filters = [branch.implied.filters.get(OBJECT_CLASS) for branch in self.branches]
        lists = [wanted.one_of if wanted else None for wanted in filters]
        return {name.upper() for names in lists for name in names or []} if all(lists) else None

    def conditions(self, where: Where, branch: Branch, key: str = "where", day: date | None = None) -> ByClient:
        filters = {name: self._with_fallback(name, wanted) for name, wanted in where.filters.items()}
        return self._system.conditions(self.sap, Where.of(filters, where.any_of), partial(branch.place, key), day)

    def any_of(self, choices: Iterable[ByClient]) -> ByClient:
        given = list(choices)
        return {
            client: either(list(dict.fromkeys(choice[client] for choice in given)) or [ALWAYS])
            for client in self._system.clients_of(self.sap)
        }

    def moved_since(self, day: date) -> list[ByClient]:
        """The rows that moving filters have taken in, and those that they have let go."""
        moved: list[ByClient] = []
        for branch in self.branches:
            before = self.conditions(branch.where, branch.written, day=day)
            for inside, outside in ((branch.conditions, before), (before, branch.conditions)):
                only_inside = {c: all_of(inside[c], negated(outside[c])) for c in inside if inside[c] != outside[c]}
                moved += [only_inside] if only_inside and only_inside not in moved else []
        return moved

    def narrower_branches(self, packages: Collection[str]) -> list[BranchRows] | None:
        """These packages' branches, or None where they hold all of the table's rows."""
        own = [branch for branch in self.branches if branch.written.package in packages]
        unlinked = [branch.conditions for branch in own if not branch.links]
        others = [branch for branch in self.branches if branch not in own]
        holds_all = any(not any(conditions.values()) for conditions in unlinked)
        return None if holds_all or all(branch.conditions in unlinked for branch in others) else own

    def _branch(self, written: Branch) -> BranchRows:
        for _, name, wanted in (leaf for where in written.filters for leaf in where.leaves()):
            with located_at(written.place("where", name)):
                self._require_dates_on_dates(name, wanted)
        where = written.where.bound(self._system.parameters)
        with located_at(written.place("depends_on")):
            links = [self._link(written, parent) for parent in written.depends_on if parent.table in self.parents]
        implied = where.together_with(self._inherited(links[0])) if len(links) == 1 else where
        return BranchRows(written, where, self.conditions(where, written), links, implied)

    def _require_dates_on_dates(self, name: str, wanted: Filter) -> None:
        """On a text field, `today` would be taken for the word."""
        for parameter in filter(None, map(parameter_in, wanted.values)):
            is_date = self._system.task.declared[parameter].type in ("date", "period")
            if is_date and parameter in self._system.parameters and self.sap.named(name).kind is not Kind.DATE:
                raise NexusError(f"`${parameter}` holds dates, and {name} is no date field.", "Use it on a DATS field.")

    def _link(self, branch: Branch, dependency: Dependency) -> Link:
        parent = self.parents[dependency.table].sap
        pairs = {own: other for own, other in dependency.fields.items() if own != self.sap.client_field}
        for own, other in pairs.items():
            _require_matchable(self.sap.readable(own), parent.readable(other))
        if not pairs:
            raise NexusError("The client alone links no rows.", "Name the other fields that must match.")
        if self.sap.client_field and parent.client_field:
            pairs[self.sap.client_field] = parent.client_field
        return Link(dependency.table, branch.package, dict(sorted(pairs.items())))

    def _inherited(self, link: Link) -> Where:
        parent = self.parents[link.parent]
        filters = next((b.implied.filters for b in parent.branches if b.written.package == link.package), {})
        alike = {own for own, other in link.pairs.items() if self.sap.named(own) == parent.sap.named(other)}
        return Where.of(
            {
                name: wanted
                for name, wanted in filters.items()
                # Which years are current depends on the company code.
                if name in alike and ("BUKRS" in alike or not any(part.fiscal_years for part in wanted.parts()))
            }
        )

    def _on_key(self, where: Where) -> Where:
        return Where.of({name: wanted for name, wanted in where.filters.items() if name in self.sap.layout.key})

    def _has_fallback(self, name: str, wanted: Filter) -> bool:
        is_text_language = name in self.sap.layout.key and self.sap.named(name).source_type == "LANG"
        return is_text_language and bool(wanted.fallback) and len(wanted.one_of or []) == 1

    def _with_fallback(self, name: str, wanted: Filter) -> Filter:
        if not self._has_fallback(name, wanted):
            return wanted
        return wanted.model_copy(update={"one_of": [*(wanted.one_of or []), wanted.fallback]})

    def _groups(self) -> list[Group]:
        """As few as can be. A row that several hold is kept from the first."""
        asked = [group for branch in self.branches for group in self._groups_of(branch)]
        unlinked = [group.conditions for group in asked if not group.links and not group.preferred]
        if any(not any(conditions.values()) for conditions in unlinked):
            return [Group(self.any_of([]), [])]
        merged: dict[object, Group] = {None: Group(self.any_of(unlinked), [])} if unlinked else {}
        for group in sorted(asked, key=lambda group: bool(group.preferred)):
            if group.conditions not in unlinked and not any(self._holds(other, group) for other in asked):
                form = (tuple(group.conditions.values()), group.preferred, *(tuple(link.pairs) for link in group.links))
                merged[form] = replace(group, links=[*merged[form].links, *group.links]) if form in merged else group
        return list(merged.values())

    def _holds(self, group: Group, other: Group) -> bool:
        """Whether a group takes all rows under a parent, of which the other filters some."""
        if not (group.links and other.links and any(other.conditions.values())) or any(group.conditions.values()):
            return False
        link, theirs = group.links[0], other.links[0]
        is_whole = self.parents[link.parent].narrower_branches([link.package]) is None
        return is_whole and (link.parent, link.pairs) == (theirs.parent, theirs.pairs)

    def _groups_of(self, branch: BranchRows) -> Iterable[Group]:
        choices: list[tuple[ByClient, tuple[str, str] | None]] = [(branch.conditions, None)]
        for name, wanted in branch.where.filters.items():
            if self._has_fallback(name, wanted):
                first, second = (
                    self.conditions(Where.of({**branch.where.filters, name: one}, branch.where.any_of), branch.written)
                    for one in map(Filter.model_validate, (wanted.one_of, wanted.fallback))
                )
                filtering = self._system.filtering(self.sap, self._system.clients[0])
                choices = [(first, None), (second, (name, filtering.stored(self.sap.named(name), wanted.values[0])))]
        for conditions, preferred in choices:
            yield from (Group(conditions, [link], preferred) for link in branch.links)
            yield from [] if branch.links else [Group(conditions, [], preferred)]


def both(one: ByClient, other: ByClient) -> dict[str, Condition]:
    return {client: all_of(one[client], other[client]) for client in one if client in other}


def _require_matchable(own: Field, other: Field) -> None:
    is_alike = own.kind is other.kind and (own.kind is not Kind.DECIMAL or own.decimals == other.decimals)
    if not (is_alike and is_comparable(own) and is_comparable(other)):
        raise NexusError(
            f"{own.name}, a {own.source_type}, cannot be matched with {other.name}, a {other.source_type}.",
            "Link fields of one type, and no floats or strings.",
        )
