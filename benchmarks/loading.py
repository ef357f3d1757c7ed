"""Loading the same rows into each destination, and into PostgreSQL by its usual ways."""

import argparse
import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import duckdb
import yaml

from airflow_provider_nexus.sandbox.database import Database
from airflow_provider_nexus.sandbox.server import Sandbox
from airflow_provider_nexus.sandbox.system import SapSystem
from benchmarks.contenders import metered, nexus_run, workspace
from benchmarks.markdown import heading, row
from benchmarks.tables import fill, mixed_layout
from tests.support.servers import postgres
from tests.support.standins import sql_server

_BY_ROW = 50
"""`insert_rows` gets one row in so many, and its time is scaled."""


def loading(options: argparse.Namespace) -> None:
    rows, database = round(1_000_000 * options.scale), Database()
    fill(database, mixed_layout(options.seed), "ZT", rows, options.seed)
    with ExitStack() as running:
        folder = running.enter_context(workspace({"tables": ["ZT"]}, slots=2))
        with Sandbox(SapSystem(database)) as sandbox:
            nexus_run(sandbox, folder, "ZT")
        with duckdb.connect(folder / "warehouse.duckdb", read_only=True) as warehouse:
            (folder / "state.json").write_text(warehouse.sql("SELECT STATE FROM bench.NEXUS_STATE").fetchall()[0][0])
            warehouse.execute(f"COPY bench.ZT TO '{folder}/rows.parquet' (ROW_GROUP_SIZE 20000, COMPRESSION lz4)")
        environment = _with_connections(running, folder)

        def timed(way: str, count: int, destination: str = "postgres") -> dict[str, dict[str, float]]:
            settings = yaml.safe_load((folder / "nexus.yaml").read_text())
            local = {"path": f"{destination}{count}"}
            place = local if destination in ("duckdb", "adls", "fabric_mirror") else {"conn_id": destination}
            settings["destinations"]["warehouse"] = {"type": destination, **place}
            (folder / "nexus.yaml").write_text(yaml.safe_dump(settings))
            _, peak, output = metered(["-m", "benchmarks.loaders", way, str(folder), str(count)], environment)
            return json.loads(output.splitlines()[-1]) | {"peak": peak}

        heading("Into PostgreSQL", "Seconds", "Times Nexus", "Peak MB, a tenth of the rows", "Peak MB")
        small, own = timed("nexus", rows // 10), timed("nexus", rows)
        first = own["first"]["seconds"]
        row(
            "Nexus, first load, with its primary key", f"{first:.1f}", "1", f"{small['peak']:.0f}", f"{own['peak']:.0f}"
        )
        others = {
            "Nexus, reload": own["reload"]["seconds"],
            "Nexus, merge of 1% of the rows": own["merge"]["seconds"],
            "Bare COPY of a finished text file, no key": timed("copy", rows)["first"]["seconds"],
            "The same, and the key": timed("copy_and_key", rows)["first"]["seconds"],
            "`PostgresHook.insert_rows`": _BY_ROW * timed("insert_rows", rows // _BY_ROW)["first"]["seconds"],
        }
        for name, seconds in others.items():
            row(name, f"{seconds:.1f}", f"{seconds / first:.2f}", "", "")

        heading(
            "Destination", "CPU seconds, first load", "Reload", "Merge of 1%", "Peak MB, a tenth of the rows", "Peak MB"
        )
        for name in ("postgres", "duckdb", "mssql", "snowflake", "adls", "fabric_mirror"):
            few, all_ = (small, own) if name == "postgres" else (timed("nexus", n, name) for n in (rows // 10, rows))
            cpu = (f"{all_[step]['cpu']:.1f}" for step in ("first", "reload", "merge"))
            row(name, *cpu, f"{few['peak']:.0f}", f"{all_['peak']:.0f}")


def _with_connections(running: ExitStack, folder: Path) -> dict[str, str]:
    os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
    import fakesnow
    from snowflake import connector

    server = running.enter_context(postgres())
    server.execute("CREATE DATABASE mssql")
    stand_in = running.enter_context(sql_server.sql_server(server, discards_rows=True))
    # Its server would log each request among the results.
    sys.stdout, results = running.enter_context((folder / "fakesnow.log").open("w")), sys.stdout
    snow = running.enter_context(fakesnow.server())
    sys.stdout = results
    with connector.connect(**snow) as admin:
        admin.cursor().execute("CREATE DATABASE BENCH")
    connections = {
        "postgres": {"port": server.port, "login": "nexus", "password": server.password, "schema": "postgres"},
        "mssql": {"port": stand_in.port, "login": sql_server.USER, "password": sql_server.PASSWORD, "schema": "mssql"},
        "snowflake": {"login": "u", "password": "p", "extra": {"database": "BENCH", **snow}},
    }
    return {
        **os.environ,
        "AIRFLOW_HOME": str(folder / "airflow"),
        **{
            f"AIRFLOW_CONN_{name.upper()}": json.dumps({"conn_type": name, "host": "127.0.0.1", **given})
            for name, given in connections.items()
        },
    }
