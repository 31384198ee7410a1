"""A note of when a project's data starts, so that Dagster can load its partitions without reading the journal."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from snapshot_builder.spec.durable import write_whole
from snapshot_builder.store.history import History
from snapshot_builder.store.readiness import first_data

_NOTE = "first-data"


class FirstDataNote:
    def __init__(self, state: Path) -> None:
        self._path = state / _NOTE
        self._head: str | None = None

    def read(self) -> datetime | None:
        with suppress(OSError, ValueError):
            return datetime.fromisoformat(self._path.read_text())
        return None

    def follow(self, history: History) -> None:
        if history.head == self._head:
            return
        # It is only a cache, and the next reader of the journal tries again.
        with suppress(OSError):
            if (first := first_data(history)) != self.read():
                write_whole(self._path, first.isoformat().encode() if first else b"")
            self._head = history.head
