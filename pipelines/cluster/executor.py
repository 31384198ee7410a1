"""dagster-celery's executor, except that only fanned-out steps leave this machine, and none is awaited for ever."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dagster as dg
from celery import Celery  # type: ignore[import-untyped]
from celery.exceptions import TaskRevokedError  # type: ignore[import-untyped]
from dagster._core.execution.retries import RetryMode
from dagster_celery.core_execution_loop import core_celery_execution_loop
from dagster_celery.executor import CeleryExecutor, _submit_task
from dagster_shared.error import SerializableErrorInfo

from .broker import Broker
from .watch import Lost, Watch

_IN_THIS_PROCESS = {"task_always_eager": True, "broker_url": "memory://"}


class WatchfulCeleryExecutor(CeleryExecutor):
    def __init__(self, broker: Broker) -> None:
        # The loop makes an app of its own from these, and only reads the queue's name from it.
        unused = {"broker": "memory://", "config_source": {"task_default_queue": broker.queue}}
        super().__init__(RetryMode.ENABLED, **unused)  # type: ignore[no-untyped-call]
        self._remote = broker.celery_app()
        self._local = Celery("dagster", config_source=_IN_THIS_PROCESS, set_as_current=False)
        self._watch = Watch(self._remote, broker)

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        yield from core_celery_execution_loop(plan_context, execution_plan, self._start)  # type: ignore[no-untyped-call]

    def _start(self, _app: Celery, context: Any, step: Any, queue: str, priority: int, known: Any) -> Any:
        def submit(app: Celery) -> Any:
            return _submit_task(app, context, step, queue, priority, known)  # type: ignore[no-untyped-call]

        def report(lost: Lost) -> list[str]:
            error = SerializableErrorInfo(message=str(lost), stack=[], cls_name="StepLost")
            event = self.log_failure_or_retry_event_after_error(context.for_step(step), error, known)
            return [dg.serialize_value(event)]

        # The other steps use what only this machine has: the inbox's memory, offending rows, the extract cache.
        if step.get_mapping_key() is None:
            return submit(self._local)
        return _WatchedResult(self._watch, partial(submit, self._remote), report)


class _WatchedResult:
    """What dagster-celery's loop needs of a result. A lost step ends as a retry or a failure of that step."""

    def __init__(self, watch: Watch, submit: Callable[[], Any], report: Callable[[Lost], list[str]]) -> None:
        self._watch = watch
        self._report = report
        self._events: list[str] | None = None
        self._is_revoked = False
        try:
            self._task = watch.send(submit)
        except Lost as lost:
            self._events = report(lost)

    def ready(self) -> bool:
        if self._events is None and not self._is_revoked:
            try:
                self._events = self._watch.events(self._task)
            except Lost as lost:
                self._events = self._report(lost)
        return self._events is not None or self._is_revoked

    def get(self) -> list[str]:
        if self._events is None:
            raise TaskRevokedError
        return self._events

    def revoke(self) -> None:
        if self._events is None:
            self._is_revoked = True
            self._watch.cancel(self._task)
