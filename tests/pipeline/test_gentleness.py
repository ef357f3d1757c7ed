import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from airflow_provider_nexus.pipeline.check import check_connected
from airflow_provider_nexus.pipeline.logons import StoredLogons
from airflow_provider_nexus.pipeline.stages import run_stages
from airflow_provider_nexus.tables.errors import NexusError, TransientError
from tests.support.project import files_holding
from tests.support.sap import numbered


@pytest.mark.parametrize(("profile", "order"), [("classic", "shuffled"), ("classic", "key"), ("patched", "shuffled")])
def test_one_table_uses_all_of_its_slots_and_no_more(serve, project, profile, order):
    project.sap = serve(numbered(20_000), profile=profile, order=order, seconds_per_row=1e-4)
    project.settings(system={"page_rows": 500})
    project.task(slots=4)
    project.run()
    assert len(project.landed()) == 20_000
    assert project.sap.counters.most_calls_at_once == 4
    assert project.sap.counters.logons == 4


def test_a_small_table_does_not_wait_for_the_largest(serve, project):
    project.sap = serve(numbered(5000, "LARGE"), numbered(150, "SMALL"))
    project.settings(system={"page_rows": 100})
    project.task({"LARGE": {}, "SMALL": {}})
    reads = project.sap.on_read(lambda number, asked: None)
    project.run()
    tables = [asked["QUERY_TABLE"] for asked in reads]
    assert "SMALL" not in tables[len(tables) // 4 :]


@pytest.fixture
def refused(serve, project, transport):
    project.sap = serve(numbered(10), transport=transport)
    project.sap.settings["password"] = "WrongPassw0rd"
    for name in ("main_task", "second", "third"):
        project.task(name=name, slots=8)
    return project


def test_a_refused_password_is_tried_once_by_all_slots_tasks_and_runs(refused):
    together = threading.Barrier(3)

    def fail_twice(name):
        together.wait()
        for _ in range(2):
            with pytest.raises(NexusError, match="SAP refused the logon of DEMO to client 100") as raised:
                refused.run(name)
            assert not isinstance(raised.value, TransientError)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fail_twice, ("main_task", "second", "third")))
    assert refused.sap.counters.refused_logons == 1
    assert files_holding(refused.root, "WrongPassw0rd") == []


def test_a_changed_connection_is_tried_again(refused):
    with pytest.raises(NexusError):
        refused.run()
    del refused.sap.settings["password"]
    assert refused.run()["load"].tables["ZT"].rows == 10


def test_a_persons_test_tries_once_and_lifts_the_block(refused):
    def check_all_tasks():
        logons = StoredLogons(refused.new_run().store, testing=True)
        names = ("main_task", "second")
        return [
            error for name in names for error in check_connected(refused.new_run(name), refused.resolved(name), logons)
        ]

    with pytest.raises(NexusError):
        refused.run()
    assert check_all_tasks()
    assert refused.sap.counters.refused_logons == 2

    refused.sap.system.password = "WrongPassw0rd"
    with pytest.raises(NexusError, match="refused"):
        refused.run()
    assert check_all_tasks() == []
    refused.run()


def test_a_password_changed_in_mid_run_is_tried_once(serve, project):
    def change_password(number, asked):
        if number == 30:
            project.sap.system.password = "new"
            project.sap.system.sessions.clear()

    project.sap = serve(numbered(20_000), seconds_per_row=1e-4)
    project.sap.settings["password"] = project.sap.system.password
    project.sap.on_read(change_password)
    project.settings(system={"page_rows": 200})
    project.task(slots=8)
    with pytest.raises(NexusError, match="refused the logon"):
        list(run_stages(project.new_run(), project.resolved()))
    assert project.sap.counters.refused_logons == 1
