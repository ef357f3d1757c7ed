import json
from datetime import date
from decimal import Decimal

import pytest
from airflow.providers_manager import ProvidersManager
from airflow.sdk import Connection

from airflow_provider_nexus.hooks.sap import SapHook
from airflow_provider_nexus.tables.errors import NexusError
from tests.support.sap import table

ITEMS = table(
    "*ID:NUMC4 DAY:DATS AMOUNT:CURR23.2", [("0001", "20240101", "-" + "9" * 20 + ".01"), ("0002", "20230231", "1")]
)


@pytest.fixture
def sap(serve, transport, monkeypatch, project):
    started = serve(ITEMS, transport=transport)
    monkeypatch.setenv("AIRFLOW_CONN_SAP_DEFAULT", json.dumps(started.sandbox.connection(transport)))
    monkeypatch.setenv("AIRFLOW__NEXUS__WORKSPACE", str(project.root))
    return started


def test_a_frame_keeps_amounts_exact_and_takes_python_values_as_filters(sap):
    frame = SapHook().get_df("zt", ["amount"], where={"DAY": {"from": date(2024, 1, 1)}, "ID": [1, 2]})
    assert frame.to_dict("records") == [{"MANDT": "100", "ID": "0001", "AMOUNT": Decimal("-" + "9" * 20 + ".01")}]


def test_an_empty_result_still_has_its_columns(sap):
    [batch] = SapHook().read_table("ZT", where={"ID": 9})
    assert (batch.num_rows, batch.schema.names) == (0, ["MANDT", "ID", "DAY", "AMOUNT"])


def test_an_invalid_date_is_loud_since_a_hook_has_no_rejects_table(sap):
    with pytest.raises(NexusError, match=r'as_text=\["DAY"\]'):
        SapHook().get_df("ZT")
    assert set(SapHook().get_df("ZT", as_text=["DAY"])["DAY"]) == {"20240101", "20230231"}


def test_a_test_of_the_connection_lifts_the_block_on_a_refused_password(sap):
    sap.system.password, right = "changed", sap.system.password
    assert SapHook().test_connection()[0] is False
    sap.system.password = right
    with pytest.raises(NexusError, match="refused the logon"):
        SapHook().get_df("ZT", ["ID"])
    assert sap.counters.refused_logons == 1
    assert Connection.get("sap_default").test_connection() == (True, "Logged on to SBX, client 100.")
    assert len(SapHook().get_df("ZT", ["ID"])) == 2


def test_a_missing_connection_is_named():
    succeeded, message = SapHook("nowhere").test_connection()
    assert not succeeded and "AIRFLOW_CONN_NOWHERE" in message


def test_airflow_knows_the_connection_type_its_form_and_the_plugin():
    from airflow.plugins_manager import get_plugin_info

    providers = ProvidersManager()
    assert {"extra__sap__client", "extra__sap__url", "extra__sap__sysnr"} <= set(providers.connection_form_widgets)
    assert "nexus" in [plugin["name"] for plugin in get_plugin_info()]
