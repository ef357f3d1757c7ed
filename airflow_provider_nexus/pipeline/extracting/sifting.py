"""SAP's conditions, applied on our side to values in SAP's form."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from airflow_provider_nexus.pipeline.extracting.scratch import Rows, Scratch, Spool
from airflow_provider_nexus.pipeline.extracting.system_view import ByClient
from airflow_provider_nexus.sap.conditions import Condition, literal
from airflow_provider_nexus.sap.dictionary import SapTable
from airflow_provider_nexus.sap.key_lists import fitted, plain
from airflow_provider_nexus.tables.sql import identifier


def fields_in(table: SapTable, conditions: ByClient) -> list[str]:
    words = {table.client_field, *(word for condition in conditions.values() for word in condition)}
    return [name for name in table.layout.names if name in words]


def plainly(table: SapTable, rows: Rows) -> Rows:
    return rows.map(lambda page: plain(table, page))


def translated(
    rows: Rows, source: SapTable, target: SapTable, pairs: Mapping[str, str], personal: Collection[str] = ()
) -> Rows:
    """As the target would store the values; `pairs` gives each of its fields with the source's."""
    fields = [(target.layout.field(own), source.layout.field(other)) for own, other in pairs.items()]
    hidden = (own for own, other in pairs.items() if own in personal or other in rows.personal)
    return rows.map(
        lambda page: pa.table({own.name: fitted(own, other, page[other.name]) for own, other in fields}).drop_null(),
        hidden,
    )


def meeting(scratch: Scratch, table: SapTable, rows: Rows, conditions: ByClient) -> Spool:
    client = identifier(table.client_field) if table.client_field else None
    tests = (f"{client or literal(own)} = {literal(own)} AND ({_sql(table, test)})" for own, test in conditions.items())
    return scratch.query(f"FROM one WHERE {' OR '.join(tests)}", one=plainly(table, rows))


def _sql(table: SapTable, condition: Condition) -> str:
    columns = {
        f.name: f"CAST({identifier(f.name)} AS DECIMAL(38, {f.decimals}))" if f.is_number else identifier(f.name)
        for f in table.layout.fields
    }
    return " ".join("''" if word == literal("") else columns.get(word, word) for word in condition) or "true"
