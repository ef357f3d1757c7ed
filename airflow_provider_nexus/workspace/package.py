"""`packages/*.yaml`: the tables, fields and rows that a Task wants."""

from typing import Any, Self

from pydantic import Field, model_validator

from airflow_provider_nexus.workspace.values import ByName, Model, Name, OneOrMore, SapName, refusal

MAX_FILTER_VALUES = 1_000


class Filter(Model):
    """What a field must hold. The parts that are given must all be true."""

    one_of: OneOrMore[str] | None = Field(default=None, alias="in", min_length=1)
    low: str | None = Field(default=None, alias="from")
    high: str | None = Field(default=None, alias="to")
    like: str | None = None
    unless: "Filter | None" = Field(default=None, alias="not")

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, value: Any) -> Any:
        return {"in": value} if isinstance(value, str | list) else value

    @model_validator(mode="before")
    @classmethod
    def _read_nothing_as_empty(cls, value: Any) -> Any:
        # A forgotten value must not widen the filter, and `null` may be what the field holds.
        if value is None or value == {} or (isinstance(value, dict) and None in value.values()):
            raise refusal("This filter lacks a value.", 'Give one, or write "" for a blank field.')
        return value

    @property
    def values(self) -> list[str]:
        single = [value for value in (self.low, self.high, self.like) if value is not None]
        return [*(self.one_of or []), *single, *(self.unless.values if self.unless else [])]


class PackageTable(Model):
    fields: OneOrMore[SapName] | None = None
    exclude: OneOrMore[SapName] = []
    where: dict[SapName, Filter] = {}
    alias: Name | None = None
    key: OneOrMore[SapName] | None = None
    approximate: OneOrMore[SapName] = []
    as_text: OneOrMore[SapName] = []
    mask: OneOrMore[SapName] = []
    unmask: OneOrMore[SapName] = []

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.fields is not None and self.exclude:
            raise refusal("A table takes `fields` or `exclude`, not both.", "Keep one.", at="exclude")
        if both := sorted(set(self.mask) & set(self.unmask)):
            raise refusal(f"{both[0]} is in both `mask` and `unmask`.", "Keep it in one.", at="unmask")
        if sum(len(wanted.values) for wanted in self.where.values()) > MAX_FILTER_VALUES:
            raise refusal(
                f"These filters have more than {MAX_FILTER_VALUES:,} values, which SAP may refuse.",
                "Use ranges (`from`, `to`) for some of them.",
                at="where",
            )
        return self

    def named_fields(self) -> list[tuple[str, str | int, str]]:
        """Each field that this entry names: its key, its step below that key, and its name."""
        lists = ("fields", "exclude", "key", "approximate", "as_text", "mask", "unmask")
        listed = [(key, at, name) for key in lists for at, name in enumerate(getattr(self, key) or [])]
        return [*listed, *(("where", name, name) for name in self.where)]


class Package(Model):
    tables: ByName[dict[SapName, PackageTable]] = Field(
        min_length=1, description="the tables to read, such as `{T001: {}}`"
    )


class TableRequest(Model):
    """One table of a Task, with the places to name when SAP disagrees with it."""

    table: SapName
    wanted: PackageTable = PackageTable()
    places: dict[str, str] = {}
    """By `<key>.<field>`, and under "" for the table itself."""

    @property
    def landed_name(self) -> str:
        return self.wanted.alias or self.table

    def place(self, key: str = "", field: str = "") -> str:
        return self.places.get(f"{key}.{field}") or self.places.get("", "")
