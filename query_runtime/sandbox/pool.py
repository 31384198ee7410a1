"""A bounded pool of warm, confined worker processes. It is cheap to import, so a worker can start early."""

import os
import threading
import weakref
from collections import deque

from query_runtime.sandbox.job import Execution, Job
from query_runtime.sandbox.worker_process import Setting, WorkerProcess, setting_of
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import NotCompleted

__all__ = ["Execution", "Job", "SandboxPool"]


class SandboxPool:
    """Runs `workers` jobs at once, and lets `queue` more wait their turn in order. Thread-safe."""

    def __init__(self, *, workers: int, queue: int, memory_bytes: int) -> None:
        self._most_workers = workers
        self._most_waiting = queue
        self._memory_bytes = memory_bytes
        self._closed = False
        self._start_empty()
        _POOLS.add(self)

    def _start_empty(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[WorkerProcess] = []
        self._busy: set[WorkerProcess] = set()
        self._free_turns = self._most_workers
        self._waiting: deque[threading.Event] = deque()

    def warm(self) -> None:
        """Start one worker, unless there is one, without waiting for it to be ready."""
        with self._lock:
            if not (self._closed or self._idle or self._busy):
                self._idle.append(WorkerProcess(self._memory_bytes))

    def run(self, job: Job, extract_fd: int, deadline: Deadline) -> Execution:
        """Run a job on the immutable SQLite file that the caller has opened read-only, and will close.

        Raises Rejected, Invalid, NotCompleted, or MissingData if the file is damaged.
        """
        setting = setting_of(job, extract_fd)
        self._wait_for_turn(deadline)
        worker = None
        try:
            worker = self._take_worker(setting)
            return worker.run(job, extract_fd, setting, deadline)
        finally:
            with self._lock:
                if worker is not None:
                    self._put_back(worker)
                self._pass_turn_on()

    def close(self) -> None:
        """End every worker. Jobs that are running or waiting fail as not completed."""
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().stop()

    def _wait_for_turn(self, deadline: Deadline) -> None:
        with self._lock:
            if self._free_turns:
                self._free_turns -= 1
                return
            if len(self._waiting) >= self._most_waiting:
                raise NotCompleted("busy", "Too many queries are running or waiting. Try again shortly.")
            turn = threading.Event()
            self._waiting.append(turn)
        try:
            if not turn.wait(min(deadline.seconds_left, threading.TIMEOUT_MAX)):
                raise deadline.error("waiting for a sandbox")
        except BaseException:
            with self._lock:
                if turn.is_set():
                    self._pass_turn_on()
                else:
                    self._waiting.remove(turn)
            raise

    def _pass_turn_on(self) -> None:
        if self._waiting:
            self._waiting.popleft().set()
        else:
            self._free_turns += 1

    def _take_worker(self, setting: Setting) -> WorkerProcess:
        with self._lock:
            if self._closed:
                raise NotCompleted("worker_lost", "The sandbox has been closed. Open the project again.")
            worker = self._take_idle(setting) or WorkerProcess(self._memory_bytes)
            self._busy.add(worker)
            return worker

    def _take_idle(self, setting: Setting) -> WorkerProcess | None:
        """Prefer a worker that has this extract open, then the one that has rested longest."""
        while self._idle:
            worker = next((idle for idle in reversed(self._idle) if idle.setting == setting), self._idle[0])
            self._idle.remove(worker)
            if worker.is_alive:
                return worker
            worker.stop()
        return None

    def _put_back(self, worker: WorkerProcess) -> None:
        self._busy.remove(worker)
        if worker.is_alive and not self._closed:
            self._idle.append(worker)
        else:
            worker.stop()

    def _leave_workers_to_parent(self) -> None:
        for worker in (*self._idle, *self._busy):
            worker.stop()
        self._start_empty()


def _after_fork() -> None:
    # Two processes that shared a worker would read each other's rows.
    for pool in _POOLS:
        pool._leave_workers_to_parent()


_POOLS: weakref.WeakSet[SandboxPool] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
