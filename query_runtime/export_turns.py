"""Starting and ending an export."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from query_runtime.streaming import Allowance, RowSink, RowStream
from query_runtime.trail import Trail
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.settings import Limits


class Exports:
    """Exports that may run longer than other requests get half of the workers at most, so that those go on."""

    def __init__(self, limits: Limits, scratch: Path | None) -> None:
        self._usual_seconds = limits.timeout_seconds
        self._scratch = scratch
        self._turns = threading.Semaphore(max(1, limits.workers // 2))

    @contextmanager
    def streaming(self, trail: Trail, allowance: Allowance, sink: RowSink) -> Iterator[Deadline]:
        deadline, is_long = Deadline(allowance.seconds), allowance.seconds > self._usual_seconds
        trail.stream = RowStream(allowance, sink, self._scratch)
        if is_long and not self._turns.acquire(timeout=deadline.seconds_left):
            raise deadline.error("waiting for other exports")
        try:
            with closing(trail.stream.digest):
                yield deadline
        finally:
            if is_long:
                self._turns.release()
