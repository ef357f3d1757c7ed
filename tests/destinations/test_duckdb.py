import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import duckdb
import pytest

from airflow_provider_nexus.pipeline.stages import run_stages
from airflow_provider_nexus.tables.errors import NexusError, TransientError
from tests.support.sap import numbered, table

HOLD = "import duckdb, sys; held = duckdb.connect(sys.argv[1], read_only=True); print(flush=True); sys.stdin.read()"


@pytest.fixture
def loaded(serve, project):
    project.sap = serve(numbered(5), numbered(3, "ZU"), table("*DAY:DATS", [("",), ("00000000",)], name="TWINS"))
    project.task({"ZT": {}, "ZU": {}})
    project.run()
    project.sap.system.database.query("DELETE FROM ZT WHERE ID > '0000000001'")
    return project


def as_a_person(project, sql):
    with duckdb.connect(project.warehouse) as connection:
        connection.execute(sql)


@contextmanager
def another_program_reading(path):
    with subprocess.Popen([sys.executable, "-c", HOLD, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield holder


def test_overwrite_mirrors_the_task_and_spares_all_else(loaded):
    as_a_person(loaded, "CREATE TABLE main_task.notes AS SELECT 1; CREATE VIEW mine AS FROM main_task.ZT")
    loaded.task({"ZT": {}})
    loaded.run()
    assert loaded.query("SELECT count(*) FROM mine") == [(2,)]
    names = {name for (name,) in loaded.query("SELECT table_name FROM duckdb_tables()")}
    assert names == {"ZT", "notes", "NEXUS_STATE", "NEXUS_REJECTS"}


def test_a_load_that_fails_at_its_last_table_changes_none(loaded):
    state = loaded.query("FROM main_task.NEXUS_STATE")
    loaded.task({"ZT": {}, "TWINS": {}})
    with pytest.raises(NexusError, match="same key"):
        loaded.run()
    assert (len(loaded.landed()), len(loaded.landed("ZU"))) == (5, 3)
    assert loaded.query("FROM main_task.NEXUS_STATE") == state


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_a_persons_table_is_never_replaced(loaded, kind):
    as_a_person(loaded, f"DROP TABLE main_task.ZT; CREATE {kind} main_task.zt AS SELECT 42")
    calls = loaded.sap.counters.calls
    with pytest.raises(NexusError, match=r"main_task\.ZT in .* was not made by Nexus"):
        loaded.run()
    assert loaded.query("FROM main_task.zt") == [(42,)]
    assert loaded.sap.counters.calls == calls


def test_tasks_share_a_schema_but_no_table(loaded):
    loaded.task({"ZT": {"alias": "copy"}}, name="other", schema="main_task")
    loaded.run("other"), loaded.run()
    assert len(loaded.landed("copy")) == 2
    loaded.task({"ZT": {}}, name="other", schema="MAIN_TASK")
    with pytest.raises(NexusError, match=r"belongs to Task audit\.main_task"):
        loaded.run("other")


def test_a_file_that_another_program_holds_is_waited_for(loaded):
    with another_program_reading(loaded.warehouse) as holder:
        run = loaded.new_run()
        run.progress.note = lambda text: f"PID {holder.pid}" in text and holder.stdin.close()
        list(run_stages(run, loaded.resolved()))
    assert len(loaded.landed()) == 2


def test_a_program_that_goes_on_holding_the_file_is_named(loaded):
    loaded.settings(destination={"wait_seconds": 0.3})
    with another_program_reading(loaded.warehouse) as holder, pytest.raises(TransientError) as raised:
        loaded.run()
    assert f"(PID {holder.pid})" in str(raised.value) and str(raised.value).startswith("nexus.yaml:")
    assert len(loaded.landed()) == 5


def test_tasks_queue_for_one_file(loaded):
    loaded.settings(destination={"wait_seconds": 0})
    names = [f"task{n}" for n in range(4)]
    for name in names:
        loaded.task(name=name)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(loaded.run, names))
    assert [len(loaded.landed(schema=name)) for name in names] == [2] * 4


def test_a_file_that_is_no_database_is_left_as_it_is(loaded):
    loaded.warehouse.write_text("a,b\n1,2\n")
    with pytest.raises(NexusError, match=r"nexus\.yaml:\d+: Cannot use"):
        loaded.run()
    assert loaded.warehouse.read_text() == "a,b\n1,2\n"
