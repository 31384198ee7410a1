"""Sharing the audit log through a store: this folder's chains go up in pieces, and those of others come down.

audit/CHAIN/OFFSET.jsonl    whole lines of a chain, from this byte on
audit-attachments/SHA256.json
"""

import atexit
import fcntl
import hashlib
import json
import logging
import os
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from query_runtime.audit.attachments import Attachments
from query_runtime.audit.chain import COPY_MARK, SUFFIX, chain_paths
from query_runtime.audit.index import bring_up_to_date
from query_runtime.audit.redaction import Patches, patched, patched_lines
from snapshot_builder.spec.durable import open_private, sync, write_whole
from snapshot_builder.spec.errors import NotCompleted, StillframeError
from snapshot_builder.spec.folders import make_private_folder

SECONDS_BETWEEN_SENDS = 2
# Above the longest line, so that every piece has a whole one.
_PIECE_BYTES = 64 * 2**20
_FETCHES_AT_ONCE = 16
_PIECES_AT_ONCE = 64
_ATTACHED = re.compile(rb'"attached":(\{[^{}]*\})\}\}$', re.MULTILINE)
_CHAIN_NAME = re.compile(rf"[0-9a-f]+({COPY_MARK}[0-9a-f]+)?")


class SharedStore(Protocol):
    address: str

    def sizes(self, folder: str, after: str = "") -> dict[str, int]: ...

    def folders(self, folder: str) -> list[str]: ...

    def read(self, key: str) -> bytes: ...

    def move_in(self, key: str, draft: Path) -> None: ...

    def drop_copy(self, key: str) -> bool: ...

    def delete(self, key: str) -> None: ...

    def create(self, key: str, content: bytes) -> bool:
        """Write a key unless it exists. Either way it is in the store when this returns."""


class _Progress(NamedTuple):
    """How much of a local file is the same as a chain in the store."""

    name: str
    size_bytes: int = 0
    last_piece: str = ""


