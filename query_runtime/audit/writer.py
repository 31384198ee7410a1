"""Appends to one chain, which it holds against all other writers until it is closed or its process ends."""

import fcntl
import os
import threading
import weakref
from contextlib import suppress
from pathlib import Path

from query_runtime.audit.chain import SUFFIX, chain_paths, lines_from, make_line, origin_digest, read_link
from query_runtime.audit.index import index_entry, index_path, unindexed_entries, usable_index
from snapshot_builder.spec.durable import open_private, sync, sync_path, write_all
from snapshot_builder.spec.folders import make_private_folder

_APPEND = os.O_WRONLY | os.O_APPEND


class _Unavailable(Exception):
    """Another writer holds the chain, or its last line is damaged and must stay as evidence."""


def take_chain(folder: Path) -> "ChainWriter":
    """Continue a free chain if there is one, so that there are only as many as have had writers at once."""
    make_private_folder(folder)
    while True:
        for path in chain_paths(folder):
            with suppress(_Unavailable, PermissionError, FileNotFoundError):
                return ChainWriter(path, _APPEND)
        # The name is random so that the chains of several machines can lie side by side.
        with suppress(_Unavailable):
            return ChainWriter(folder / (os.urandom(8).hex() + SUFFIX), _APPEND | os.O_CREAT | os.O_EXCL)


class ChainWriter:
    """`write` and `close` need the caller's lock. `sync_through` does not, so threads share one sync."""

    def __init__(self, path: Path, flags: int) -> None:
        self._path = path
        self._pid = os.getpid()
        self._sync_lock = threading.Lock()
        self._sync_error: OSError | None = None
        self._descriptors = [open_private(path, flags)]
        self._release = weakref.finalize(self, _close_all, self._descriptors)
        try:
            try:
                fcntl.flock(self._descriptors[0], fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _Unavailable from None
            self._descriptors.append(open_private(index_path(path), _APPEND | os.O_CREAT))
            self._chain, self._index = self._descriptors
            self._number, self._digest = self._recover()
            self._file = os.fstat(self._chain)
            self._size = self._file.st_size
            self._synced_number = self._number
            if not self._number:
                sync_path(path.parent)
        except BaseException:
            self._release()
            raise

    def _recover(self) -> tuple[int, str]:
        """Cut off a torn line, bring the index up to date, and return the last number and digest."""
        with self._path.open("rb") as file:
            index_bytes, last_offset = usable_index(self._path, file)
            end, last_line = 0, b""
            for offset, last_line in lines_from(file, last_offset):
                end = offset + len(last_line)
            last = read_link(last_line)
            if last_line and not last:
                raise _Unavailable
            entries = unindexed_entries(file, index_bytes, last_offset)
        for descriptor, size in ((self._chain, end), (self._index, index_bytes)):
            if os.fstat(descriptor).st_size != size:
                os.ftruncate(descriptor, size)
        if last and not last_line.endswith(b"\n"):
            write_all(self._chain, b"\n")
        write_all(self._index, entries)
        return (last.number, last.digest) if last else (0, origin_digest(self._path))

    @property
    def is_usable(self) -> bool:
        """False after a fork, a failed write or sync, or any change to the file by someone else."""
        if self._pid != os.getpid() or self._sync_error or not self._release.alive:
            return False
        try:
            named = self._path.stat()
        except FileNotFoundError:
            return False
        return os.path.samestat(named, self._file) and named.st_size == self._size

    def write(self, record: bytes, query_id: str, user: str) -> int:
        """Append a record, not yet durably, and return its number."""
        digest, line = make_line(self._number + 1, self._digest, record)
        try:
            write_all(self._chain, line)
            write_all(self._index, index_entry(query_id, user, self._size))
            self._number, self._digest, self._size = self._number + 1, digest, self._size + len(line)
        except BaseException:
            self.close()
            raise
        return self._number

    def sync_through(self, number: int) -> None:
        with self._sync_lock:
            if number > self._synced_number:
                self._sync()
            if number > self._synced_number:
                assert self._sync_error is not None
                raise self._sync_error

    def _sync(self) -> None:
        # A failed sync is never tried again: the second could succeed although the data is lost.
        if self._sync_error is None:
            written = self._number
            try:
                sync(self._chain)
                self._synced_number = written
            except OSError as error:
                self._sync_error = error

    def close(self) -> None:
        if self._pid != os.getpid():
            self._release()
            return
        with self._sync_lock:
            if self._number > self._synced_number:
                self._sync()
            self._release()


def _close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
