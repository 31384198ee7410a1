"""Files that the steps of one run hand to each other. They lie in the store, since workers share nothing else."""

import os
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from snapshot_builder.spec.errors import NotCompleted
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.time import now
from snapshot_builder.store.objects import file_sha256
from snapshot_builder.store.storage import Storage

Note = TypeVar("Note", bound=BaseModel)
FOLDER = "work"
# Until then, a failed run can be taken up again from the step that failed.
_KEPT_FOR = timedelta(days=7)


def work_id_of(started: datetime, name: str) -> str:
    return f"{started:%Y%m%d}-{name}"


def new_work_id() -> str:
    return work_id_of(now(), os.urandom(8).hex())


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
        raise _lost(key)

    def write_note(self, name: str, note: BaseModel, scratch: Path) -> None:
        """Keep what a step has to tell later ones. If the step runs twice, its last word holds."""
        (draft := scratch / "note").write_text(note.model_dump_json(), encoding="utf-8")
        self._storage.move_in(f"{self._folder}/{name}.json", draft)

    def read_note(self, name: str, model: type[Note]) -> Note:
        key = f"{self._folder}/{name}.json"
        try:
            return model.model_validate_json(self._storage.read(key))
        except (FileNotFoundError, ValidationError):
            raise _lost(key) from None

    def clear(self) -> None:
        self._storage.clear(self._folder)


def _lost(key: str) -> NotCompleted:
    return NotCompleted("work_lost", f"An earlier step's file {key} is missing or damaged. Start a new run.")


def clear_abandoned(storage: Storage) -> None:
    for work_id in storage.folders(FOLDER):
        if work_id < f"{now() - _KEPT_FOR:%Y%m%d}":
            storage.clear(f"{FOLDER}/{work_id}")
