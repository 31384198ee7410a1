"""Files that the steps of one run hand to each other. They lie in the store, since workers share nothing else."""

import os
from datetime import timedelta
from pathlib import Path

from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.time import now
from snapshot_builder.store.objects import file_sha256
from snapshot_builder.store.storage import Storage

FOLDER = "work"
# Until then, a failed run can be taken up again from the step that failed.
_KEPT_FOR = timedelta(days=7)


def new_work_id() -> str:
    return f"{now():%Y%m%d}-{os.urandom(8).hex()}"


class WorkArea:
    """Files are named by their content, so a step that runs twice does no harm."""

    def __init__(self, storage: Storage, work_id: str) -> None:
        self._storage = storage
        self._folder = f"{FOLDER}/{work_id}"

    def put(self, draft: Path, rows: int = 0) -> StoredFile:
        file = StoredFile(sha256=file_sha256(draft), size_bytes=draft.stat().st_size, rows=rows)
        self._storage.move_in(f"{self._folder}/{file.sha256}", draft)
        return file

    def path(self, file: StoredFile) -> Path:
        key = f"{self._folder}/{file.sha256}"
        try:
            if file_sha256(path := self._storage.local_path(key)) == file.sha256:
                return path
        except FileNotFoundError:
            pass
        self._storage.drop_copy(key)
        raise NotCompleted(
            "work_lost", f"An earlier step's file {key} is missing or damaged. Start a new run."
        )

    def clear(self) -> None:
        self._storage.clear(self._folder)


def clear_abandoned(storage: Storage) -> None:
    for work_id in storage.folders(FOLDER):
        if work_id < f"{now() - _KEPT_FOR:%Y%m%d}":
            storage.clear(f"{FOLDER}/{work_id}")
