"""Durable files on a local disk: a file has either no name or all of its content."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from snapshot_builder.spec.durable import sync_path, whole_file
from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.folders import make_private_folder

READ_ONLY = 0o400


class Signature(NamedTuple):
    """What the file system changes when a file's content does. The change time cannot be set back."""

    size_bytes: int
    inode: int
    modified_ns: int
    changed_ns: int


def signature(status: os.stat_result) -> Signature:
    return Signature(status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def start_writing_back(path: Path) -> None:
    """Have the system write a file to disk while other work goes on, so that syncing it later is quick."""
    if hasattr(os, "posix_fadvise"):
        with path.open("rb") as file:
            # On Linux this starts the write and, since the pages are still dirty, leaves them cached.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def io_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = f" {error.filename}" if error.filename else " a file"
        message = f"Cannot read or write{place}: {error.strerror or error}. Mend that, and run this again."
        raise NotCompleted("io_error", message) from None


@contextmanager
def replacing(target: Path, mode: int) -> Iterator[IO[bytes]]:
    """Write a file that the user named. It has its name, and its mode, only when it is whole."""
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, "it is not a regular file")
        with whole_file(target, mode=mode) as output:
            yield output
    except OSError as error:
        raise Invalid(
            "cannot_write", f"Cannot write {target}: {error.strerror}. Name another file."
        ) from None


@contextmanager
def locked(folder: Path, mode: int) -> Iterator[None]:
    """Hold a lock on a folder. The system releases it if the process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Lend an empty folder, and clear away those that killed processes left behind."""
    with locked(make_private_folder(parent, durably=False), fcntl.LOCK_EX):
        for left in parent.iterdir():
            _remove_if_abandoned(left)
        folder = Path(tempfile.mkdtemp(dir=parent))
        in_use = os.open(folder, os.O_RDONLY)
        fcntl.flock(in_use, fcntl.LOCK_EX)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os.close(in_use)


def _remove_if_abandoned(folder: Path) -> None:
    try:
        with locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(folder, ignore_errors=True)
    except (BlockingIOError, FileNotFoundError):
        pass


class Disk:
    """The store's keys as files under one folder. For a store in a bucket, its scratch space and copies."""

    is_shared = False

    def __init__(self, root: Path) -> None:
        self.root = root
        self.address = str(root)

    def scratch(self) -> AbstractContextManager[Path]:
        # Under the root, so that finished files move into place by renaming.
        return scratch_folder(self.root / "scratch")

    def path(self, key: str) -> Path:
        return self.root / key

    def exists(self, key: str) -> bool:
        # A store that may not be read must not look empty.
        try:
            os.stat(f"{self.root}/{key}")  # noqa: PTH116
        except FileNotFoundError:
            return False
        return True

    def sizes(self, folder: str, after: str = "") -> dict[str, int]:
        return {each.name: each.stat().st_size for each in self._entries(folder) if each.name > after}

    def folders(self, folder: str) -> list[str]:
        return [each.name for each in self._entries(folder) if each.is_dir()]

    def read(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def blocks(self, key: str) -> Iterator[bytes]:
        with self.path(key).open("rb", buffering=0) as file:
            while block := file.read(2**18):
                yield block

    def local_path(self, key: str) -> Path:
        return self.path(key)

    def drop_copy(self, key: str) -> bool:
        return False

    def create(self, key: str, content: bytes) -> bool:
        target = self.path(key)
        make_private_folder(target.parent)
        with self.scratch() as scratch:
            try:
                with whole_file(target, mode=READ_ONLY, overwrite=False, drafts=scratch) as output:
                    output.write(content)
            except FileExistsError:
                return False
        sync_path(target.parent)
        return True

    def move_in(self, key: str, draft: Path) -> None:
        draft.chmod(READ_ONLY)
        sync_path(draft)
        draft.replace(make_private_folder(self.path(key).parent) / self.path(key).name)

    def flush(self, folder: str) -> None:
        if self.exists(folder):
            sync_path(self.path(folder))

    def delete(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)

    def clear(self, folder: str) -> None:
        shutil.rmtree(self.path(folder), ignore_errors=True)

    def prepare_to_write(self) -> None:
        """A link to a name that exists fails on every file system."""

    def tidy(self) -> None:
        """There are no copies."""

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        if not self.exists(folder):
            return []
        with os.scandir(self.path(folder)) as entries:
            return sorted(entries, key=lambda entry: entry.name)
