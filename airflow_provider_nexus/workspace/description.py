"""A Task's settings in words, for `nexus review` and for its DAG's documentation."""

from collections.abc import Iterator, Sequence

from airflow_provider_nexus.workspace.filters import Filter, Years
from airflow_provider_nexus.workspace.parameters import BUILT_IN
from airflow_provider_nexus.workspace.resolved import ResolvedTask
from airflow_provider_nexus.workspace.task import CsvExport, PackageUse
from airflow_provider_nexus.workspace.window import backfill_obstacle

HIDDEN = "not shown, since masking is on"


def described(resolved: ResolvedTask) -> str:
    """One setting to a line."""
    task = resolved.task
    lines = [
        ("Type", task.type),
        *(("System", _system(resolved, name)) for name in resolved.systems),
        ("Masking", task.masking),
        ("Destination", f"{task.destination}: {resolved.destination.address}"),
        ("Strategy", task.strategy),
        *_schemas(resolved),
        ("Missing rows", task.on_missing),
        ("Layout", task.layout + ("" if task.client_in_key else ", without the client in the key")),
        ("Trim", task.trim),
        *(("Package", _package(name, use)) for name, use in task.packages.items()),
        ("Tables", ", ".join(table.landed_name for table in resolved.landed_tables)),
        *(("Parameter", text) for text in _parameters(resolved)),
        ("Schedule", _schedule(resolved)),
        ("Backfill", _backfill(resolved)),
        *(("Export", _export(resolved, export)) for export in task.exports),
        ("Owner", task.owner or "none"),
        ("Tags", ", ".join(task.tags) or "none"),
        ("Retries", str(task.retries)),
        ("Time-out", task.timeout),
        ("Failure mail", ", ".join(task.notify) or "none"),
    ]
    return "\n".join(f"{label:<14}{' '.join(text.splitlines())}" for label, text in lines)


def may_show(resolved: ResolvedTask, parameter: str) -> bool:
    """A package's own parameter may name people."""
    return parameter in BUILT_IN or resolved.task.masking == "none"


def _system(resolved: ResolvedTask, name: str) -> str:
    system, clients = resolved.systems[name], resolved.clients(name)
    slots = f"{resolved.task.systems[name].slots} of {system.max_slots} slots"
    return f"{name}: connection {system.conn_id}, {slots}" + (f", clients {', '.join(clients)}" if clients else "")


def _schemas(resolved: ResolvedTask) -> Iterator[tuple[str, str]]:
    strategy, destination = resolved.strategy, resolved.destination

    def kept(days: int | None, since: str) -> str:
        return f"; deleted {days} days after {since}" if days else ""

    if strategy.database == "new_database":
        yield "Database", f"{resolved.run_database}: new for each run{kept(strategy.keep_database_days, 'it')}"
    elif resolved.database:
        is_made = strategy.database == "create"
        yield "Database", f"{resolved.database}: {'made by the first run, and kept' if is_made else 'must exist'}"
    if strategy.starts_afresh:
        how = f"new for each run{kept(strategy.keep_input_days, 'it')}"
    else:
        how = f"each run {'merges into' if strategy.mode == 'merge' else 'replaces'} the Task's tables"
        how += kept(strategy.keep_input_days, "the last run")
    yield "Schema", f"{resolved.run_schema}: {how}. Only this Task's own tables are ever replaced or deleted."
    if strategy.starts_afresh:
        newest = f"the views in schema {resolved.schema_name} of {resolved.address_of(resolved.database)}"
        if strategy.database == "new_database" and destination.type == "duckdb":
            newest = resolved.address_of(resolved.latest_database)
        elif strategy.database == "new_database" and destination.type == "postgres":
            newest = f"the database that {resolved.schema_name}.NEXUS_RUNS lists as latest"
        yield "Newest run", f"{newest}. <run> is a run's start in UTC, as 20270201_060000."


def _package(name: str, use: PackageUse) -> str:
    return f"{name}: {use.initial}, " + (f"then {use.delta}" if use.delta else "on every run")


def _parameters(resolved: ResolvedTask) -> list[str]:
    return [
        f"{name}{f' on {system}' if resolved.has_several_systems else ''}: "
        + (_as_written(value) if may_show(resolved, name) else HIDDEN)
        for system, values in resolved.parameters.items()
        for name, value in values.items()
    ]


def _as_written(value: Filter) -> str:
    spans: Sequence[Filter | Years] = [part.fiscal_years for part in value.parts() if part.fiscal_years] or (
        [] if value.one_of else [value]
    )
    ranges = [f"{span.low or ''}..{span.high or ''}" if span.low != span.high else span.low for span in spans]
    return ", ".join(filter(None, ranges)) or ", ".join(value.values)


def _schedule(resolved: ResolvedTask) -> str:
    if (schedule := resolved.task.schedule) is None:
        return "none: it runs when triggered"
    stopped = "" if resolved.task.active else "; stopped by `active: false`"
    return f"{schedule.summary}; starts {schedule.start.replace('T', ' ')} ({schedule.timezone}){stopped}"


def _backfill(resolved: ResolvedTask) -> str:
    if obstacle := backfill_obstacle(resolved):
        return str(obstacle)
    schedule = resolved.task.active_schedule
    if schedule and schedule.follows_calendar:
        return "in Airflow, or with `nexus backfill`"
    return "with `nexus backfill` only: Airflow needs an hourly to monthly schedule to cut intervals by"


def _export(resolved: ResolvedTask, export: CsvExport) -> str:
    settings = export.model_dump(exclude={"format", "path"})
    shown = ", ".join(
        f"{key} {str(value).lower() if isinstance(value, bool) else repr(value)}" for key, value in settings.items()
    )
    return f"{export.format} to {resolved.exports.path}/{resolved.export_path(export)}: {shown}"
