"""What Airflow asks of a provider. It is read in every Airflow process, so it imports nothing."""

from typing import Any

_CONNECTION_FIELDS = {
    "client": ("Client", "Three digits, such as 100."),
    "lang": ("Logon language", "EN by default."),
    "transport": ("Transport", "rfc needs SAP's SDK; http uses SAP's SOAP endpoint."),
    "url": ("URL", "For http, such as https://erp.example.com:44300."),
    "ca_file": ("CA file", "For https: a PEM file with the issuer of SAP's certificate."),
    "sysnr": ("System number", "For rfc to an application server, such as 00."),
    "mshost": ("Message server", "For rfc through a logon group, in place of the application server."),
    "msserv": ("Message server port", "Where the system id does not give it."),
    "sysid": ("System id", "With a message server, such as PRD."),
    "group": ("Logon group", "With a message server, such as PUBLIC."),
    "saprouter": ("SAProuter", "A route string, such as /H/router.example.com/H/."),
    "snc_partnername": ("SNC partner name", "Turns SNC on."),
    "snc_myname": ("Own SNC name", "Where it is not the default of the PSE."),
    "snc_qop": ("SNC protection level", "1, 2, 3, 8 or 9."),
    "snc_lib": ("SNC library", "The path of the cryptographic library."),
    "read_function": ("Own table reader", "A site's copy of RFC_READ_TABLE, to be used in its place."),
    "timeout": ("Call time-out", "In seconds; 660 by default."),
}


def get_provider_info() -> dict[str, Any]:
    fields: dict[str, dict[str, Any]] = {
        name: {"label": label, "description": description, "schema": {"type": ["string", "null"]}}
        for name, (label, description) in _CONNECTION_FIELDS.items()
    }
    fields["transport"]["schema"]["enum"] = ["rfc", "http", None]
    return {
        "package-name": "airflow-provider-nexus",
        "name": "Nexus",
        "description": "SAP extraction Tasks, written in YAML.",
        "hooks": [{"integration-name": "SAP", "python-modules": ["airflow_provider_nexus.hooks.sap"]}],
        "operators": [{"integration-name": "SAP", "python-modules": ["airflow_provider_nexus.operators.stages"]}],
        "connection-types": [
            {
                "connection-type": "sap",
                "hook-class-name": "airflow_provider_nexus.hooks.sap.SapHook",
                "hook-name": "SAP",
                "conn-fields": fields,
                "ui-field-behaviour": {
                    "hidden-fields": ["schema", "port"],
                    "relabeling": {"host": "Application server", "login": "User"},
                    "placeholders": {"host": "erp.example.com"},
                },
            }
        ],
        "cli": ["airflow_provider_nexus.cli.airflow_commands.get_cli_commands"],
        "config": {
            "nexus": {
                "description": "Nexus for Airflow.",
                "options": {
                    "workspace": {
                        "description": "The workspace that `airflow nexus` and SapHook use.",
                        "version_added": "0.1.0",
                        "type": "string",
                        "example": "/opt/airflow/dags/audit",
                        "default": "",
                    }
                },
            }
        },
    }
