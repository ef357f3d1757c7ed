"""What a delta costs beside a full load, and what a dependant costs under millions of keys."""

import argparse
from contextlib import ExitStack
from datetime import UTC, datetime

from airflow_provider_nexus.sandbox.activity import Activity
from airflow_provider_nexus.sandbox.behaviour import Behaviour
from airflow_provider_nexus.sandbox.company import generate_company
from airflow_provider_nexus.sandbox.database import Database
from airflow_provider_nexus.sandbox.dictionary import Table, columns
from airflow_provider_nexus.sandbox.server import Sandbox
from airflow_provider_nexus.sandbox.system import SapSystem
from benchmarks.contenders import nexus_run, workspace
from benchmarks.markdown import heading, row

_DOCUMENTS_PER_INVOICE = 1.98
_TABLES = {
    "BKPF": {},
    "BSEG": {"depends_on": {"table": "BKPF", "fields": ["BUKRS", "BELNR", "GJAHR"]}},
    "LFA1": {"depends_on": {"table": "BSEG", "fields": ["LIFNR"]}},
}
_RULES = {
    "BKPF": {"since": "CPUDT", "change_documents": "BELEG", "points_to": {"BELNR": "STBLG", "GJAHR": "STJAH"}},
    "BSEG": {"since": "AUGCP"},
}


def delta(options: argparse.Namespace) -> None:
    """One document in a thousand is posted, edited, cleared, reversed or deleted."""
    documents = round(1_000_000 * options.scale)
    database = generate_company(round(documents / _DOCUMENTS_PER_INVOICE), options.seed)
    comparing = {**_RULES, "BKPF": {**_RULES["BKPF"], "compare_keys": "always"}}
    cases = {
        "BKPF, BSEG, LFA1": ("bench", _RULES),
        "The same, with the daily key comparison": ("bench", comparing),
        "Built-in `payables`": ("payables", {}),
    }
    with Sandbox(SapSystem(database, Behaviour(order="stored"))) as sandbox, ExitStack() as stack:
        folders = {}
        for name, (package, rules) in cases.items():
            content = {"tables": _TABLES, "variants": {"changes": rules}}
            task = {"packages": {package: {"delta": "changes"}}, "strategy": "merge", "masking": "pseudonymize"}
            folders[name] = stack.enter_context(workspace(content, slots=2, **task))
        initial = {name: nexus_run(sandbox, folder, "BSEG") for name, folder in folders.items()}
        company = Activity(database, datetime.now(UTC).date())
        for action in (company.post, company.edit, company.clear, company.reverse, company.delete):
            action(max(1, documents // 5_000))
        heading(
            "Package", "Rows fetched, initial", "Delta", "Share", "Calls", "Delta", "CPU seconds", "Delta", "Peak MB"
        )
        for name, folder in folders.items():
            first, second = initial[name], nexus_run(sandbox, folder, "BSEG")
            with workspace({"tables": _TABLES}, slots=2, packages=[cases[name][0]], masking="pseudonymize") as fresh:
                if nexus_run(sandbox, fresh, "BSEG").checksum != second.checksum:
                    raise SystemExit(f"{name}: the merged BSEG differs from a fresh full load.")
            row(
                name,
                *(f"{run.rows_fetched:,}" for run in (first, second)),
                f"{second.rows_fetched / first.rows_fetched:.2%}",
                *(f"{run.calls:,}" for run in (first, second)),
                *(f"{run.cpu_seconds:.0f}" for run in (first, second)),
                f"{max(first.peak_mb, second.peak_mb):.0f}",
            )


def keys(options: argparse.Namespace) -> None:
    """A driver holds about every second key of its dependant."""
    heading("Parent keys", "Rows fetched for each row", "Calls", "CPU µs for each key", "Peak MB")
    package = {"tables": {"ZKEYS": {"store": False}, "ZT": {"depends_on": {"table": "ZKEYS", "fields": ["ID"]}}}}
    for count in (round(size * options.scale) for size in (500_000, 5_000_000)):
        database = Database()
        for name, share in (("ZKEYS", f"hash(n + {options.seed}) % 2 = 0"), ("ZT", "true")):
            database.create(Table(name, columns("*MANDT:CLNT *ID:NUMC10 TEXT:CHAR20")))
            numbers = f"FROM range({2 * count}) AS t(n) WHERE {share}"
            database.insert(name, f"SELECT '100' AS MANDT, lpad(n::VARCHAR, 10, '0') AS ID, 'T' || n AS TEXT {numbers}")
        with Sandbox(SapSystem(database, Behaviour(order="stored"))) as sandbox, workspace(package, slots=2) as folder:
            got = nexus_run(sandbox, folder, "ZT")
        cost = got.cpu_seconds / got.rows * 1e6
        row(
            f"{got.rows:,}",
            f"{got.rows_fetched / (2 * got.rows):.2f}",
            f"{got.calls:,}",
            f"{cost:.1f}",
            f"{got.peak_mb:.0f}",
        )
