"""What is particular to PostgreSQL, SQL Server and Snowflake: limits, rights and faults."""

import json
import os
import socket
import sys
from datetime import UTC, datetime

import psycopg
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_nexus.destinations import mssql_limits
from airflow_provider_nexus.destinations.mssql import MsSqlSession
from airflow_provider_nexus.destinations.postgres import PostgresSession
from airflow_provider_nexus.pipeline import table_changes
from airflow_provider_nexus.sandbox.activity import Activity
from airflow_provider_nexus.sandbox.company import generate_company
from airflow_provider_nexus.tables.errors import NexusError, TransientError
from airflow_provider_nexus.tables.layout import Field, Kind, Layout
from tests.support.sap import numbered, table
from tests.support.standins.sql_server import syntax_errors

PLANTED = "ZQXPLANTED"


def on(*names):
    return pytest.mark.parametrize("target", names, indirect=True)


@pytest.fixture
def loaded(target, serve, project):
    project.sap = serve(numbered(3))
    target.task()
    project.run()
    project.sap.sql(f"UPDATE ZT SET TEXT = '{PLANTED}'")
    return target


def failure(target, kind=NexusError):
    """Which leaves the old rows, and tells no secret and no value."""
    with pytest.raises(NexusError) as raised:
        target.project.run()
    text = str(raised.value)
    assert type(raised.value) is kind and text.startswith("nexus.yaml:") and "ZQX" not in text
    return text


def log_on(monkeypatch, **changed):
    monkeypatch.setenv("AIRFLOW_CONN_TARGET", json.dumps({**json.loads(os.environ["AIRFLOW_CONN_TARGET"]), **changed}))


@on("postgres", "mssql")
def test_a_table_has_a_primary_key_and_keeps_its_grants_and_indexes(loaded, serve, project):
    name = loaded.table("ZT")
    loaded.sql(f"CREATE INDEX mine ON {name} ({loaded.quoted('TEXT')}); GRANT SELECT ON {name} TO PUBLIC")
    project.run()
    project.sap = serve(table("*ID:NUMC12 TEXT:CHAR40 NEW:INT4", [("000000000001", "A", "1")]))
    project.run()
    catalog = f"FROM information_schema.{{}} WHERE table_schema = '{loaded.schema}' AND table_name = 'ZT'"
    assert loaded.sql(f"SELECT 1 AS n {catalog.format('table_constraints')} AND constraint_type = 'PRIMARY KEY'")
    assert loaded.sql(f"SELECT 1 AS n {catalog.format('table_privileges')} AND grantee = 'PUBLIC'")
    assert loaded.sql("SELECT 1 AS n FROM pg_indexes WHERE indexname = 'mine'")


@on("postgres", "mssql", "snowflake")
def test_the_built_in_payables_and_their_export_equal_those_from_duckdb(target, serve, project):
    project.sap = serve(database=generate_company(40))
    project.settings(destinations={"warehouse": target.settings, "file": {"type": "duckdb", "path": "own.duckdb"}})
    shared = {"masking": "pseudonymize", "exports": [{"format": "csv"}], "type": "extraction"}
    target.task(strategy="merge", packages={"payables": {"delta": "changes"}}, **shared)
    target.task(name="plain", destination="file", packages=["payables"], **shared)
    project.run()
    company = Activity(project.sap.system.database, datetime.now(UTC).date())
    company.post(2), company.clear(2), company.reset(2), company.delete(2), company.change_vendors(2)
    assert project.read()["BSEG"].read == "delta"
    project.run("plain")
    files = sorted((project.exports / "plain").iterdir())
    assert len(files) > 5
    for file in files:
        assert (project.exports / "main_task" / file.name).read_bytes() == file.read_bytes(), file.name


@on("postgres", "mssql")
def test_a_wrong_password_or_a_server_that_is_down_is_named(loaded, monkeypatch):
    log_on(monkeypatch, password="ZQXWRONG")
    assert "Mend the connection's user" in failure(loaded)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        log_on(monkeypatch, port=closed.getsockname()[1])
        assert "Run again when" in failure(loaded, TransientError)


@on("postgres")
def test_a_missing_right_shows_before_sap_is_read(target, serve, project, monkeypatch):
    project.sap = serve(numbered(3))
    target.task()
    target.sql(f"CREATE ROLE {target.schema} LOGIN PASSWORD 'ZQXSECRET'")
    with monkeypatch.context() as patch:
        log_on(patch, login=target.schema, password="ZQXSECRET")
        assert "permission denied for database" in failure(target) and project.sap.counters.calls == 0
    target.sql(f"CREATE SCHEMA {target.schema} AUTHORIZATION {target.schema}")
    log_on(monkeypatch, login=target.schema, password="ZQXSECRET")
    project.run()
    assert target.ids() == [0, 1, 2]


@on("postgres")
def test_postgres_faults_fail_the_load_with_their_cause(loaded, project, monkeypatch):
    before, name = loaded.values(), loaded.table("ZT")
    loaded.sql(f"""ALTER TABLE {name} ADD CONSTRAINT only_rows CHECK ("TEXT" LIKE 'row%')""")
    assert "Cannot load ZT. PostgreSQL refuses a value (only_rows): CheckViolation" in failure(loaded)
    loaded.sql(f"ALTER TABLE {name} DROP CONSTRAINT only_rows")

    loaded.sql(
        "CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE disk_full; END$$;"
        f"CREATE TRIGGER filling BEFORE INSERT ON {name} EXECUTE FUNCTION full_disk()"
    )
    assert "Make room on the server" in failure(loaded, TransientError)
    loaded.sql("DROP FUNCTION full_disk CASCADE")

    conformed = table_changes.conformed
    others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    with monkeypatch.context() as patch:
        patch.setattr(
            table_changes,
            "conformed",
            lambda *given: loaded.sql(f"SELECT pg_terminate_backend(pid) {others}") and conformed(*given),
        )
        assert "Run again when" in failure(loaded, TransientError)
    assert loaded.values() == before


