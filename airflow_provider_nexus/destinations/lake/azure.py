"""Folders in Azure Data Lake Storage and in OneLake."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from adlfs import AzureBlobFileSystem
from azure.core import MatchConditions
from azure.core.exceptions import AzureError, ResourceExistsError
from azure.identity import ClientSecretCredential, DefaultAzureCredential
from azure.storage.filedatalake import FileSystemClient

from airflow_provider_nexus.destinations.lake.storage import Storage
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.tables.folder import Folder


@dataclass
class AzureLogon:
    """With no key, token or secret, the worker's own Azure identity logs on."""

    account: str = ""
    endpoint: str = ""
    key: str = field(default="", repr=False)
    sas_token: str = field(default="", repr=False)
    tenant: str = ""
    client: str = ""
    secret: str = field(default="", repr=False)

    @classmethod
    def of_connection(cls, host: str, login: str, password: str, extra: dict[str, Any]) -> "AzureLogon":
        """From any of the Azure provider's types `adls`, `wasb` and `azure`."""
        extra = {re.sub("^extra__.*?__", "", name): str(value) for name, value in extra.items() if value}
        if text := extra.get("connection_string"):
            parts = {name.strip().lower(): value for name, _, value in (one.partition("=") for one in text.split(";"))}
            names = ("accountname", "blobendpoint", "accountkey", "sharedaccesssignature")
            return cls(*(parts.get(name, "") for name in names))
        endpoint = extra.get("account_url") or (host if "://" in host else "")
        account = extra.get("account_name") or ("" if "://" in host else host.partition(".")[0])
        if tenant := extra.get("tenant_id") or extra.get("tenantId"):
            return cls(account, endpoint, tenant=tenant, client=login, secret=password)
        key = password or extra.get("account_key") or extra.get("shared_access_key", "")
        sas_token = key if "sig=" in key else extra.get("sas_token", "")
        return cls(account or login, endpoint, "" if sas_token else key, sas_token.rpartition("?")[2])


def azure_storage(url: str, logon: AzureLogon, place: str) -> Storage:
    container, host, path = _parts(url)
    account = host.partition(".")[0] or logon.account
    if not (container and account):
        remedy = "Write it as abfss://<container>@<account>.dfs.core.windows.net/<folder>."
        raise NexusError(f"{url} does not name a container and an account.", remedy, place=place)
    endpoint = (logon.endpoint or f"https://{host or f'{account}.blob.core.windows.net'}").replace(".dfs.", ".blob.", 1)
    endpoint = endpoint.rstrip("/")
    options = {
        "account_name": account,
        "endpoint": endpoint,
        "allow_http": str(endpoint.startswith("http:")).lower(),
        "account_key": logon.key,
        "sas_token": logon.sas_token,
        "tenant_id": logon.tenant,
        "client_id": logon.client,
        "client_secret": logon.secret,
    }
    options = {name: value for name, value in options.items() if value}
    if logon.key or logon.sas_token:
        proof = f"AccountKey={logon.key}" if logon.key else f"SharedAccessSignature={logon.sas_token}"
        reaching: dict[str, Any] = {"connection_string": f"AccountName={account};{proof};BlobEndpoint={endpoint}"}
    else:
        principal = {name: options.get(name) for name in ("tenant_id", "client_id", "client_secret")}
        reaching = {"account_name": account, "account_host": urlsplit(endpoint).netloc, "anon": False, **principal}

    def rename(name: str, to: str) -> None:
        # The Blob API could only copy, and a copy shows before it is whole.
        source, target = (f"{path}/{one}".lstrip("/") for one in (name, to))
        dfs = endpoint.replace(".blob.", ".dfs.", 1)
        with FileSystemClient(dfs, container, _credential(account, logon)) as files:
            # A rename makes no folders, and one that exists must stay as it is.
            with suppress(ResourceExistsError):
                files.create_directory(target.rpartition("/")[0], match_condition=MatchConditions.IfMissing)
            files.get_file_client(source).rename_file(
                f"{container}/{target}", match_condition=MatchConditions.IfMissing
            )

    root = f"{container}/{path}".rstrip("/")
    folder = Folder(AzureBlobFileSystem(**reaching, use_listings_cache=False), root, place)
    signatures = re.findall("sig=([^&]+)", f"{logon.sas_token}&{unquote(logon.sas_token)}")
    secrets = [secret for secret in (logon.key, logon.secret, *signatures) if secret]
    return Storage(folder, f"az://{root}", rename, options, secrets, (AzureError,))


def _parts(url: str) -> tuple[str, str, str]:
    """Container, host and folder, also from the https address that Fabric shows."""
    parts = urlsplit(url)
    path = unquote(parts.path).strip("/")
    if parts.scheme == "https":
        container, _, path = path.partition("/")
        return container, parts.netloc, path
    container, _, host = parts.netloc.partition("@")
    return container, host, path


def _credential(account: str, logon: AzureLogon) -> Any:
    if logon.key:
        return {"account_name": account, "account_key": logon.key}
    if logon.tenant:
        return ClientSecretCredential(logon.tenant, logon.client, logon.secret)
    return logon.sas_token or DefaultAzureCredential()
