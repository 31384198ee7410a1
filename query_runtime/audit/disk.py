"""Owner-only files that survive a power cut."""

import fcntl
import os
import sys
from pathlib import Path


def open_private(path: Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


def write_all(descriptor: int, content: bytes) -> None:
    while content:
        content = content[os.write(descriptor, content) :]


def sync(descriptor: int) -> None:
    if sys.platform == "darwin":
        # There, fsync leaves the data in the drive's cache.
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(descriptor)


def write_whole(path: Path, content: bytes) -> None:
    """Give the content its name only once all of it is on disk. The caller syncs the folder."""
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    descriptor = open_private(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    try:
        write_all(descriptor, content)
        sync(descriptor)
        partial.replace(path)
    finally:
        os.close(descriptor)
        partial.unlink(missing_ok=True)
