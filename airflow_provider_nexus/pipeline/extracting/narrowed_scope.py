"""Which loaded rows a narrowed run has asked SAP for, and so may find missing."""

from airflow_provider_nexus.pipeline.extracting.loaded_table import BESIDE, LoadedTable
from airflow_provider_nexus.pipeline.extracting.parentage import Parentage
from airflow_provider_nexus.pipeline.extracting.scratch import Rows, Spool
from airflow_provider_nexus.pipeline.extracting.sifting import fields_in, meeting


def in_scope(parentage: Parentage, loaded: LoadedTable, rows: Spool) -> Spool:
    """A row of which the loaded columns cannot tell is left out."""
    scratch, wanted, keys = parentage.scratch, parentage.plan.wanted, loaded.key_columns
    parts = [Rows(rows.schema)]
    for branch in [] if wanted.language_fields else wanted.branches:
        names = fields_in(wanted.sap, branch.conditions)
        if not loaded.can_restore(names):
            continue
        candidates = loaded.restored(loaded.columns(list(dict.fromkeys([*keys, *names])), rows), names, keys)
        met = meeting(scratch, wanted.sap, candidates, branch.conditions).select({key: BESIDE + key for key in keys})
        if not any(wanted.parents[link.parent].is_narrowed for link in branch.links):
            parts.append(met)
        for link in filter(parentage.trace, branch.links):
            asked = loaded.landed(parentage.keys([link], None).select(list(parentage.trace(link))))
            parts += [scratch.among(met, scope) for scope in (asked, *parentage.orphans([link]))]
    return scratch.distinct(*parts)
