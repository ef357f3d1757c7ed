"""The values that a run's parameters have resolved to, for its report."""

from airflow_provider_nexus.pipeline.extracting.system_view import SystemView
from airflow_provider_nexus.sap.customizing import FiscalYearVariant
from airflow_provider_nexus.workspace.filters import Filter, Years
from airflow_provider_nexus.workspace.moving import day_of
from airflow_provider_nexus.workspace.parameters import BUILT_IN, COMPANY_CODES


def shown_parameters(view: SystemView) -> dict[str, str]:
    return {name: _shown(view, name, value) for name, value in view.parameters.items()}


def _shown(view: SystemView, name: str, value: Filter) -> str:
    type_, today = view.task.declared[name].type, view.now.date()
    if name not in view.task.used_parameters:
        return "no filter uses it"
    if type_ == "years":
        return ", ".join(_years(view, part.fiscal_years) for part in value.parts() if part.fiscal_years)
    if type_ == "period":
        return "..".join(day_of(end, today).isoformat() if end else "" for end in (value.low, value.high))
    if type_ == "date":
        return day_of(value.values[0], today).isoformat()
    # A package's own parameter may name people.
    return ", ".join(value.values) if name in BUILT_IN or view.keys is None else "not shown, since masking is on"


def _years(view: SystemView, years: Years) -> str:
    chosen = (
        [code.upper() for code in view.parameters[COMPANY_CODES].values] if COMPANY_CODES in view.parameters else []
    )
    spans: dict[str, dict[str, None]] = {}
    for customizing in map(view.source.customizing, view.clients if years.moves else []):
        for code, name in customizing.variant_names.items():
            if not chosen or code in chosen:
                spans.setdefault(_span(view, years, customizing.variant(name)), {})[name] = None
    if len(spans) > 1:
        return ", ".join(f"{span} (variant {' '.join(names)})" for span, names in spans.items())
    return next(iter(spans), None) or _span(view, years, FiscalYearVariant(""))


def _span(view: SystemView, years: Years, variant: FiscalYearVariant) -> str:
    first, last = years.between(variant.year_of(view.now.date()))
    return str(first) if first == last else f"{first if years.low else ''}..{last if years.high else ''}"
