"""`tasks/*.yaml`: what to read, how to mask it, and where it goes."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from airflow_provider_nexus.workspace.moving import duration_of
from airflow_provider_nexus.workspace.schedule import Schedule
from airflow_provider_nexus.workspace.settings import Clients, Masking
from airflow_provider_nexus.workspace.values import (
    AnyCase,
    ByName,
    Filled,
    Model,
    Name,
    OneOrMore,
    RelativePath,
    refusal,
)
from airflow_provider_nexus.workspace.variants import FULL, OnMissing

Trim = Literal["end", "both", "start", "none"]

_DELIMITERS = {"comma": ",", "tab": "\t", "\\t": "\t", "pipe": "|", "hash": "#", "semicolon": ";"}


def _delimiter(value: Any) -> str:
    delimiter = _DELIMITERS.get(str(value).lower(), value)
    if delimiter not in _DELIMITERS.values():
        raise refusal(
            "This is not a delimiter that exports offer.",
            'Give ",", ";", "|" or "#" in quotes, or one of comma, semicolon, pipe, hash and tab.',
        )
    return str(delimiter)


def _address(text: str) -> str:
    if not re.fullmatch(r"[^\s@<>,;]+@[^\s@<>,;]+", text.strip()):
        raise refusal(f'"{text}" is not one mail address.', "Give a list, such as `[a@example.com, b@example.com]`.")
    return text.strip()


def _timeout(text: str) -> str:
    if not timedelta(minutes=1) <= (duration_of(text) or timedelta()) <= timedelta(days=30):
        raise refusal(f'"{text}" is not a time-out.', "Give 1m to 30d, such as 90m or 6h.")
    return text


MailAddress = Annotated[str, AfterValidator(_address)]
Label = Annotated[Filled, Field(max_length=100)]


class SystemUse(Model):
    slots: int = Field(default=1, ge=1)
    clients: Clients | None = None
    parameters: dict[str, Any] = {}


class PackageUse(Model):
    initial: Name = FULL
    delta: Name | None = None


class CsvExport(Model):
    format: AnyCase[Literal["csv"]] = Field(description="csv")
    path: RelativePath | None = None
    delimiter: Annotated[str, BeforeValidator(_delimiter)] = ","
    limit: int = Field(default=0, ge=0)
    header: bool = True
    folder_per_run: bool = False
    formula_guard: bool = True
    aliases: dict[Filled, Name] = {}


class Task(Model):
    type: AnyCase[Literal["extraction", "replication"]] = Field(description="extraction or replication")
    description: str = ""
    systems: ByName[dict[Name, SystemUse]] = Field(
        min_length=1, description="the systems to read, such as `{erp: {slots: 2}}`"
    )
    masking: AnyCase[Masking] = Field(description="none, anonymize or pseudonymize")
    destination: Name = Field(description="one of the destinations in nexus.yaml")
    strategy: Name = "overwrite"
    on_missing: OnMissing = "delete"
    schema_name: Name | None = Field(default=None, alias="schema")
    layout: AnyCase[Literal["sap_keys", "nexus_id"]] = "sap_keys"
    trim: AnyCase[Trim] = "end"
    client_in_key: bool = True
    packages: ByName[dict[Name, PackageUse]] = Field(
        min_length=1, description="the packages to read, such as `{invoices: {}}`"
    )
    parameters: dict[str, Any] = {}
    schedule: Schedule | None = None
    active: bool = True
    owner: Label | None = None
    tags: OneOrMore[Label] = []
    retries: int = Field(default=2, ge=0, le=20)
    timeout: Annotated[str, AfterValidator(_timeout)] = "24h"
    notify: OneOrMore[MailAddress] = []
    exports: list[CsvExport] = []

    @property
    def active_schedule(self) -> Schedule | None:
        return self.schedule if self.active else None

    def day_at(self, time: datetime) -> date:
        return (self.schedule or Schedule()).local(time).date()
