"""The store: one journal and the files that it refers to."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.store.disk import Disk, io_errors_explained, locked, make_private_folder
from snapshot_builder.store.journal import Journal
from snapshot_builder.store.objects import Objects


class Store:
    def __init__(self, root: Path) -> None:
        self.disk = Disk(root)
        self.objects = Objects(self.disk)
        self.journal = Journal(self.disk, self.objects)
        # Both are named by content, so a parsed copy never goes out of date.
        self.manifest = lru_cache(maxsize=32)(self._read_manifest)
        self.contract = lru_cache(maxsize=32)(self._read_contract)

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[Path]:
        """Lend a scratch folder for work whose files the journal does not name yet.

        Writers never wait for each other. Only deleting needs the store `alone`, since a file that nothing
        refers to may be one that a writer is about to commit.
        """
        with (
            io_errors_explained(),
            locked(make_private_folder(self.disk.root), fcntl.LOCK_EX if alone else fcntl.LOCK_SH),
            self.disk.scratch() as scratch,
        ):
            yield scratch

    def _read_manifest(self, sha256: str) -> Manifest:
        return Manifest.model_validate_json(self.objects.read_json(sha256))

    def _read_contract(self, sha256: str) -> Contract:
        return Contract.model_validate_json(self.objects.read_json(sha256))
