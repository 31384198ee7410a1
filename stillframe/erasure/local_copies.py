"""Clearing one project folder's copies after an erasure, whichever machine has made it."""

import fcntl
import shutil
from contextlib import suppress
from pathlib import Path

from query_runtime.audit.log import AuditLog
from snapshot_builder.spec.durable import write_whole
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.store.disk import locked, scratch_folder
from snapshot_builder.store.history import History

# What is made again when it is needed.
_CACHES = ("extracts", "embeddings", "rejected", "offending", "checkpoint", "bucket/objects", "bucket/work")
_NOTE = "erasures-followed"


class LocalCopies:
    def __init__(self, state: Path, audit: AuditLog) -> None:
        self._state, self._audit = state, audit
        self._followed = ""

    def follow(self, history: History) -> None:
        """Clear them if an erasure has ended since they last were. What fails is tried again the next time."""
        mark = f"{history.digests[0]} {history.erasures_ended}" if history.erasures_ended else ""
        if mark == self._followed:
            return
        with suppress(OSError, StillframeError), locked(self._state, fcntl.LOCK_EX):
            note = self._state / _NOTE
            if mark and (not note.exists() or note.read_text() != mark):
                self.clear(history)
                write_whole(note, mark.encode())
            self._followed = mark

    def note(self, history: History) -> None:
        """Say that they are cleared of an erasure that is about to end."""
        write_whole(self._state / _NOTE, f"{history.digests[0]} {len(history.erasures)}".encode())

    def clear(self, history: History) -> None:
        self._audit.redact([each.replaced.audit for each in history.erasures])
        for folder in (self._state / name for name in _CACHES if (self._state / name).exists()):
            for path in folder.iterdir():
                with suppress(FileNotFoundError):
                    if path.name == "scratch":
                        # This clears the folders of dead processes, and leaves those of running ones.
                        with scratch_folder(path):
                            pass
                    elif path.is_dir():
                        shutil.rmtree(path)
                    else:
                        path.unlink()
