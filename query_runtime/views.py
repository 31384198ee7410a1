"""From a user and a choice of snapshot to what that user can see of it under today's policy."""

from datetime import datetime

from query_runtime.audit.clearance import Clearance
from query_runtime.authorization import Narrowing, clearance_of, known_user, resolve_catalog
from query_runtime.catalog import Catalog, View
from query_runtime.foreign_scope import ForeignScope
from query_runtime.memo import IdentityMemo
from query_runtime.ports import ExtractSource, Governance, SnapshotFinder
from query_runtime.request import Selection
from query_runtime.trail import Trail
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Denied, Invalid
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.policy import Policy


class Views:
    def __init__(self, governance: Governance, snapshots: SnapshotFinder, extracts: ExtractSource) -> None:
        self._governance = governance
        self._snapshots = snapshots
        self._catalogs = IdentityMemo[Catalog](256)
        self._clearances = IdentityMemo[Clearance](4096)
        self._foreign_scope = ForeignScope(extracts)

    def policy_and_contract(self) -> tuple[Policy, Contract]:
        try:
            return self._governance.policy_and_contract()
        except Invalid as error:
            raise Denied(error.code, f"Everything is denied until this is mended.\n{error.message}") from None

    def admit(self, trail: Trail) -> tuple[Policy, Contract]:
        """Note all that the user can see now, since their words can quote any of it."""
        policy, today = self.policy_and_contract()
        found = known_user(policy, trail.user)
        trail.clearance = self._clearances.get(
            (policy.roles[found.role], today),
            (str(trail.user), found.grants_key),
            lambda: clearance_of(policy, trail.user, today),
        )
        return policy, today

    def locate(self, trail: Trail, request: Selection) -> View:
        policy, today = self.admit(trail)
        trail.snapshot = self._snapshots.find(
            name=request.snapshot,
            cutoff=None if request.cutoff is None else today.parse_cutoff(request.cutoff),
            known_at=known_at(request),
        )
        view = self.of(policy, today, trail.user, trail.snapshot, request.narrow)
        trail.access = view.catalog.access
        return view

    def of(self, policy: Policy, today: Contract, user: str, snapshot: Snapshot, narrow: Narrowing) -> View:
        is_current = snapshot.manifest.contract == today.digest
        closures = None if is_current else self._snapshots.closures.of(snapshot.manifest.snapshot, today)
        state = (
            snapshot.manifest_sha256,
            snapshot.later_versions,
            snapshot.newer_version,
            snapshot.missed_corrections,
        )
        # Not by name: one name can come with different claims, and many names share a grant.
        found = known_user(policy, user)
        catalog = self._catalogs.get(
            (policy.roles[found.role], today, closures),
            (state, found.grants_key, tuple(narrow.items())),
            lambda: resolve_catalog(policy, user, today, snapshot, closures or {}, narrow),
        )
        return View(user, snapshot, catalog, today, policy, self._foreign_scope.detector)


def known_at(request: Selection) -> datetime | None:
    return (
        None if request.known_at is None else time.parse_instant(request.known_at, "known-at", fractions=True)
    )
