"""Reading SAP tables from any DAG."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from airflow.sdk import BaseHook

from airflow_provider_nexus import wiring
from airflow_provider_nexus.pipeline.logons import StoredLogons
from airflow_provider_nexus.sap.decoding import REJECTED_FIELD
from airflow_provider_nexus.sap.dictionary import system_info
from airflow_provider_nexus.sap.session import Sessions
from airflow_provider_nexus.sap.source import SapSource
from airflow_provider_nexus.tables.errors import NexusError
from airflow_provider_nexus.workspace.package import TableRequest, table_request


class SapHook(BaseHook):
    """Reads on one connection, and masks nothing."""

    conn_name_attr = "sap_conn_id"
    default_conn_name = "sap_default"
    conn_type = "sap"
    hook_name = "SAP"

    def __init__(self, sap_conn_id: str = default_conn_name) -> None:
        super().__init__()
        self.sap_conn_id = sap_conn_id

    def test_connection(self) -> tuple[bool, str]:
        """Logs on once, even with a password that was refused before."""
        try:
            with self._sessions(testing=True) as sessions:
                session = sessions.all[0]
                return True, f"Logged on to {system_info(session).id}, client {session.client}."
        except NexusError as error:
            return False, str(error)

    def read_table(
        self,
        table: str,
        fields: Sequence[str] | None = None,
        where: Mapping[str, Any] | None = None,
        **options: Sequence[str],
    ) -> Iterator[pa.RecordBatch]:
        """The rows in no particular order. An empty result is one empty batch.

        The arguments are those of a table in a package: `options` are `exclude`, `key`, `approximate`
        and `as_text`. A date or time that its type cannot hold fails the read, unless it is in `as_text`.
        """
        request = _request(table, {**({} if fields is None else {"fields": fields}), "where": where or {}, **options})
        with self._sessions() as sessions:
            source = SapSource(sessions)
            for page in source.pages(source.prepare(request)):
                if page.rejects is not None:
                    field = page.rejects[REJECTED_FIELD][0].as_py()
                    raise NexusError(
                        f"{request.table}-{field} holds a value that is no valid date or time.",
                        f'Pass `as_text=["{field}"]` to get its values as SAP stores them.',
                    )
                yield from page.rows.to_batches() or [pa.RecordBatch.from_pylist([], page.rows.schema)]

    def get_df(
        self,
        table: str,
        fields: Sequence[str] | None = None,
        where: Mapping[str, Any] | None = None,
        **options: Sequence[str],
    ) -> pd.DataFrame:
        """All of `read_table` in memory, in Arrow-backed columns, so that amounts stay exact."""
        rows = pa.Table.from_batches(self.read_table(table, fields, where, **options))
        frame: pd.DataFrame = rows.to_pandas(types_mapper=pd.ArrowDtype)
        return frame

    def _sessions(self, *, testing: bool = False) -> Sessions:
        logons = StoredLogons(wiring.default_store(), testing=testing)
        return Sessions(wiring.sap_connection(self.sap_conn_id), logons)


def _request(table: str, wanted: Mapping[str, Any]) -> TableRequest:
    for name in wanted.keys() - {"fields", "where", "exclude", "key", "approximate", "as_text"}:
        raise TypeError(f"SapHook takes no option {name!r}")
    return table_request(table, wanted)
