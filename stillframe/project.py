"""A project: the front door that joins the builder and the query runtime.

Each half is imported when it is first used, so a query on a warm extract loads no data library.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from query_runtime.audit.log import AuditLog
from query_runtime.sandbox.pool import SandboxPool
from snapshot_builder.extracts.cache import ExtractCache, copy_to
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.contract_file import CONTRACT_FILE, load_contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.settings import MIB, load_settings
from snapshot_builder.store.disk import make_private_folder
from snapshot_builder.store.snapshots import Snapshots
from snapshot_builder.store.store import Store
from stillframe.project_files import ProjectFiles

if TYPE_CHECKING:
    from query_runtime.audit.record import AuditRecord
    from query_runtime.gateway import Gateway
    from query_runtime.results import ExtractResult, Replay, Result
    from snapshot_builder.build.publish import Built
    from snapshot_builder.ingest.receipts import Receipt

PathLike = str | os.PathLike[str]
Time = str | date | datetime


class Selection(TypedDict, total=False):
    snapshot: str | None
    cutoff: Time | None
    known_at: Time | None
    narrow: dict[str, Any] | None


class RequestOptions(Selection, total=False):
    window: str | None
    params: dict[str, Any] | None
    allow: Iterable[str] | None
    timeout: float | None
    max_rows: int | None
    explain: bool


class Project:
    """Thread-safe. Requests return a result whatever their outcome; other methods raise StillframeError."""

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
        self.store = Store(self._store_address())
        self.snapshots = Snapshots(self.store)
        self.audit = AuditLog(self.state / "audit")
        limits = self.settings.limits
        self._sandbox = SandboxPool(
            workers=limits.workers, queue=limits.queue, memory_bytes=limits.memory_mib * MIB
        )
        self._gateway: Gateway | None = None
        self._starting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sandbox.close()
        self.audit.close()

    def contract(self) -> Contract:
        """Read the contract and its SQL files as they are now."""
        return load_contract(self.folder)

    def ingest(
        self,
        *paths: PathLike,
        source: str | None = None,
        complete_through: Time | None = None,
        replaces: str | None = None,
        adds: bool = False,
        reason: str | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> list["Receipt"]:
        """Ingest files, folders or patterns. If any file is refused, raise once the others are recorded."""
        from snapshot_builder.ingest.ingest import Intent, ingest
        from snapshot_builder.ingest.receipts import require_accepted

        contract = self.contract()
        through = (
            None if complete_through is None else contract.parse_cutoff(complete_through, "complete-through")
        )
        intent = Intent(source=source, complete_through=through, replaces=replaces, adds=adds, reason=reason)
        receipts = ingest(self.store, contract, map(Path, paths), intent, self.state / "rejected", progress)
        return require_accepted(receipts)

    def dismiss(self, file: PathLike, *, reason: str) -> list[str]:
        """Stop waiting for a rejected file, named by its name or id. Return the ids dismissed."""
        from snapshot_builder.ingest import corrections

        return corrections.dismiss(self.store, os.fspath(file), reason)

    def retract(self, event_id: str | int, *, reason: str, source: str | None = None) -> None:
        from snapshot_builder.ingest import corrections

        corrections.retract_event(self.store, self.contract(), source, str(event_id), reason)

    def retract_delivery(self, file: PathLike, *, reason: str) -> None:
        from snapshot_builder.ingest import corrections

        corrections.retract_delivery(self.store, os.fspath(file), reason)

    def declare_empty(self, days: str | date, *, reason: str, source: str | None = None) -> None:
        from snapshot_builder.ingest import corrections

        corrections.declare_empty(self.store, self.contract(), source, str(days), reason)

    def build(self, cutoff: Time) -> "Built":
        """Publish the snapshot of a cutoff, or return the one that is already up to date."""
        from snapshot_builder.build.publish import build

        contract = self.contract()
        return build(self.store, contract, contract.parse_cutoff(cutoff), self.state / "offending")

    def build_stale(self) -> list["Built"]:
        """Build again each published cutoff that later deliveries or corrections affect."""
        return [self.build(time.utc_text(cutoff)) for cutoff in self.snapshots.stale_cutoffs()]

    def query(self, sql: str, *, user: str, **options: Unpack[RequestOptions]) -> "Result":
        return self.gateway().query(sql, user, dict(options))

    def report(self, name: str, *, user: str, **options: Unpack[RequestOptions]) -> "Result":
        return self.gateway().report(name, user, dict(options))

    def replay(self, query_id: str, *, user: str) -> "Replay":
        return self.gateway().replay(query_id, user)

    def extract(
        self, *, user: str, out: PathLike | None = None, **selection: Unpack[Selection]
    ) -> "ExtractResult":
        """Cut all that a user may see into the cache and, with `out`, into a SQLite file."""
        return self.gateway(warm=False).extract(
            user, dict(selection), lambda extract: copy_to(extract, Path(out)) if out is not None else None
        )

    def audit_records(self, *, user: str) -> Iterator["AuditRecord"]:
        """Yield a user's own records or, for an auditor, all within their grant; newest first."""
        return self.gateway(warm=False).records(user)

    def gateway(self, *, warm: bool = True) -> "Gateway":
        with self._starting:
            if self._gateway is None:
                if warm:
                    # The worker starts while the guard is imported.
                    self._sandbox.warm()
                from query_runtime.gateway import Gateway

                limits = self.settings.limits
                extracts = ExtractCache(
                    self.store.objects, self.state / "extracts", limits.extract_cache_mib * MIB
                )
                self._gateway = Gateway(
                    self.files, self.snapshots, extracts, self.audit, self._sandbox, limits
                )
            return self._gateway

    def _store_address(self) -> Path:
        override = os.environ.get("STILLFRAME_STORE")
        address = (override or self.settings.store).removeprefix("file://")
        if "://" in address:
            raise Invalid(
                "bad_settings", f"The store's address must be a folder, not {address.split('://')[0]}://."
            )
        return ((Path.cwd() if override else self.folder) / Path(address).expanduser()).resolve()
