"""The store: one journal and the files that it refers to."""

import copy
import fcntl
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.spec.settings import Settings
from snapshot_builder.spec.time import now
from snapshot_builder.store.disk import Disk, io_errors_explained, locked
from snapshot_builder.store.history import History
from snapshot_builder.store.journal import Journal, Witness
from snapshot_builder.store.objects import Objects
from snapshot_builder.store.records import Erasure, Publication, Record, Restoration
from snapshot_builder.store.references import names_in
from snapshot_builder.store.storage import Storage
from snapshot_builder.store.sweeps import require_no_erasure_since, require_not_swept

T = TypeVar("T")


class Store:
    def __init__(self, disk: Disk, storage: Storage | None = None, witness: Witness | None = None) -> None:
        # Where this machine works, and where the keys are: the same, unless they are in a bucket.
        self.disk = disk
        self.storage = storage or disk
        self.objects = Objects(self.storage)
        self.journal = Journal(self.storage, witness)
        self._started_at: tuple[int, datetime] | None = None
        # Both are named by content, so a parsed copy never goes out of date.
        self.manifest = lru_cache(maxsize=32)(self._read_manifest)
        self.contract = lru_cache(maxsize=32)(self._read_contract)

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[tuple["Store", Path]]:
        """Lend a view of the store that takes new files, and a scratch folder. What is not committed is dropped.

        Writers never wait for each other. Only deleting needs the store `alone`, since a writer may be about
        to commit a reference to a file that nothing else refers to.
        """
        with io_errors_explained():
            with (
                locked(make_private_folder(self.disk.root), fcntl.LOCK_EX if alone else fcntl.LOCK_SH),
                self.disk.scratch() as scratch,
            ):
                self.journal.require_whole()
                view = copy.copy(self)
                view.objects = Objects(self.storage, scratch)
                if self.storage.is_shared:
                    view._started_at = self.journal.history().position, now()
                yield view, scratch
            self.storage.tidy()

    def commit(self, decide: Callable[[History], tuple[Sequence[Record], T]]) -> T:
        """Append what `decide` returns for the current state. If another writer wins, decide again."""
        self.journal.require_whole()
        while True:
            history = self.journal.history()
            records, result = decide(history)
            if not records:
                return result
            with io_errors_explained():
                self.storage.prepare_to_write()
                needed = set(self._needed_by(records))
                if self._started_at:
                    require_not_swept(needed, history, *self._started_at)
                    require_no_erasure_since(history, self._started_at[0])
                self.objects.keep(needed)
                if self.journal.append(history, records):
                    return result

    def _needed_by(self, records: Sequence[Record]) -> Iterator[str]:
        for record in records:
            yield from names_in(record)
            if isinstance(record, Publication | Restoration):
                yield from names_in(self._read_manifest(record.manifest))
            if isinstance(record, Erasure):
                for name, manifest in record.replaced.manifests.items():
                    yield f"{manifest}.json"
                    if name not in record.replaced.row_digests:
                        yield from names_in(self._read_manifest(manifest))

    def _read_manifest(self, sha256: str) -> Manifest:
        return Manifest.model_validate_json(self.objects.read_json(sha256))

    def _read_contract(self, sha256: str) -> Contract:
        return Contract.model_validate_json(self.objects.read_json(sha256))


def open_storage(project: Path, state: Path, settings: Settings) -> tuple[Disk, Storage]:
    """Find the store that STILLFRAME_STORE names, or else the project's settings."""
    override = os.environ.get("STILLFRAME_STORE")
    address = (override or settings.store).removeprefix("file://")
    if not re.match(r"\w\w+:/", address):
        folder = Disk(((Path.cwd() if override else project) / Path(address).expanduser()).resolve())
        return folder, folder
    if not re.fullmatch(r"s3://[\w.-]+(/.*)?", address):
        raise Invalid("bad_settings", "The store's address must be a folder, or s3://BUCKET/PREFIX.")
    if not find_spec("obstore"):
        raise Invalid(
            "bad_settings", 'A bucket needs an extra. In Stillframe\'s folder, run: pip install ".[s3]"'
        )
    from snapshot_builder.store.bucket import Bucket

    copies = Disk(state / "bucket")
    return copies, Bucket(address.rstrip("/"), copies, settings.s3)
