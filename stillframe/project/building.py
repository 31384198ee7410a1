"""A project's methods that publish snapshots."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from snapshot_builder.spec.errors import Invalid
from stillframe.project.base import ProjectBase
from stillframe.project.options import Time

if TYPE_CHECKING:
    from snapshot_builder.build.backfill import Progress
    from snapshot_builder.build.publish import Built, Shards


class Building(ProjectBase):
    def waive(self, rule: str, key: Mapping[str, str | int], *, reason: str) -> list[dict[str, Any]]:
        """Let the row with this key break a business rule as it does now. Return the offending values."""
        from snapshot_builder.build.waiving import waive

        texts = {name: str(value) for name, value in key.items()}
        return waive(
            self.store, self.follow_contract(self.contract()), rule, texts, reason, self.state / "offending"
        )

    def build(self, cutoff: Time, shards: "Shards | None" = None) -> "Built":
        """Publish a cutoff, or return its snapshot that is up to date. "latest" is the last complete one."""
        from snapshot_builder.build.publish import build
        from snapshot_builder.store.readiness import latest_cutoff

        contract = self.follow_contract(self.contract())
        latest = latest_cutoff(contract, self.snapshots.history()) if cutoff == "latest" else None
        return build(
            self.store, contract, latest or contract.parse_cutoff(cutoff), self.state / "offending", shards
        )

    def backfill(
        self, cutoffs: str | Iterable[Time], *, every: str | None = None, progress: "Progress | None" = None
    ) -> list["Built"]:
        """Publish FIRST..LAST, or the cutoffs listed, in one pass. If any is refused, raise after all the others."""
        from snapshot_builder.build.backfill import backfill

        contract = self.contract()
        if isinstance(cutoffs, str):
            wanted = contract.parse_cutoffs(cutoffs, every)
        elif every:
            raise Invalid("bad_request", "`every` steps through FIRST..LAST, so it cannot go with a list.")
        else:
            wanted = list(map(contract.parse_cutoff, cutoffs))
        return backfill(
            self.store, self.follow_contract(contract), wanted, self.state / "offending", progress
        )

    def build_stale(self, *, outdated: bool = False, progress: "Progress | None" = None) -> list["Built"]:
        """Build again each cutoff that later data affects and, if `outdated`, those of earlier contracts or folds."""
        contract = self.follow_contract(self.contract())
        return self.backfill(self.snapshots.stale_cutoffs(contract if outdated else None), progress=progress)
