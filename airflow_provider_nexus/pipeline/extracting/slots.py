"""Sharing a Task's slots among its tables."""

import threading
from collections.abc import Callable
from typing import Generic, Protocol, Self, TypeVar

from airflow_provider_nexus.sap.session import Session, Sessions, Stopped
from airflow_provider_nexus.tables.errors import NexusError

_TICK_SECONDS = 0.2

T = TypeVar("T")
Settle = Callable[[], None]
Work = Callable[[Session], Settle]


class Job(Protocol):
    """`take` and the settling of its work run under one lock; the work itself runs outside it."""

    @property
    def has_waiting(self) -> bool: ...

    def take(self) -> Work: ...


class Slots:
    """One thread for each session. The first failure stops them all."""

    def __init__(self, sessions: Sessions) -> None:
        self.lock = threading.Condition()
        self._sessions = sessions
        self._workers = [threading.Thread(target=self._work, args=(one,), daemon=True) for one in sessions.all]
        # In the order in which they were last served.
        self._busy: dict[Job, int] = {}
        self._failures: list[BaseException] = []
        self._is_open = True

    def __enter__(self) -> Self:
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, *__: object) -> None:
        if error:
            self.fail(error)
        with self.lock:
            self._is_open = False
            self.lock.notify_all()
        for worker in self._workers:
            worker.join(10)
        if self._failures:
            raise next((error for error in self._failures if not isinstance(error, Stopped)), self._failures[0])

    def finish(self, job: Job, tick: Callable[[], None] = lambda: None) -> None:
        """Wait until the slots have done the job. `tick` runs on this thread, every moment."""
        with self.lock:
            self._busy = {job: 0, **self._busy}
            self.lock.notify_all()
        while True:
            with self.lock:
                if self.lock.wait_for(lambda: not self._busy[job] and not job.has_waiting, _TICK_SECONDS):
                    del self._busy[job]
                    return
            if self._sessions.stopped.is_set():
                raise Stopped
            tick()

    def call(self, use: Callable[[Session], T]) -> T:
        errand = _Errand(use)
        self.finish(errand)
        if errand.error:
            raise errand.error
        return errand.result

    def fail(self, error: BaseException) -> None:
        self._failures.append(error)
        self._sessions.stop()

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
            self.fail(error)

    def _next(self) -> tuple[Job, Work] | None:
        """The table with the fewest slots goes next, so a small one never waits for a large one."""
        with self.lock:
            while self._is_open and not self._sessions.stopped.is_set():
                if waiting := [job for job in self._busy if job.has_waiting]:
                    job = min(waiting, key=self._busy.__getitem__)
                    self._busy[job] = self._busy.pop(job) + 1
                    return job, job.take()
                self.lock.wait(_TICK_SECONDS)
            return None


class _Errand(Generic[T]):
    result: T
    error: NexusError | None = None

    def __init__(self, use: Callable[[Session], T]) -> None:
        self._use = use
        self.has_waiting = True

    def take(self) -> Work:
        self.has_waiting = False
        return self._work

    def _work(self, session: Session) -> Settle:
        try:
            self.result = self._use(session)
        except NexusError as error:
            # The caller knows its place.
            self.error = error
        return lambda: None