@on("postgres")
def test_a_nul_character_is_named_by_its_field(loaded, serve, project):
    project.sap = serve(table("*ID:NUMC10 TEXT:CHAR20~", [("0000000001", "ZQX\0A")]), transport="rfc")
    assert "Cannot load ZT. A value of TEXT has a NUL character" in failure(loaded)
    assert loaded.ids() == [0, 1, 2]


@on("mssql")
@pytest.mark.parametrize(
    ("number", "text", "kind", "words"),
    [
        (229, "The INSERT permission was denied on the object 'ZT'", NexusError, "permission was denied"),
        (1105, "Could not allocate space: the filegroup is full", TransientError, "Make room"),
        (547, f"The statement conflicted with a constraint: {PLANTED}", NexusError, "error 547"),
        (0, "", TransientError, "connection has failed"),
    ],
)
def test_sql_server_faults_fail_the_load_with_their_cause(loaded, number, text, kind, words):
    before = loaded.values()
    loaded.server.refuse(r"^INSERT INTO \S+\[ZT\]", number, text)
    message = failure(loaded, kind)
    assert "ZT" in message and words in message and loaded.values() == before


@on("mssql")
@pytest.mark.parametrize(
    ("fields", "value", "words"),
    [
        (" ".join(f"F{n}:CHAR1" for n in range(1_030)), "A", "1,032 columns, and SQL Server allows 1,024"),
        (" ".join(f"*F{n}:CHAR1" for n in range(32)), "A", "34 columns, and SQL Server allows 32"),
        (" ".join(f"F{n}:DEC31" for n in range(480)), "1", "and SQL Server allows 8,060"),
        (" ".join(f"F{n}:CHAR12" for n in range(320)), "ZQXZQXZQXZQX", "and SQL Server allows 8,060"),
    ],
    ids=["columns", "key columns", "fixed row", "filled row"],
)
def test_sql_servers_limits_are_checked_before_any_write(target, serve, project, fields, value, words):
    project.sap = serve(table(f"*ID:NUMC2 {fields}", [("01", *[value] * len(fields.split()))]))
    target.task()
    assert words in failure(target)
    assert not any("[ZT]" in statement for statement in target.server.statements)


def test_a_key_is_measured_in_sql_servers_bytes():
    def keyed(length):
        return Layout("ZT", (Field("K", Kind.TEXT, length),), ("K",))

    assert [MsSqlSession(None).key_clause(keyed(n)).split()[2] for n in (450, 451)] == ["CLUSTERED", "NONCLUSTERED"]
    with pytest.raises(NexusError, match="1,702 bytes"):
        mssql_limits.require_fitting(keyed(851))
    with pytest.raises(NexusError, match="longer than the 3"):
        mssql_limits.require_holdable(keyed(3), pa.record_batch({"K": ["äöü", "😀😀"]}))


@on("mssql")
def test_every_text_column_of_sql_server_tells_letter_case_apart(loaded):
    created = " ".join(statement for statement in loaded.server.statements if statement.startswith("CREATE TABLE"))
    assert created.count("nvarchar") == created.count("COLLATE Latin1_General_100_BIN2") > 0
    assert "46010" in syntax_errors(["DELETE FROM a USING b WHERE 1 = 1"])


@on("snowflake")
def test_a_file_that_does_not_reach_snowflake_fails_the_load(loaded, monkeypatch):
    from airflow_provider_nexus.destinations.snowflake import SnowflakeSession

    before, execute = loaded.values(), SnowflakeSession.execute
    monkeypatch.setattr(SnowflakeSession, "execute", lambda self, sql: [] if sql[:4] == "COPY" else execute(self, sql))
    assert "has taken 0 of 3 rows" in failure(loaded, TransientError) and loaded.values() == before
    assert not loaded.sql("SELECT 1 FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_NAME LIKE 'NEXUS_ARRIVING%'")


@on("mssql")
def test_a_driver_that_garbles_text_is_refused(loaded, monkeypatch):
    monkeypatch.setattr("airflow_provider_nexus.destinations.mssql.version", lambda name: "2.4.8")
    assert "pip install 'pymssql>=2.6.1'" in failure(loaded)


@on("postgres")
def test_a_missing_extra_or_a_connection_of_another_type_gives_the_remedy(loaded, monkeypatch):
    log_on(monkeypatch, conn_type="mysql")
    assert "Make it a connection of type `postgres`" in failure(loaded)
    monkeypatch.setitem(sys.modules, "airflow_provider_nexus.destinations.postgres", None)
    assert "pip install '.[postgres]'" in failure(loaded)


@given(st.lists(st.none() | st.text('\\.N"\t\r\n, \ufeffé😀a', max_size=4), min_size=1, max_size=6))
def test_any_text_comes_back_from_postgres_as_it_went(postgres_server, texts):
    layout = Layout("T", (Field("TEXT", Kind.TEXT),), ())
    with psycopg.connect(postgres_server.url()) as connection:
        session = PostgresSession(connection)
        staged = session.stage(layout, [pa.record_batch([texts], schema=layout.schema)])
        assert [text for (text,) in session.execute(f"SELECT * FROM {staged.sql}")] == texts
        assert next(session.batches(f"SELECT * FROM {staged.sql}", layout))["TEXT"].to_pylist() == texts
