"""What a stage tells while it runs, and leaves behind when it ends."""

import logging
import time
from datetime import datetime
from typing import Protocol

from pydantic import BaseModel

from airflow_provider_nexus.tables.stored import Record

_SECONDS_BETWEEN_LINES = 15


class TableReport(BaseModel):
    rows: int = 0
    calls: int = 0
    seconds: float = 0
    """Spent by all slots together."""
    rejects: int = 0
    function: str = ""
    key: list[str] = []
    masked: list[str] = []


class StageReport(Record):
    """Names and counts only: it goes into XCom."""

    stage: str
    run_id: str
    started: datetime
    seconds: float = 0
    cpu_seconds: float = 0
    tables: dict[str, TableReport] = {}
    files: list[str] = []
    error: str | None = None


class Progress(Protocol):
    def table(self, name: str, rows: int, *, done: bool) -> None: ...

    def note(self, text: str) -> None: ...


class LoggedProgress:
    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._began = time.monotonic()
        self._due: dict[str, float] = {}

    def table(self, name: str, rows: int, *, done: bool) -> None:
        now = time.monotonic()
        if done or now >= self._due.setdefault(name, now + _SECONDS_BETWEEN_LINES):
            self._due[name] = now + _SECONDS_BETWEEN_LINES
            rate = rows / max(now - self._began, 1e-3)
            self._log.info(f"{name}: {rows:,} rows{'' if done else ' so far'}, {rate:,.0f} a second")

    def note(self, text: str) -> None:
        self._log.info(text)
