"""Sharing a Task's slots among its tables."""

import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from airflow_provider_nexus.sap.session import Session, Sessions, Stopped

_TICK_SECONDS = 0.2

Settle = Callable[[], None]
Work = Callable[[Session], Settle]


class Job(Protocol):
    """`take` and the settling of its work run under one lock; the work itself runs outside it."""

    @property
    def has_waiting(self) -> bool: ...

    def take(self) -> Work: ...


class Slots:
    def __init__(self, sessions: Sessions, jobs: Sequence[Job]) -> None:
        self.lock = threading.Condition()
        self._sessions = sessions
        # In the order in which they were last served.
        self._busy = dict.fromkeys(jobs, 0)
        self._failures: list[BaseException] = []

    def run(self, tick: Callable[[], None]) -> None:
        """Work until all jobs are done or one fails. `tick` runs on this thread, every moment and at the end."""
        workers = [threading.Thread(target=self._work, args=(session,), daemon=True) for session in self._sessions.all]
        for worker in workers:
            worker.start()
        try:
            for worker in workers:
                while worker.is_alive():
                    worker.join(_TICK_SECONDS)
                    tick()
        except BaseException:
            self._sessions.stop()
            for worker in workers:
                worker.join(10)
            raise
        if self._failures:
            raise next((error for error in self._failures if not isinstance(error, Stopped)), self._failures[0])

    def _work(self, session: Session) -> None:
        try:
            while taken := self._next():
                job, work = taken
                settle = work(session)
                with self.lock:
                    settle()
                    self._busy[job] -= 1
                    self.lock.notify_all()
        except BaseException as error:
            self._failures.append(error)
            self._sessions.stop()
            with self.lock:
                self.lock.notify_all()

    def _next(self) -> tuple[Job, Work] | None:
        """The table with the fewest slots goes next, so a small one never waits for a large one."""
        with self.lock:
            while True:
                waiting = [job for job in self._busy if job.has_waiting]
                if not waiting and not any(self._busy.values()):
                    return None
                if self._sessions.stopped.is_set():
                    raise Stopped
                if waiting:
                    job = min(waiting, key=self._busy.__getitem__)
                    self._busy[job] = self._busy.pop(job) + 1
                    return job, job.take()
                self.lock.wait(_TICK_SECONDS)
