"""`airflow nexus ...`. Airflow imports this whenever it builds its command line, so it stays light."""

import sys
from argparse import Namespace

from airflow.cli.cli_config import ActionCommand, Arg, GroupCommand


def get_cli_commands() -> list[GroupCommand]:
    workspace = Arg(("--workspace",), metavar="DIR", help="The workspace's folder; `[nexus] workspace` by default.")
    sync = ActionCommand("sync", "Create and resize the pools of the SAP systems", _sync, [workspace])
    return [GroupCommand("nexus", "Manage a Nexus workspace", [sync])]


def _sync(arguments: Namespace) -> None:
    from airflow.configuration import conf

    from airflow_provider_nexus.factory.pools import sync_pools
    from airflow_provider_nexus.tables.errors import NexusError
    from airflow_provider_nexus.workspace.loader import Workspace

    try:
        root = arguments.workspace or conf.get("nexus", "workspace", fallback=None) or "."
        print("\n".join(sync_pools(Workspace(root))))
    except NexusError as error:
        sys.exit(str(error))
