"""What the runtime is handed. It reaches snapshots, extracts and the project's files only through these."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Protocol

from query_runtime.ask.context.examples import Examples
from query_runtime.reports import Report
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.fingerprints import Closure
from snapshot_builder.spec.grants import Access, Columns, Extract
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.row_filters import RowFilters


class Governance(Protocol):
    """The project's files as they are now. Each call returns the same object until its file changes."""

    def contract(self) -> Contract: ...

    def policy(self) -> Policy: ...

    def policy_and_contract(self) -> tuple[Policy, Contract]: ...

    def report_names(self) -> list[str]: ...

    def report(self, name: str) -> Report: ...

    def examples(self) -> Examples: ...


class ClosureFinder(Protocol):
    """The tables of old snapshots whose fingerprints differ from today's contract."""

    def of(self, snapshot: str, today: Contract) -> Mapping[str, Closure] | None: ...

    def at(self, instant: datetime, today: Contract) -> Mapping[str, Closure]: ...


class SnapshotFinder(Protocol):
    @property
    def closures(self) -> ClosureFinder: ...

    def find(
        self, *, name: str | None = None, cutoff: datetime | None = None, known_at: datetime | None = None
    ) -> Snapshot: ...

    def cutoffs(self) -> list[datetime]: ...

    def restored(self, name: str) -> Snapshot: ...


class ExtractSource(Protocol):
    def open(
        self,
        snapshot: Snapshot,
        access: Access,
        needed: Columns,
        deadline: Deadline | None,
        *,
        exact: bool = False,
        filters: Callable[[], RowFilters] | None = None,
    ) -> Extract: ...

    def scope_values(self, snapshot: Snapshot, dimension: str) -> set[str]: ...

    def distrust(self) -> None: ...
