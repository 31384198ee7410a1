"""Content-addressed files. Each is checked against its name before anything reads it."""

import hashlib
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from snapshot_builder.spec.errors import MissingData
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store.disk import Disk, start_writing_back

FOLDER = "objects"
# Syncs mostly wait for the disk, which serves several at once in little more time than one.
_SYNCS_AT_ONCE = 8


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def damaged(what: object, fault: str) -> MissingData:
    return MissingData("damaged_store", f"{what} {fault}. Restore it from a backup of the store.")


class Objects:
    """The store's files and, for a writer, its drafts: files that no one else sees until they are kept."""

    def __init__(self, disk: Disk, drafts_folder: Path | None = None) -> None:
        self._disk = disk
        self._drafts_folder = drafts_folder
        self._drafts: dict[str, Path] = {}

    def add_parquet(self, path: Path, rows: int) -> StoredFile:
        """Take over a finished file from a scratch folder."""
        file = StoredFile(sha256=file_sha256(path), size_bytes=path.stat().st_size, rows=rows)
        name = f"{file.sha256}.parquet"
        start_writing_back(path)
        self._drafts[name] = path.replace(self._draft_path(name))
        return file

    def add_json(self, content: bytes) -> str:
        sha256 = hashlib.sha256(content).hexdigest()
        path = self._draft_path(f"{sha256}.json")
        path.write_bytes(content)
        self._drafts[path.name] = path
        return sha256

    def keep(self, names: Iterable[str]) -> None:
        """Make these drafts durable parts of the store. Names that are not drafts are there already."""
        if drafts := [self._drafts.pop(name) for name in set(names) if name in self._drafts]:
            with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
                list(pool.map(lambda draft: self._disk.move_in(f"{FOLDER}/{draft.name}", draft), drafts))
            self._disk.flush(FOLDER)

    def read_json(self, sha256: str) -> bytes:
        return self._read(f"{sha256}.json")

    def read_parquet(self, file: StoredFile) -> bytes:
        return self._read(f"{file.sha256}.parquet")

    def checked_path(self, file: StoredFile) -> Path:
        """Return a local path, for a reader that opens files itself."""
        name = f"{file.sha256}.parquet"
        return self._drafts.get(name) or self._checked(name)

    def names(self) -> list[str]:
        return [
            name for name in self._disk.names(FOLDER) if re.fullmatch(r"[0-9a-f]{64}\.(json|parquet)", name)
        ]

    def fault_of(self, name: str) -> str | None:
        """Say what is wrong with an object, if anything."""
        try:
            self._checked(name)
        except MissingData as error:
            return error.message
        return None

    def size_of(self, name: str) -> int:
        return self._existing(name).stat().st_size

    def delete(self, name: str) -> None:
        self._existing(name).unlink()

    def _draft_path(self, name: str) -> Path:
        assert self._drafts_folder, "files are added within Store.writing"
        return self._drafts_folder / name

    def _checked(self, name: str) -> Path:
        path = self._existing(name)
        self._compare(path, file_sha256(path))
        return path

    def _read(self, name: str) -> bytes:
        path = self._drafts.get(name) or self._existing(name)
        content = path.read_bytes()
        self._compare(path, hashlib.sha256(content).hexdigest())
        return content

    def _existing(self, name: str) -> Path:
        key = f"{FOLDER}/{name}"
        if not self._disk.exists(key):
            raise damaged(f"The store's file {key}", "is missing")
        return self._disk.path(key)

    def _compare(self, path: Path, sha256: str) -> None:
        if sha256 != path.stem:
            raise damaged(f"The store's file {FOLDER}/{path.name}", "does not match its digest")
