"""A Task's tables in a SQL database. All of a run's rows and its state change in one transaction."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa

from airflow_provider_nexus.destinations.protocol import Target, require_unmoved
from airflow_provider_nexus.destinations.sql.schema import Schema
from airflow_provider_nexus.destinations.sql.server import Server
from airflow_provider_nexus.destinations.sql.table_load import TableLoad
from airflow_provider_nexus.tables.change import REJECTS, STATE, TableChange, twin_keys
from airflow_provider_nexus.tables.errors import DuplicateKeyError, NexusError
from airflow_provider_nexus.tables.state import RunState


@dataclass(frozen=True)
class SqlDestination:
    server: Server
    target: Target

    def inspect(self, tables: Sequence[str]) -> RunState | None:
        if self._is_to_be_created:
            return None
        with self.snapshot() as schema:
            schema.require_own(tables)
            if tables and schema.state is None and schema.session.enforces_keys:
                # A missing right shows now, and not after SAP has been read. Nothing of this is committed.
                self._begin(schema.session.begin)
                Schema(schema.session, self.target, schema.address).provide(STATE, REJECTS)
            return schema.state

    def commit(self, changes: Sequence[TableChange], state: RunState, expected: RunState | None) -> None:
        if self._is_to_be_created:
            self.server.create_database(self.target.database)
        loading: list[TableLoad] = []

        def for_each(loads: list[TableLoad], step: Callable[[TableLoad], None]) -> None:
            for load in loads:
                loading[:] = [load]
                step(load)
            loading.clear()

        try:
            with self.writing(max((len(change.layout.fields) for change in changes), default=1)) as schema:
                require_unmoved(schema.state, expected)
                self._load(schema, changes, state, for_each)
        except NexusError as error:
            if loading and isinstance(error, DuplicateKeyError):
                raise twin_keys(loading[0].change.layout, self.target.place) from None
            if loading and loading[0].change.layout.table not in error.cause:
                error.cause = f"Cannot load {loading[0].change.layout.table}. {error.cause}"
            raise

    @contextmanager
    def snapshot(self) -> Iterator[Schema]:
        with self.server.session(self.target.database) as session:
            session.begin_reading(self.target.schema)
            yield Schema(session, self.target, self.server.address(self.target.database))

    @contextmanager
    def writing(self, columns: int = 1) -> Iterator[Schema]:
        """The caller commits."""
        with self.server.session(self.target.database, writes=columns) as session:
            self._begin(session.begin)
            yield Schema(session, self.target, self.server.address(self.target.database))

    @property
    def _is_to_be_created(self) -> bool:
        return self.target.creates_database and not self.server.has_database(self.target.database)

    def _begin(self, begin: Callable[[str], bool]) -> None:
        while not begin(self.target.schema):
            self.server.waiting(f"Waiting for another Task to finish with schema {self.target.schema}.")
            time.sleep(0.5)

    def _load(
        self,
        schema: Schema,
        changes: Sequence[TableChange],
        state: RunState,
        for_each: Callable[[list[TableLoad], Callable[[TableLoad], None]], None],
    ) -> None:
        session, changed = schema.session, [change.layout.table for change in changes]
        schema.require_own(changed)
        for change in changes:
            session.require_fitting(change.layout)
        without_trace = bool(schema.own) and (schema.state is None or state.hides_more_than(schema.state))
        if without_trace:
            session.scrub()
        schema.provide(STATE, REJECTS)
        unwanted = {found.name for found in schema.own} - {f.name for f in map(schema.found, state.layouts) if f}

        loads = [TableLoad(schema, change, without_trace) for change in changes]
        for_each(loads, TableLoad.stage)
        rejects = session.stage(REJECTS, (batch for change in changes for batch in change.rejects()))
        row = pa.record_batch([[self.target.task_id], [state.dump().decode()]], schema=STATE.schema)
        shared = {REJECTS: rejects, STATE: session.stage(STATE, [row])}
        for_each(loads, TableLoad.shape)

        session.before_rows()
        for_each(loads, TableLoad.fill)
        schema.forget_rejects({*changed, *unwanted, *(set(schema.once_loaded) - set(state.layouts))})
        schema.forget(STATE)
        for layout, staged in shared.items():
            if staged:
                session.execute(f"INSERT INTO {schema.sql(layout.table)} SELECT * FROM {staged.sql}")
        if not session.transactional_ddl:
            session.commit()
        for_each(loads, TableLoad.add_key)
        for name in unwanted:
            schema.drop(name)
        session.commit()
