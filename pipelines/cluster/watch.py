"""Noticing that a step on a worker will never end. Celery's result for it would just stay pending."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

from celery import Celery, states  # type: ignore[import-untyped]
from celery.exceptions import BackendError  # type: ignore[import-untyped]
from kombu.exceptions import KombuError
from redis import RedisError

from .broker import Broker

_BROKER_ERRORS = (RedisError, KombuError, BackendError, OSError)
_ROLL_CALLS_BEFORE_LOST = 6
_SECONDS_FOR_ANSWERS = 1


class Lost(Exception):
    """Why a step has no result, and will have none."""


@dataclass
class Sent:
    result: Any
    # Since there was last a reason to believe that the step will end.
    silent_seconds: float = 0
    worker: str | None = None


class Watch:
    def __init__(self, app: Celery, broker: Broker) -> None:
        # Results are polled. A subscription to each would wait for Redis once more when it is dropped.
        app.backend.on_task_call = lambda *_: None
        self._app = app
        self._broker = broker
        self._patience = broker.settings.lost_after_seconds
        self._sent: dict[str, Sent] = {}
        self._called_at = monotonic()
        self._broker_failed_at = float("-inf")
        self._broker_trouble = ""

    def send(self, submit: Callable[[], Any]) -> str:
        """Return the id of the task."""
        if not self._sent:
            self._called_at = monotonic()
        with self._asking_redis():
            if not self._is_broker_down:
                result = submit()
                self._sent[result.id] = Sent(result)
                return str(result.id)
        raise Lost(self._broker_trouble)

    def events(self, task: str) -> list[str] | None:
        """Return what a step has to report, or None if it is still on its way."""
        sent = self._sent[task]
        if monotonic() - self._called_at > self._patience / _ROLL_CALLS_BEFORE_LOST:
            self._call_the_roll()
        state = states.PENDING
        with self._asking_redis():
            if not self._is_broker_down:
                state = sent.result.state
        if state in states.READY_STATES:
            return self._finish(task, state)
        if sent.silent_seconds >= self._patience:
            self.cancel(task)
            raise Lost(self._why_silent(sent))
        return None

    def cancel(self, task: str) -> None:
        if self._sent.pop(task, None) and not self._is_broker_down:
            with self._asking_redis():
                self._app.control.revoke(task, terminate=True)

    def _finish(self, task: str, state: str) -> list[str]:
        result = self._sent.pop(task).result
        outcome = result.result
        self._note_that_the_queue_moves()
        with suppress(*_BROKER_ERRORS):
            result.forget()
        if state != states.SUCCESS:
            raise Lost(f"The step's process on its worker ended early: {outcome!r:.1000}")
        return list(outcome)

    def _call_the_roll(self) -> None:
        """Ask the workers what they are doing. They answer even while their steps use every core."""
        answers = None
        with self._asking_redis():
            answers = self._app.control.inspect(timeout=_SECONDS_FOR_ANSWERS).active()
        # This process may have been busy with a step of its own, and one call alone proves nothing.
        waited, self._called_at = min(monotonic() - self._called_at, self._patience / 2), monotonic()
        for each in self._sent.values():
            each.silent_seconds += waited
        for worker, tasks in (answers or {}).items():
            for task in tasks:
                if sent := self._sent.get(task["id"]):
                    sent.worker, sent.silent_seconds = worker, 0
                if task["delivery_info"]["routing_key"] == self._broker.queue:
                    self._note_that_the_queue_moves()

    def _note_that_the_queue_moves(self) -> None:
        """A step may wait for its turn as long as there is work before it."""
        for sent in self._sent.values():
            if sent.worker is None:
                sent.silent_seconds = 0

    def _why_silent(self, sent: Sent) -> str:
        if self._is_broker_down:
            return self._broker_trouble
        if sent.worker:
            return f"The worker {sent.worker} has been silent about this step for {self._patience:g} seconds."
        return (
            f"No worker has taken this step for {self._patience:g} seconds. Start one, with this store and this "
            "broker: stillframe worker"
        )

    @property
    def _is_broker_down(self) -> bool:
        """Hundreds of steps must not each wait for their own timeout."""
        return monotonic() - self._broker_failed_at < self._patience / _ROLL_CALLS_BEFORE_LOST

    @contextmanager
    def _asking_redis(self) -> Iterator[None]:
        try:
            yield
        except _BROKER_ERRORS as error:
            self._broker_failed_at, self._broker_trouble = monotonic(), self._broker.trouble(error)
