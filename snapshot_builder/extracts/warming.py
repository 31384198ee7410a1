"""Cutting the whole extract, in the background, for a grant whose queries keep needing filtered cuts."""

import logging
import os
import threading
from collections.abc import Callable, Hashable

from cachetools import LRUCache

from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.grants import Access, Columns, Extract
from snapshot_builder.spec.manifest import Snapshot

_log = logging.getLogger("stillframe.extracts")
_FILTERED_CUTS_BEFORE_WHOLE = 4
# A whole cut holds a table in memory, which nobody has asked for here.
_MOST_VALUES = 50_000_000
_SECONDS = 600


class Warmer:
    """Thread-safe. It cuts one extract at a time, and none that it has no time for."""

    def __init__(self, open: Callable[[Snapshot, Access, Columns, Deadline], Extract]) -> None:
        self._open = open
        self._lock = threading.Lock()
        self._uses: LRUCache[Hashable, int] = LRUCache(1024)
        self._running: tuple[threading.Thread, Deadline] | None = None

    def note(self, grant: Hashable, snapshot: Snapshot, access: Access, needed: Columns) -> None:
        stored, key = snapshot.manifest.tables, (grant, *sorted(needed))
        if (
            sum(stored[name].rows * len(each) for name, each in needed.items() if name in stored)
            > _MOST_VALUES
        ):
            return
        with self._lock:
            self._uses[key] = uses = self._uses.get(key, 0) + 1
            if uses >= _FILTERED_CUTS_BEFORE_WHOLE and not (self._running and self._running[0].is_alive()):
                self._uses[key], deadline = 0, Deadline(_SECONDS)
                thread = threading.Thread(
                    target=self._cut, args=(snapshot, access, needed, deadline), daemon=True
                )
                self._running = thread, deadline
                thread.start()

    def close(self) -> None:
        with self._lock:
            running = self._running
        if running:
            running[1].expire()
            running[0].join()

    def _cut(self, snapshot: Snapshot, access: Access, needed: Columns, deadline: Deadline) -> None:
        try:
            os.close(self._open(snapshot, access, needed, deadline).descriptor)
        except (StillframeError, OSError, RuntimeError) as error:
            # Requests go on with filtered cuts. RuntimeError is what a pool raises once Python is exiting.
            _log.info("An extract of %s was not cut ahead of its use: %s", snapshot.manifest.snapshot, error)
