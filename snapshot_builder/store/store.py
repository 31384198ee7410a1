"""The store: one journal and the files that it refers to."""

import copy
import fcntl
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.store.disk import Disk, io_errors_explained, locked
from snapshot_builder.store.history import History
from snapshot_builder.store.journal import Journal
from snapshot_builder.store.objects import Objects
from snapshot_builder.store.records import Publication, Record, Restoration
from snapshot_builder.store.references import names_in

T = TypeVar("T")


class Store:
    def __init__(self, root: Path) -> None:
        self.disk = Disk(root)
        self.objects = Objects(self.disk)
        self.journal = Journal(self.disk)
        # Both are named by content, so a parsed copy never goes out of date.
        self.manifest = lru_cache(maxsize=32)(self._read_manifest)
        self.contract = lru_cache(maxsize=32)(self._read_contract)

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[tuple["Store", Path]]:
        """Lend a view of the store that takes new files, and a scratch folder. What is not committed is dropped.

        Writers never wait for each other. Only deleting needs the store `alone`, since a writer may be about
        to commit a reference to a file that nothing else refers to.
        """
        with (
            io_errors_explained(),
            locked(make_private_folder(self.disk.root), fcntl.LOCK_EX if alone else fcntl.LOCK_SH),
            self.disk.scratch() as scratch,
        ):
            view = copy.copy(self)
            view.objects = Objects(self.disk, scratch)
            yield view, scratch

    def commit(self, decide: Callable[[History], tuple[Sequence[Record], T]]) -> T:
        """Append what `decide` returns for the current state. If another writer wins, decide again."""
        while True:
            history = self.journal.history()
            records, result = decide(history)
            if not records:
                return result
            with io_errors_explained():
                self.objects.keep(self._needed_by(records))
                if self.journal.append(history, records):
                    return result

    def _needed_by(self, records: Sequence[Record]) -> Iterator[str]:
        for record in records:
            yield from names_in(record)
            if isinstance(record, Publication | Restoration):
                yield from names_in(self._read_manifest(record.manifest))

    def _read_manifest(self, sha256: str) -> Manifest:
        return Manifest.model_validate_json(self.objects.read_json(sha256))

    def _read_contract(self, sha256: str) -> Contract:
        return Contract.model_validate_json(self.objects.read_json(sha256))
