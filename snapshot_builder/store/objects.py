"""Content-addressed files. Each is checked against its name before anything reads it."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from snapshot_builder.spec.errors import MissingData
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store.disk import Signature, signature, start_writing_back
from snapshot_builder.store.storage import Storage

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

    def __init__(self, storage: Storage, drafts_folder: Path | None = None) -> None:
        self._storage = storage
        self._drafts_folder = drafts_folder
        self._drafts: dict[str, Path] = {}
        # If set, it notes the files that have been checked, which are not read for that again until they change.
        self.checked: dict[str, Signature] | None = None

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
                list(pool.map(lambda draft: self._storage.move_in(f"{FOLDER}/{draft.name}", draft), drafts))
            self._storage.flush(FOLDER)

    def read_json(self, sha256: str) -> bytes:
        return self._read(f"{sha256}.json")

    def read_parquet(self, file: StoredFile) -> bytes:
        return self._read(f"{file.sha256}.parquet")

    def checked_path(self, file: StoredFile) -> Path:
        """Return a local path, for a reader that opens files itself."""
        name = f"{file.sha256}.parquet"
        return self._drafts.get(name) or self._checked(name)

    def has(self, file: StoredFile) -> bool:
        return self._storage.exists(f"{FOLDER}/{file.sha256}.parquet")

    def sizes(self) -> dict[str, int]:
        listed = self._storage.sizes(FOLDER).items()
        return {name: size for name, size in listed if re.fullmatch(r"[0-9a-f]{64}\.(json|parquet)", name)}

    def fault_of(self, name: str) -> str | None:
        """Say what is wrong with an object as it is stored, if anything."""
        digest = hashlib.sha256()
        try:
            with _present(name) as key:
                for block in self._storage.blocks(key):
                    digest.update(block)
            _compare(name, digest.hexdigest())
        except MissingData as error:
            return error.message
        return None

    def delete(self, name: str) -> None:
        self._storage.delete(f"{FOLDER}/{name}")

    def _draft_path(self, name: str) -> Path:
        assert self._drafts_folder, "files are added within Store.writing"
        return self._drafts_folder / name

    def _checked(self, name: str) -> Path:
        with _present(name) as key:
            path = self._storage.local_path(key)
            state = signature(path.stat())
            if self.checked and self.checked.get(name) == state:
                return path
            sha256 = file_sha256(path)
            if not name.startswith(sha256) and self._storage.drop_copy(key):
                sha256 = file_sha256(path := self._storage.local_path(key))
        _compare(name, sha256)
        if self.checked is not None:
            self.checked[name] = state
        return path

    def _read(self, name: str) -> bytes:
        with _present(name) as key:
            content = self._drafts[name].read_bytes() if name in self._drafts else self._storage.read(key)
        _compare(name, hashlib.sha256(content).hexdigest())
        return content


@contextmanager
def _present(name: str) -> Iterator[str]:
    try:
        yield f"{FOLDER}/{name}"
    except FileNotFoundError:
        raise damaged(f"The store's file {FOLDER}/{name}", "is missing") from None


def _compare(name: str, sha256: str) -> None:
    if not name.startswith(sha256):
        raise damaged(f"The store's file {FOLDER}/{name}", "does not match its digest")
