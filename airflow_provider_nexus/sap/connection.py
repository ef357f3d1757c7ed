"""How to reach one SAP system and log on to it."""

from collections.abc import Mapping
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, SecretStr, ValidationError, model_validator

from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.workspace.validation import explained
from airflow_provider_nexus.workspace.values import AnyCase, Client, Model, SapName, refusal

_RFC_ADDRESS = ("ashost", "sysnr", "mshost", "msserv", "sysid", "group", "saprouter", "gwhost", "gwserv")
_SNC = ("snc_mode", "snc_partnername", "snc_myname", "snc_qop", "snc_lib", "snc_sso")


class SapConnection(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    conn_id: str
    user: str = ""
    password: SecretStr = SecretStr("")
    client: Client = Field(description='the SAP client, such as "100"')
    lang: str = "EN"
    transport: AnyCase[Literal["rfc", "http"]] = "rfc"
    timeout: float = Field(default=660, gt=0)
    """A little over SAP's default limit for a call, so that SAP ends a slow call before we abandon it."""
    read_function: SapName | None = None

    url: str = ""
    ca_file: str = ""

    ashost: str = ""
    sysnr: str = ""
    mshost: str = ""
    msserv: str = ""
    sysid: str = ""
    group: str = ""
    saprouter: str = ""
    gwhost: str = ""
    gwserv: str = ""
    snc_mode: str = ""
    snc_partnername: str = ""
    snc_myname: str = ""
    snc_qop: str = ""
    snc_lib: str = ""
    snc_sso: str = ""

    @classmethod
    def of(cls, conn_id: str, settings: Mapping[str, Any]) -> Self:
        # Airflow's form stores the fields that were left empty.
        given = {key: value for key, value in settings.items() if value not in (None, "")}
        try:
            return cls.model_validate({"transport": "http" if "url" in given else "rfc", **given, "conn_id": conn_id})
        except ValidationError as failure:
            raise NexusError(*explained(cls, failure.errors()[-1]), place=f'Connection "{conn_id}"') from None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.transport == "http":
            address = urlsplit(self.url)
            if address.scheme not in ("http", "https") or not address.hostname or "@" in address.netloc:
                raise refusal(
                    "The http transport needs the system's address.",
                    'Set `url` to one such as "https://erp.example.com:44300", with no user or password in it.',
                )
        elif not (self.ashost and self.sysnr) and not (self.mshost and (self.sysid or self.msserv)):
            raise refusal(
                "The rfc transport needs an application server or a message server.",
                "Set the host and `sysnr`, or `mshost`, `sysid` and `group`; for HTTP, set `url`.",
            )
        # SAP counts an empty password as a wrong one.
        if not (self.user and self.password) and not (self.transport == "rfc" and self.snc_partnername):
            raise refusal("The login or the password is empty.", "Fill in both.")
        return self

    @property
    def place(self) -> str:
        return f'Connection "{self.conn_id}"'

    @property
    def address(self) -> str:
        if self.transport == "http":
            return urlsplit(self.url).netloc
        return f"{self.mshost}/{self.sysid or self.msserv}" if self.mshost else f"{self.ashost}/{self.sysnr}"

    def rfc_parameters(self, client: str) -> dict[str, str]:
        parameters = {name: getattr(self, name) for name in (*_RFC_ADDRESS, *_SNC)}
        parameters |= {"client": client, "user": self.user, "lang": self.lang}
        parameters["passwd"] = self.password.get_secret_value()
        if self.mshost:
            del parameters["ashost"], parameters["sysnr"]
        else:
            parameters["sysnr"] = self.sysnr.zfill(2)
        if self.snc_partnername:
            parameters["snc_mode"] = self.snc_mode or "1"
        return {name: value for name, value in parameters.items() if value}
