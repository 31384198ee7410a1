"""The store: one journal and the files that it refers to."""

from functools import lru_cache
from pathlib import Path

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.store.disk import Disk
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

    def _read_manifest(self, sha256: str) -> Manifest:
        return Manifest.model_validate_json(self.objects.read_json(sha256))

    def _read_contract(self, sha256: str) -> Contract:
        return Contract.model_validate_json(self.objects.read_json(sha256))