class Sharing:
    def __init__(self, store: SharedStore, folder: Path, attachments: Attachments) -> None:
        self._store = store
        self._folder = folder
        self._attachments = attachments
        self._sent_attachments: set[str] = set()
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        # What was sent to one store, or fetched from it, says nothing about another.
        self._store_id = hashlib.sha256(store.address.encode()).hexdigest()[:12]
        self._others = folder / "others" / self._store_id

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

    def send_all(self) -> int:
        """Send all that the store lacks, also of chains fetched from any store. Return the bytes."""
        with self.alone():
            sent = sum(self._send(chain, even_if_unchanged=True) for chain in chain_paths(self._folder))
            for folder in sorted(self._others.parent.glob("*")):
                sent += sum(map(self._send_copy, chain_paths(folder)))
        return sent

    def fetch(self) -> None:
        """Bring the copies of others' chains up to date."""
        with self.alone():
            own = {self._settled(chain).name for chain in chain_paths(self._folder)}
            for name in self._store.folders("audit"):
                if name not in own and _CHAIN_NAME.fullmatch(name):
                    self._fetch(make_private_folder(self._others) / f"{name}{SUFFIX}")

    def chains(self) -> dict[str, Path]:
        """Map the name that each chain has in the store to its file here."""
        own = {self._progress(chain).name: chain for chain in chain_paths(self._folder)}
        return {copy.stem: copy for copy in chain_paths(self._others)} | own

    def lost_or_changed(self, erasures: Sequence[Patches]) -> Iterator[str]:
        """Name the chains of which the store no longer has what was sent to it or fetched from it."""
        for name, chain in self.chains().items():
            left = self._progress(chain).size_bytes
            with chain.open("rb") as file:
                for content in self._pieces(name, list(self._store.sizes(f"audit/{name}"))):
                    own = file.read(len(content))
                    # An erasure may have reached only one of the two so far.
                    if left <= 0 or (
                        own != content and patched_lines(own, erasures) != patched_lines(content, erasures)
                    ):
                        break
                    left -= len(content)
            if left > 0:
                yield name

    def redact(self, erasures: Sequence[Patches], scratch: Path) -> None:
        """Rewrite the store's pieces and attachments, of whichever machine."""

        def put(key: str, content: bytes) -> None:
            (scratch / "piece").write_bytes(content)
            self._store.move_in(key, scratch / "piece")
            self._store.drop_copy(key)

        with self.alone():
            attached, replaced = set(self._store.sizes("audit-attachments")), []
            for digest, patch in (each for erasure in erasures for each in erasure.items()):
                if f"{digest}.json" in attached:
                    replaced.append(key := f"audit-attachments/{digest}.json")
                    put(f"audit-attachments/{patch[0]}.json", patched(self._store.read(key), [patch]))
            for name in self._store.folders("audit"):
                pieces = list(self._store.sizes(f"audit/{name}"))
                for piece, content in zip(pieces, self._pieces(name, pieces), strict=True):
                    if (new := patched_lines(content, erasures)) != content:
                        put(f"audit/{name}/{piece}", new)
            for key in replaced:
                self._store.delete(key)

    def _pieces(self, name: str, pieces: Sequence[str]) -> Iterator[bytes]:
        with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
            for start in range(0, len(pieces), _PIECES_AT_ONCE):
                keys = [f"audit/{name}/{piece}" for piece in pieces[start : start + _PIECES_AT_ONCE]]
                yield from pool.map(self._store.read, keys)

    def _progress(self, chain: Path) -> _Progress:
        with suppress(FileNotFoundError):
            return _Progress(*json.loads(chain.with_suffix(f".{self._store_id}.shared").read_bytes()))
        return _Progress(chain.stem)

    def _advanced(self, chain: Path, progress: _Progress, piece: str, size_bytes: int) -> _Progress:
        further = _Progress(progress.name, progress.size_bytes + size_bytes, piece)
        write_whole(chain.with_suffix(f".{self._store_id}.shared"), json.dumps(further).encode())
        return further

    def _is_sent(self, chain: Path) -> bool:
        return not _lines_from(chain, self._progress(chain).size_bytes)

    def _send_when_due(self) -> None:
        while True:
            problem = self._problem_in_sending()
            with self._lock:
                if self._timer is not threading.current_thread():
                    return
                if not problem and all(self._is_sent(chain) for chain in chain_paths(self._folder)):
                    self._timer = None
                    return
                timer = self._timer
            assert timer
            timer.finished.wait(SECONDS_BETWEEN_SENDS)

    def _problem_in_sending(self) -> str | None:
        try:
            with self.alone():
                # Also the chains of other processes, which may have been killed.
                for chain in chain_paths(self._folder):
                    self._send(chain)
        except (StillframeError, OSError) as error:
            return str(error)
        return None

    def _send(self, chain: Path, *, even_if_unchanged: bool = False) -> int:
        if self._is_sent(chain) and not even_if_unchanged:
            return 0
        progress, sent = self._progress(chain), 0
        if self._pieces_after(progress) is None:
            self._sent_attachments.clear()
            self._advanced(chain, _Progress(progress.name), "", 0)
            progress = self._settled(chain)
        while lines := _lines_from(chain, progress.size_bytes):
            if piece := self._put(progress.name, progress.size_bytes, lines):
                progress, sent = self._advanced(chain, progress, piece, len(lines)), sent + len(lines)
            elif (settled := self._settled(chain)) != progress:
                progress = settled
            else:
                raise _raced()
        return sent

    def _send_copy(self, copy: Path) -> int:
        pieces = self._store.sizes(f"audit/{copy.stem}")
        start = offset = max((_offset(piece) + size for piece, size in pieces.items()), default=0)
        while lines := _lines_from(copy, offset):
            if not self._put(copy.stem, offset, lines):
                raise _raced()
            offset += len(lines)
        return offset - start

    def _put(self, name: str, offset: int, lines: bytes) -> str | None:
        """Create a piece after its attachments, and return its name unless another writer was first."""
        for digest in _attached_in(lines) - self._sent_attachments:
            if content := self._attachments.read(digest):
                self._store.create(f"audit-attachments/{digest}.json", content)
                self._sent_attachments.add(digest)
        piece = f"{offset:016}{SUFFIX}"
        return piece if self._store.create(f"audit/{name}/{piece}", lines) else None

    def _pieces_after(self, progress: _Progress) -> dict[str, int] | None:
        """Return None if the store no longer has the last piece noted here, as after a restore."""
        pieces = self._store.sizes(f"audit/{progress.name}", after=progress.last_piece.removesuffix(SUFFIX))
        if last := progress.last_piece:
            return pieces if _offset(last) + pieces.pop(last, 0) == progress.size_bytes else None
        return pieces

    def _settled(self, chain: Path) -> _Progress:
        """Account for the pieces that the store has beyond what is noted here."""
        progress = self._progress(chain)
        for piece in self._pieces_after(progress) or ():
            content = self._store.read(f"audit/{progress.name}/{piece}")
            if not _lines_from(chain, progress.size_bytes).startswith(content):
                # A copy of this folder has continued the chain in another way. Both must be kept.
                return self._advanced(
                    chain, _Progress(f"{chain.stem}{COPY_MARK}{os.urandom(4).hex()}"), "", 0
                )
            progress = self._advanced(chain, progress, piece, len(content))
        return progress

    def _fetch(self, copy: Path) -> None:
        progress = self._progress(copy)
        if not copy.exists():
            progress = _Progress(copy.stem)
        if (listed := self._pieces_after(progress)) is None:
            # Sent again, a chain is cut into other pieces.
            listed = self._store.sizes(f"audit/{copy.stem}")
        pieces = [piece for piece, size in listed.items() if _offset(piece) + size > progress.size_bytes]
        with os.fdopen(open_private(copy, os.O_RDWR | os.O_CREAT), "r+b") as file:
            file.truncate(file.seek(progress.size_bytes))
            for start in range(0, len(pieces), _PIECES_AT_ONCE):
                some = pieces[start : start + _PIECES_AT_ONCE]
                lines = b"".join(self._pieces(copy.stem, some))[
                    max(0, progress.size_bytes - _offset(some[0])) :
                ]
                for digest in _attached_in(lines):
                    if self._attachments.read(digest) is None:
                        with suppress(FileNotFoundError):
                            self._attachments.store(
                                digest, self._store.read(f"audit-attachments/{digest}.json")
                            )
                file.write(lines)
                file.flush()
                sync(file.fileno())
                progress = self._advanced(copy, progress, some[-1], len(lines))
        bring_up_to_date(copy)

    @contextmanager
    def alone(self) -> Iterator[None]:
        descriptor = os.open(make_private_folder(self._folder), os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _offset(piece: str) -> int:
    digits = piece.removesuffix(SUFFIX)
    return int(digits) if digits.isdecimal() else 0


def _raced() -> NotCompleted:
    return NotCompleted("busy", "Another writer is creating the same piece of the audit log. Try again.")


def _lines_from(chain: Path, offset: int) -> bytes:
    """Return whole lines, once they are on disk: a power cut must not take back what the store has."""
    with chain.open("rb") as file:
        file.seek(offset)
        content = file.read(_PIECE_BYTES)
        if content:
            sync(file.fileno())
    return content[: content.rfind(b"\n") + 1]


def _attached_in(lines: bytes) -> set[str]:
    return {
        digest.decode()
        for found in _ATTACHED.findall(lines)
        for digest in re.findall(rb"[0-9a-f]{64}", found)
    }
