"""What is particular to Delta tables and to Fabric's landing zone."""

import itertools
import json
import os
import random
from contextlib import suppress

import pytest

from airflow_provider_nexus.destinations.lake import delta_table, files
from airflow_provider_nexus.destinations.lake.azure import AzureLogon, azure_storage
from airflow_provider_nexus.destinations.lake.delta_table import LakeTable
from airflow_provider_nexus.pipeline.extract import extract
from airflow_provider_nexus.pipeline.load import load
from airflow_provider_nexus.pipeline.mask import mask
from airflow_provider_nexus.pipeline.plan import plan
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.folder import Folder
from tests.support.project import files_holding
from tests.support.sap import numbered, table


def on(*names):
    return pytest.mark.parametrize("target", names, indirect=True)


class Killed(BaseException):
    pass


@on("mirror")
def test_a_reload_publishes_only_its_differences_in_files_without_gaps(target, serve, project):
    project.sap = serve(
        table("*ID:NUMC2 " + " ".join(f"F{n}:CHAR3" for n in range(15)), [(f"0{n}", *"A" * 15) for n in range(5)])
    )
    target.task()
    project.run(), project.run()
    project.sap.sql("UPDATE ZT SET F14 = 'B' WHERE ID = '01'; DELETE FROM ZT WHERE ID = '02'")
    project.run()
    mirrored = target.mirrored("ZT")
    first, second = mirrored.files
    assert mirrored.key == ["MANDT", "ID"] and "__rowMarker__" not in first.column_names
    assert second.select(["ID", "__rowMarker__"]).to_pydict() == {"ID": ["02", "01"], "__rowMarker__": [2, 4]}


@on("mirror")
def test_a_table_without_a_key_cannot_be_mirrored(target, serve, project):
    project.sap = serve(table("*ID:NUMC2", [("01",), ("01",)]))
    target.task()
    with pytest.raises(NexusError, match="ZT has no key"):
        project.run()
    assert target.tables() == set()


@on("delta", "mirror")
@pytest.mark.parametrize("seed", range(2))
def test_loads_that_die_at_any_step_end_equal_to_sap(target, serve, project, monkeypatch, seed):
    rng, fuse, numbers = random.Random(seed), [0], itertools.count(100)
    monkeypatch.setattr(delta_table, "FILE_BYTES", 1)
    monkeypatch.setattr(files, "_ROW_GROUP_BYTES", 1)

    def dying(step):
        def call(*given, **named):
            # Once dead, a process takes nothing back either.
            if fuse[0] and (isinstance(given[0], LakeTable) or "/lake" in given[0].path):
                fuse[0] = fuse[0] - 1 or -1
                if fuse[0] < 0:
                    raise Killed
            return step(*given, **named)

        return call

    for owner, name in ((Folder, "move"), (Folder, "clear"), (LakeTable, "commit"), (LakeTable, "go_back")):
        monkeypatch.setattr(owner, name, dying(getattr(owner, name)))
    project.sap = serve(numbered(12), numbered(12, "ZL"))
    target.configure(system={"page_rows": 5})
    tables = {"ZT": {}, "ZL": {"depends_on": {"table": "ZT", "fields": ["ID"]}}}
    target.task(tables, changes={"ZT": {"since": "ID", "overlap": "1", "compare_keys": "always"}})
    for step in range(1, 16):
        gone, new = rng.choice(project.sap.sql("SELECT ID FROM ZT ORDER BY ID"))[0], f"{next(numbers):010}"
        for name in tables:
            project.sap.sql(f"DELETE FROM {name} WHERE ID = '{gone}'"), project.sap.add(name, (new, "new"))
        run = project.new_run()
        plan(run, project.resolved()), extract(run, "erp"), mask(run)
        fuse[0] = 1 + (step + 5 * seed) % 11
        with suppress(Killed):
            load(run)
        fuse[0] = 0
        if target.name == "mirror":
            target.mirror.catch_up()
        load(run) if rng.random() < 0.5 else project.run()
        for name in tables:
            assert target.values(name) == sorted(project.sap.sql(f"SELECT ID, TEXT FROM {name}"))


@on("delta")
def test_a_merge_rewrites_only_the_files_that_hold_its_keys(target, serve, project, monkeypatch):
    monkeypatch.setattr(delta_table, "FILE_BYTES", 1)
    monkeypatch.setattr(files, "_ROW_GROUP_BYTES", 1)
    project.sap = serve(numbered(40))
    target.configure(system={"page_rows": 15})
    target.task(changes={"ZT": {"where": {"ID": "7"}}})
    project.run()
    before = set(target.delta("ZT").file_uris())
    project.run()
    assert len(before) > 2 and len(before - set(target.delta("ZT").file_uris())) == 1


@on("delta")
def test_a_commit_that_fails_takes_the_earlier_ones_back(target, serve, project, monkeypatch):
    project.sap = serve(numbered(3), numbered(3, "ZU"))
    target.task({"ZT": {}, "ZU": {}})
    project.run()
    project.sap.sql("DELETE FROM ZT")
    commit = LakeTable.commit

    def full_disk(self, edit):
        if self.path.endswith("ZU"):
            raise OSError(28, os.strerror(28))
        commit(self, edit)

    monkeypatch.setattr(LakeTable, "commit", full_disk)
    with pytest.raises(NexusError, match="No space left on device"):
        project.run()
    assert target.ids() == [0, 1, 2]


@on("delta")
def test_masking_leaves_no_clear_value_in_old_versions(target, serve, project):
    project.sap = serve(table("*ID:NUMC2 USNAM:CHAR12", [("01", "ZQXPLANTED")]))
    target.task()
    project.run()
    assert files_holding(project.root, "ZQXPLANTED")
    target.task(masking="pseudonymize")
    project.run()
    assert files_holding(project.root, "ZQXPLANTED") == []


@on("delta_on_azurite")
def test_a_refused_key_is_named_and_not_shown(target, serve, project, monkeypatch):
    project.sap = serve(numbered(3))
    target.task()
    wrong = target.server.connection_string.replace(target.server.key, "WlFYWlFY")
    monkeypatch.setenv("AIRFLOW_CONN_TARGET", json.dumps({"conn_type": "wasb", "extra": {"connection_string": wrong}}))
    with pytest.raises(NexusError, match=r"nexus\.yaml:\d+: Cannot") as raised:
        project.run()
    assert "WlFYWlFY" not in str(raised.value) and project.sap.counters.calls == 0


@pytest.mark.parametrize(
    "url",
    [
        "abfss://ws@onelake.dfs.fabric.microsoft.com/db/Files/LandingZone",
        "https://onelake.dfs.fabric.microsoft.com/ws/db/Files/LandingZone/",
    ],
)
def test_both_forms_of_a_onelake_address_lead_to_its_blob_endpoint(url):
    storage = azure_storage(url, AzureLogon.of_connection("", "app", "secret", {"tenant_id": "t"}), "")
    assert (storage.url, storage.folder.fs.account_host) == (
        "az://ws/db/Files/LandingZone",
        "onelake.blob.fabric.microsoft.com",
    )
    assert storage.options == {
        "account_name": "onelake",
        "endpoint": "https://onelake.blob.fabric.microsoft.com",
        "allow_http": "false",
        "tenant_id": "t",
        "client_id": "app",
        "client_secret": "secret",
    }
