import socket
import ssl
import sys
import threading
import time

import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_nexus.sandbox.soap_endpoint import _xml
from airflow_provider_nexus.sandbox.table_readers import Lines
from airflow_provider_nexus.sap.connection import SapConnection
from airflow_provider_nexus.sap.session import Stopped
from airflow_provider_nexus.sap.soap_lines import NotSoap
from airflow_provider_nexus.sap.soap_messages import reply_of
from airflow_provider_nexus.sap.transport import AbapException, Call
from airflow_provider_nexus.tables.errors import NexusError, TransientError
from tests.support.sap import numbered

READ = Call("RFC_READ_TABLE", lines=["DATA"])
LOGON = {"user": "U", "password": "P", "client": "100"}


def envelope(content):
    return f'<x:Envelope xmlns:x="urn:x"><x:Body>{content}</x:Body></x:Envelope>'.encode()


@pytest.fixture
def https_sap(serve, tmp_path):
    def start(host):
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(host).configure_cert(tls)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        return serve(numbered(3), tls=tls)

    return start


def test_a_certificate_is_verified_before_the_password_is_sent(https_sap, tmp_path):
    sap = https_sap("127.0.0.1")
    with pytest.raises(NexusError, match=r"(?s)not trusted.*`ca_file`"):
        sap.read()
    assert sap.counters.logons == 0
    sap.settings["ca_file"] = str(tmp_path / "ca.pem")
    assert len(sap.read()) == 3


def test_a_certificate_for_another_host_is_refused(https_sap, tmp_path):
    sap = https_sap("erp.example.com")
    sap.settings["ca_file"] = str(tmp_path / "ca.pem")
    with pytest.raises(NexusError, match="not trusted"):
        sap.read()


def test_http_logs_on_once_and_then_uses_the_session(serve):
    sap = serve(numbered(500))
    sap.read(page_rows=50)
    assert sap.counters.logons == 1


def test_an_expired_session_is_renewed(serve):
    sap = serve(numbered(500))
    sap.on_read(lambda number, _: number == 3 and sap.system.sessions.clear())
    assert len(sap.read(page_rows=50)) == 500
    assert (sap.counters.logons, sap.counters.refused_logons) == (2, 0)


def test_a_system_without_sessions_is_read_too(serve):
    assert len(serve(numbered(200), session_cookies=False).read(page_rows=50)) == 200


def test_an_inactive_service_is_named(serve):
    sap = serve(numbered(1))
    sap.settings["url"] = sap.sandbox.url + "/elsewhere"
    with pytest.raises(NexusError, match=r"(?s)HTTP 404.*SICF"):
        sap.read()


def test_an_unreachable_system_is_a_transient_error(serve):
    sap = serve(numbered(1))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        sap.settings["url"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(TransientError, match=r"Cannot reach SAP at 127\.0\.0\.1"):
            sap.read()


def test_a_missing_driver_names_both_ways_out(serve, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyrfc", None)
    with pytest.raises(NexusError, match=r"(?s)needs the pyrfc module.*http"):
        serve(numbered(1), transport="rfc").read()


def test_a_message_server_is_reached(serve):
    sap = serve(numbered(3), transport="rfc")
    port = 3300 + int(sap.sandbox.system_number)
    sap.settings = {"ashost": None, "sysnr": None, "mshost": "127.0.0.1", "msserv": port, "group": "PUBLIC"}
    assert len(sap.read()) == 3


def test_router_and_snc_settings_reach_the_driver():
    route = {"mshost": "ms", "sysid": "PRD", "group": "PUBLIC", "saprouter": "/H/router/H/"}
    snc = {"snc_partnername": "p:CN=PRD", "snc_qop": "9", "snc_lib": "/lib/crypto.so"}
    connection = SapConnection.of("erp", {"client": 1, **route, **snc})
    assert connection.rfc_parameters("001") == {**route, **snc, "snc_mode": "1", "client": "001", "lang": "EN"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({**LOGON, "client": None, "url": "https://erp"}, "`client` is missing"),
        ({**LOGON, "ashost": "erp"}, "`sysnr`"),
        ({**LOGON, "ashost": "erp", "sysnr": "00", "sysnum": "0"}, "Did you mean `sysnr`"),
        ({**LOGON, "url": "erp:44300"}, "Set `url`"),
        ({**LOGON, "url": "https://erp", "password": ""}, "password is empty"),
        ({**LOGON, "url": "https://erp", "transport": "soap"}, "'rfc' or 'http'"),
    ],
)
def test_a_faulty_connection_is_named_with_its_remedy(settings, message):
    with pytest.raises(NexusError, match=f'(?s)^Connection "erp": .*{message}'):
        SapConnection.of("erp", settings)


def test_stopping_ends_a_call_that_is_under_way(serve, transport):
    sap = serve(numbered(1), transport=transport)
    released = threading.Event()
    with sap.sessions() as sessions:

        def hang(function, asked):
            if function == "RFC_SYSTEM_INFO":
                sessions.stop()
                released.wait(60)

        sap.system.before_call = hang
        began = time.monotonic()
        with pytest.raises(Stopped):
            sessions.all[0].call(Call("RFC_SYSTEM_INFO"))
        assert sap.counters.calls_now == 1 and time.monotonic() - began < 60
    released.set()


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\uffff"))))
def test_any_rows_survive_the_soap_reply(rows):
    assert reply_of(READ, envelope(f"<r>{_xml({'DATA': Lines('WA', 0, rows)})}</r>"))["DATA"].to_pylist() == rows


def test_empty_rows_and_line_breaks_between_items_are_read():
    reply = envelope("<r><DATA>\n<item><WA/></item>\n<item>\n <WA> a&#x26;&quot;</WA>\n</item><item/></DATA></r>")
    assert reply_of(READ, reply)["DATA"].to_pylist() == ["", ' a&"', ""]


@pytest.mark.parametrize(
    "reply",
    [
        envelope("<r><DATA><item><WA><![CDATA[a]]></WA></item></DATA></r>"),
        envelope('<r><DATA kind="table"><item><WA>a</WA></item></DATA></r>'),
        envelope("<r><DATA><item><WA>a</WA></item>")[:-20],
        b'<!DOCTYPE x [<!ENTITY a "a">]>' + envelope("<r>&a;</r>"),
    ],
)
def test_a_reply_of_unknown_shape_is_never_taken_for_no_rows(reply):
    with pytest.raises(NotSoap):
        reply_of(READ, reply)


def test_a_fault_with_only_its_text_is_the_abap_exception():
    with pytest.raises(AbapException) as raised:
        reply_of(READ, envelope("<x:Fault><faultstring>NOT_AUTHORIZED</faultstring></x:Fault>"))
    assert raised.value.key == "NOT_AUTHORIZED"
