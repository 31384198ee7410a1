"""A project's methods that inspect, verify and remove what it has stored. They apply no grant."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from snapshot_builder.spec.settings import Retention
from snapshot_builder.store.snapshots import by_name
from stillframe.project.base import ProjectBase

if TYPE_CHECKING:
    from snapshot_builder.history.diff import Diff
    from snapshot_builder.history.provenance import Provenance
    from snapshot_builder.history.prune import Pruned
    from snapshot_builder.history.verify import Verification
    from snapshot_builder.spec.fingerprints import Closure
    from snapshot_builder.store.records import Loss
    from stillframe.erasure.receipt import ErasureReceipt


class Maintaining(ProjectBase):
    def describe(self, name: str) -> "Provenance":
        """Say what went into a snapshot."""
        from snapshot_builder.history.provenance import describe

        self.store.journal.require_whole()
        return describe(self.store, name)

    def diff(self, before: str, after: str, *, tables: Collection[str] = (), limit: int = 100) -> "Diff":
        """Compare two snapshots, unscoped. All changes are counted, and `limit` rows listed per table."""
        from snapshot_builder.history.diff import diff
        from snapshot_builder.history.sides import Side

        old, new = (Side(self.snapshots, self.snapshots.recorded(name)) for name in (before, after))
        return diff(old, new, tables, int(limit))

    def verify(self, name: str | None = None, *, rebuild: bool = False) -> "Verification":
        from snapshot_builder.history.verify import Damage, verify

        found, loss = verify(self.store, name, rebuild=rebuild), self._witness.loss()
        found.problems.extend([Damage(message=loss)] if loss else [])
        return found

    def recover(self, *, reason: str) -> "Loss":
        """Go on after the journal or the audit log has lost its end for good."""
        from snapshot_builder.ingest.intent import checked_reason

        loss = self._witness.recover(checked_reason(reason))
        self.store.journal.require_whole()
        return loss

    def withdraw(self, name: str, *, reason: str) -> bool:
        """Take a wrong snapshot out of use. Return False if it was withdrawn already."""
        from snapshot_builder.history.withdraw import withdraw

        return withdraw(self.store, name, reason)

    def erase(
        self,
        subject: str | None = None,
        *ids: str | int | Iterable[str | int],
        reason: str,
        apply: bool = False,
        field: str | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> "ErasureReceipt":
        """Show or erase some people's personal values, or all of a `field` that is now masked or dropped."""
        from stillframe.erasure.erase import Eraser

        listed = [id for each in ids for id in ([each] if isinstance(each, str | int) else each)]
        eraser = Eraser(self.store, self.contract(), self.audit, self._copies, self.state)
        return eraser.erase(subject, listed, field, reason, apply, progress)

    def closed_tables(self) -> dict[str, Mapping[str, "Closure"]]:
        """By snapshot, the tables that edits of the contract have closed."""
        return self.snapshots.closures.everywhere(self.contract())

    def reopen(self, name: str, *, reason: str, tables: Collection[str] = ()) -> Mapping[str, "Closure"]:
        """Record that the edits which closed a snapshot's tables are harmless. Return what was closed."""
        from snapshot_builder.ingest.intent import checked_reason

        publication = by_name(self.snapshots.history(), name)
        return self.snapshots.closures.reopen(publication, self.contract(), tables, checked_reason(reason))

    def prune(self, *, apply: bool = False, **keep: int | None) -> "Pruned":
        """Show or free what lies beyond the retention. `keep` takes the place of the retention setting."""
        from snapshot_builder.history.prune import prune

        given = {name: value for name, value in keep.items() if value is not None}
        setting = self.settings.retention
        # Month ends only ever spare snapshots, so other limits do not put them aside, nor they other limits.
        kept = (
            {"keep_month_ends": setting.keep_month_ends}
            if given.keys() - {"keep_month_ends"}
            else dict(setting)
        )
        return prune(self.store, Retention(**kept | given), apply=apply)
