"""Sharing the audit log through a store: this folder's chains go up in pieces, and those of others come down.

audit/CHAIN/OFFSET.jsonl    whole lines of a chain, from this byte on
audit-attachments/SHA256.json
"""

import atexit
import fcntl
import json
import logging
import os
import re
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from query_runtime.audit.attachments import Attachments
from query_runtime.audit.chain import COPY_MARK, SUFFIX, chain_paths
from query_runtime.audit.disk import open_private, sync, write_whole
from query_runtime.audit.index import bring_up_to_date
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.folders import make_private_folder

SECONDS_BETWEEN_SENDS = 2
# Above the longest line, so that every piece has a whole one.
_PIECE_BYTES = 64 * 2**20
_FETCHES_AT_ONCE = 16
_ATTACHED = re.compile(rb'"attached":(\{[^{}]*\})\}\}$', re.MULTILINE)
_CHAIN_NAME = re.compile(rf"[0-9a-f]+({COPY_MARK}[0-9a-f]+)?")


class SharedStore(Protocol):
    def sizes(self, folder: str, after: str = "") -> dict[str, int]: ...

    def folders(self, folder: str) -> list[str]: ...

    def read(self, key: str) -> bytes: ...

    def create(self, key: str, content: bytes) -> bool: ...


class _Progress(NamedTuple):
    """How much of a local file is the same as a chain in the store."""

    name: str
    size_bytes: int = 0
    last_piece: str = ""

    @classmethod
    def of(cls, chain: Path) -> "_Progress":
        with suppress(FileNotFoundError):
            return cls(*json.loads(chain.with_suffix(".shared").read_bytes()))
        return cls(chain.stem)

    def advanced(self, chain: Path, piece: str, size_bytes: int) -> "_Progress":
        further = _Progress(self.name, self.size_bytes + size_bytes, piece)
        write_whole(chain.with_suffix(".shared"), json.dumps(further).encode())
        return further


class Sharing:
    def __init__(self, store: SharedStore, folder: Path, attachments: Attachments) -> None:
        self._store = store
        self._folder = folder
        self._attachments = attachments
        self._sent_attachments: set[str] = set()
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self.others = folder / "others"

    def send_soon(self) -> None:
        with self._lock:
            if not (self._timer and self._timer.is_alive()):
                atexit.unregister(self.close)
                atexit.register(self.close)
                self._timer = threading.Timer(SECONDS_BETWEEN_SENDS, self._send_when_due)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        """Send what is left. If the store is down, the records stay here for the next process to send."""
        atexit.unregister(self.close)
        with self._lock:
            timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
            if problem := self._problem_in_sending():
                logging.getLogger("stillframe").warning(
                    "Audit records are safe in %s, and go to the store with the next request. %s",
                    self._folder,
                    problem,
                )

    def fetch(self) -> None:
        """Bring the copies of others' chains up to date."""
        with self._alone():
            own = {self._settled(chain).name for chain in chain_paths(self._folder)}
            for name in self._store.folders("audit"):
                if name not in own and _CHAIN_NAME.fullmatch(name):
                    self._fetch(make_private_folder(self.others) / f"{name}{SUFFIX}")

    def _send_when_due(self) -> None:
        while True:
            problem = self._problem_in_sending()
            with self._lock:
                if self._timer is not threading.current_thread():
                    return
                if not problem and all(_is_sent(chain) for chain in chain_paths(self._folder)):
                    self._timer = None
                    return
                timer = self._timer
            assert timer
            timer.finished.wait(SECONDS_BETWEEN_SENDS)

    def _problem_in_sending(self) -> str | None:
        try:
            with self._alone():
                # Also the chains of other processes, which may have been killed.
                for chain in chain_paths(self._folder):
                    self._send(chain)
        except (StillframeError, OSError) as error:
            return str(error)
        return None

    def _send(self, chain: Path) -> None:
        progress = _Progress.of(chain)
        while lines := _lines_from(chain, progress.size_bytes):
            for digest in _attached_in(lines) - self._sent_attachments:
                if content := self._attachments.read(digest):
                    self._store.create(f"audit-attachments/{digest}.json", content)
                self._sent_attachments.add(digest)
            piece = f"{progress.size_bytes:016}{SUFFIX}"
            if not self._store.create(f"audit/{progress.name}/{piece}", lines):
                self._settled(chain)
                return
            progress = progress.advanced(chain, piece, len(lines))

    def _settled(self, chain: Path) -> _Progress:
        """Account for the pieces that the store has beyond what is noted here."""
        progress = _Progress.of(chain)
        for piece in self._store.sizes(f"audit/{progress.name}", after=progress.last_piece):
            content = self._store.read(f"audit/{progress.name}/{piece}")
            if not _lines_from(chain, progress.size_bytes).startswith(content):
                # A copy of this folder has continued the chain in another way. Both must be kept.
                return _Progress(f"{chain.stem}{COPY_MARK}{os.urandom(4).hex()}").advanced(chain, "", 0)
            progress = progress.advanced(chain, piece, len(content))
        return progress

    def _fetch(self, copy: Path) -> None:
        progress = _Progress.of(copy)
        if not copy.exists():
            progress = _Progress(copy.stem)
        pieces = list(self._store.sizes(f"audit/{copy.stem}", after=progress.last_piece))
        with (
            os.fdopen(open_private(copy, os.O_RDWR | os.O_CREAT), "r+b") as file,
            ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool,
        ):
            file.truncate(file.seek(progress.size_bytes))
            for start in range(0, len(pieces), 4 * _FETCHES_AT_ONCE):
                some = pieces[start : start + 4 * _FETCHES_AT_ONCE]
                lines = b"".join(pool.map(self._store.read, (f"audit/{copy.stem}/{piece}" for piece in some)))
                for digest in _attached_in(lines):
                    if self._attachments.read(digest) is None:
                        with suppress(FileNotFoundError):
                            self._attachments.store(
                                digest, self._store.read(f"audit-attachments/{digest}.json")
                            )
                file.write(lines)
                file.flush()
                sync(file.fileno())
                progress = progress.advanced(copy, some[-1], len(lines))
        bring_up_to_date(copy)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        descriptor = os.open(make_private_folder(self._folder), os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _lines_from(chain: Path, offset: int) -> bytes:
    """Return whole lines, once they are on disk: a power cut must not take back what the store has."""
    with chain.open("rb") as file:
        file.seek(offset)
        content = file.read(_PIECE_BYTES)
        if content:
            sync(file.fileno())
    return content[: content.rfind(b"\n") + 1]


def _is_sent(chain: Path) -> bool:
    offset = _Progress.of(chain).size_bytes
    return chain.stat().st_size <= offset or not _lines_from(chain, offset)


def _attached_in(lines: bytes) -> set[str]:
    return {
        digest.decode()
        for found in _ATTACHED.findall(lines)
        for digest in re.findall(rb"[0-9a-f]{64}", found)
    }
