"""An open project's parts, which all of its methods share."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

from query_runtime.audit.log import AuditLog
from query_runtime.sandbox.pool import SandboxPool
from snapshot_builder.extracts.cache import ExtractCache
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.contract_file import CONTRACT_FILE, load_contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.settings import MIB, load_settings
from snapshot_builder.store.history import History
from snapshot_builder.store.readings import read_otherwise
from snapshot_builder.store.snapshots import Snapshots
from snapshot_builder.store.store import Store, open_storage
from stillframe.erasure.local_copies import LocalCopies
from stillframe.first_data import FirstDataNote
from stillframe.project.options import PathLike
from stillframe.project_files import ProjectFiles
from stillframe.witness import AuditWitness

if TYPE_CHECKING:
    from query_runtime.ask.context.builder import ContextBuilder
    from query_runtime.gateway import Gateway
    from snapshot_builder.spec.manifest import Fingerprint


class ProjectBase:
    def __init__(self, folder: PathLike = ".") -> None:
        self.folder = Path(folder).resolve()
        if not (self.folder / CONTRACT_FILE).is_file():
            raise Invalid(
                "not_a_project",
                f"{self.folder} has no {CONTRACT_FILE}. Name a project's folder with -p, or start one with: "
                "stillframe init DIR --example orders",
            )
        self.settings = load_settings(self.folder)
        self.state = make_private_folder(self.folder / ".stillframe")
        self.files = ProjectFiles(self.folder)
        disk, storage = open_storage(self.folder, self.state, self.settings)
        self.audit = AuditLog(self.state / "audit", storage if storage.is_shared else None)
        self._copies = LocalCopies(self.state, self.audit)
        self._first_data = FirstDataNote(self.state)
        self._witness = self.audit.counterpart = AuditWitness(self.audit, disk, storage, self._follow)
        self.store = Store(disk, storage, self._witness)
        self.snapshots = Snapshots(self.store, self.restore, self._fingerprints)
        limits = self.settings.limits
        self._sandbox = SandboxPool(
            workers=limits.workers, queue=limits.queue, memory_bytes=limits.memory_mib * MIB
        )
        self._gateway: Gateway | None = None
        self._extracts: ExtractCache | None = None
        self._context_builder: ContextBuilder | None = None
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._extracts:
            self._extracts.close()
        self._sandbox.close()
        self.audit.close()

    def contract(self) -> Contract:
        """Read the contract and its SQL files as they are now."""
        return load_contract(self.folder)

    def follow_contract(self, contract: Contract, *, commit: bool = True) -> Contract:
        """Read the stored deliveries as an edited contract does, or raise if that changes what they mean."""
        if read_otherwise(self.store, self.store.journal.history(), contract):
            from snapshot_builder.ingest.ingest import follow_contract

            follow_contract(self.store, contract, self.state, commit=commit)
        return contract

    def restore(self, name: str) -> bool:
        """Bring a pruned snapshot back. Return False if it was not pruned."""
        from snapshot_builder.build.rebuild import restore

        return restore(self.store, name)

    def gateway(self, *, warm: bool = True) -> "Gateway":
        with self._starting:
            if self._gateway is None:
                if warm:
                    # The worker starts while the guard is imported.
                    self._sandbox.warm()
                from query_runtime.gateway import Gateway

                limits = self.settings.limits
                extracts = self._extracts = ExtractCache(
                    self.snapshots, self.state / "extracts", limits.extract_cache_mib * MIB
                )
                self._gateway = Gateway(
                    self.files, self.snapshots, extracts, self.audit, self._sandbox, limits, self.state
                )
            return self._gateway

    def context_builder(self) -> "ContextBuilder":
        from query_runtime.ask.context.builder import ContextBuilder

        gateway = self.gateway(warm=False)
        with self._starting:
            if self._context_builder is None:
                self._context_builder = ContextBuilder(
                    gateway, self.files, self.settings.context, self.folder, self.state / "embeddings"
                )
            return self._context_builder

    def _follow(self, history: History) -> None:
        self._copies.follow(history)
        self._first_data.follow(history)

    def _fingerprints(self, contract: Contract) -> Mapping[str, "Fingerprint"]:
        from snapshot_builder.build.compiled import fingerprints_for

        return fingerprints_for(contract)
