"""Content-addressed files. Each is checked against its name before anything reads it."""

import hashlib
import re
from pathlib import Path

from snapshot_builder.spec.errors import MissingData
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store.disk import Disk

FOLDER = "objects"


def file_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def damaged(what: object, fault: str) -> MissingData:
    return MissingData("damaged_store", f"{what} {fault}. Restore it from a backup of the store.")


class Objects:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk

    def add_parquet(self, draft: Path, rows: int) -> StoredFile:
        """Move a finished file from a scratch folder into the store."""
        file = StoredFile(sha256=file_sha256(draft), size_bytes=draft.stat().st_size, rows=rows)
        self._disk.move_in(_key(file.sha256, "parquet"), draft)
        return file

    def add_json(self, content: bytes) -> str:
        sha256 = hashlib.sha256(content).hexdigest()
        with self._disk.scratch() as scratch:
            (scratch / sha256).write_bytes(content)
            self._disk.move_in(_key(sha256, "json"), scratch / sha256)
        return sha256

    def flush(self) -> None:
        self._disk.flush(FOLDER)

    def read_json(self, sha256: str) -> bytes:
        return self._read(sha256, "json")

    def read_parquet(self, file: StoredFile) -> bytes:
        return self._read(file.sha256, "parquet")

    def checked_path(self, file: StoredFile) -> Path:
        """Return a local path, for a reader that opens files itself."""
        path = self._existing(file.sha256, "parquet")
        self._compare(path, file_sha256(path))
        return path

    def names(self) -> list[str]:
        return [
            name for name in self._disk.names(FOLDER) if re.fullmatch(r"[0-9a-f]{64}\.(json|parquet)", name)
        ]

    def fault_of(self, name: str) -> str | None:
        """Say what is wrong with an object, if anything."""
        try:
            path = self._existing(*name.split("."))
            self._compare(path, file_sha256(path))
        except MissingData as error:
            return error.message
        return None

    def size_of(self, name: str) -> int:
        return self._disk.path(f"{FOLDER}/{name}").stat().st_size

    def delete(self, name: str) -> None:
        self._disk.path(f"{FOLDER}/{name}").unlink(missing_ok=True)

    def _read(self, sha256: str, suffix: str) -> bytes:
        path = self._existing(sha256, suffix)
        content = path.read_bytes()
        self._compare(path, hashlib.sha256(content).hexdigest())
        return content

    def _existing(self, sha256: str, suffix: str) -> Path:
        key = _key(sha256, suffix)
        if not self._disk.exists(key):
            raise damaged(f"The store's file {key}", "is missing")
        return self._disk.path(key)

    def _compare(self, path: Path, sha256: str) -> None:
        if sha256 != path.stem:
            raise damaged(f"The store's file {FOLDER}/{path.name}", "does not match its digest")


def _key(sha256: str, suffix: str) -> str:
    return f"{FOLDER}/{sha256}.{suffix}"
