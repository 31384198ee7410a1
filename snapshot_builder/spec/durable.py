"""Writes that survive a power cut, for the store and the audit log alike."""

import errno
import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

OWNER_ONLY = 0o600
# How a file system, such as a network share, says that it has no F_FULLFSYNC.
_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL)


def sync(descriptor: int) -> None:
    """Put an open file's content, or an open folder's names, on disk."""
    if sys.platform == "darwin":
        # There, fsync leaves the data in the drive's cache.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            # After any other failure, a second sync could succeed although the data is lost.
            if error.errno not in _UNSUPPORTED:
                raise
    os.fsync(descriptor)


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def open_private(path: Path, flags: int) -> int:
    return os.open(path, flags, OWNER_ONLY)


def write_all(descriptor: int, content: bytes) -> None:
    while content:
        content = content[os.write(descriptor, content) :]


@contextmanager
def whole_file(
    target: Path, *, mode: int = OWNER_ONLY, overwrite: bool = True, drafts: Path | None = None
) -> Iterator[IO[bytes]]:
    """Write a file that gets its name only once all of it is on disk. The caller syncs the folder.

    Until then it lies beside the target, or in `drafts`. Without `overwrite`, of several writers one
    succeeds and the others get FileExistsError.
    """
    draft = (drafts or target.parent) / f".{os.urandom(8).hex()}.partial"
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as output:
            yield output
        # By its path, because a library that writes a format may have closed the file.
        sync_path(draft)
        if overwrite:
            draft.replace(target)
        else:
            os.link(draft, target)
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(target: Path, content: bytes) -> None:
    with whole_file(target) as output:
        output.write(content)
