"""What each case should end in, on snapshots that are fixed for the whole run."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from query_runtime.catalog import View
from query_runtime.evals.failures import BrokenCase
from query_runtime.evals.matching import Row
from query_runtime.evals.references import Asked, References
from query_runtime.evals.suite import Case, Setting, Suite, Variant
from query_runtime.gateway import Gateway
from query_runtime.guard.check import ALLOWABLE_RULES
from query_runtime.ports import SnapshotFinder
from query_runtime.results import Result, Value
from snapshot_builder.spec.errors import MissingData, Outcome, StillframeError, counted, suggestion
from snapshot_builder.spec.grants import as_lists
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.time import Window


class Expected(NamedTuple):
    outcome: Outcome
    # With its snapshot named.
    setting: Setting
    # Neither is known where a denial is expected.
    view: View | None = None
    window: Window | None = None
    rows: list[Row] | None = None
    # The number of columns, where no row shows it.
    width: int | None = None

    @property
    def scope(self) -> list[dict[str, Any]]:
        return as_lists(self.view.catalog.access.grants) if self.view else []


class PinnedSnapshots:
    """The snapshots of one run. A build during the run does not change which one is the newest."""

    def __init__(self, finder: SnapshotFinder, default: str | None) -> None:
        self._finder = finder
        self._default = finder.find(name=default).manifest.snapshot if default else None
        self.used: dict[str, Snapshot] = {}
        # If there is none, each case that needs it says so.
        with suppress(MissingData):
            self._default = self._default or finder.find().manifest.snapshot

    def pinned(self, name: str | None) -> str:
        snapshot = self._finder.find(name=name or self._default)
        self.used[snapshot.manifest.snapshot] = snapshot
        if name is None:
            self._default = snapshot.manifest.snapshot
        return snapshot.manifest.snapshot


class Gold:
    def __init__(
        self, gateway: Gateway, snapshots: PinnedSnapshots, suite: Suite, suite_folder: Path, folder: Path
    ) -> None:
        self._gateway = gateway
        self._snapshots = snapshots
        self._setup = suite.setup
        self._references = References(suite_folder)
        self._folder = folder

    def expected(self, case: Case, variant: Variant) -> Expected:
        """Raises BrokenCase if the suite cannot say what is right."""
        if case.draft:
            raise BrokenCase(
                "It is a draft. Give it gold_sql, rows, reference or expect, and remove `draft`."
            )
        setting = self._pinned(variant.applied_to(case.setting))
        refusal = variant.expect or (case.expect if variant.rows is None else None)
        if refusal == "denied":
            return Expected(Outcome.DENIED, setting)
        view = self._view(setting)
        window = Window.of_days(setting.window, view.snapshot.contract.time_zone) if setting.window else None
        if refusal or case.subjective:
            return Expected(Outcome(refusal or Outcome.OK), setting, view, window)
        if case.report and case.report not in (usable := self._gateway.usable_reports(view.catalog)):
            raise BrokenCase(
                f"{setting.user} can run no report {case.report!r}."
                f"{suggestion(case.report, usable) or ' Name another, or remove `report`.'}"
            )
        rows, width = self._rows(case, variant, setting, view, window)
        if rows and max(case.sorted_by, default=0) > len(rows[0]):
            raise BrokenCase(f"The rows have {counted(len(rows[0]), 'column')}. Mend `sorted_by`.")
        return Expected(Outcome.OK, setting, view, window, rows, width)

    def _pinned(self, setting: Setting) -> Setting:
        try:
            return setting._replace(snapshot=self._snapshots.pinned(setting.snapshot))
        except StillframeError as error:
            mend = self._setup.strip() or "Build the snapshot, or name another in the case."
            raise BrokenCase(f"{error.message} {mend}", error.outcome) from None

    def _view(self, setting: Setting) -> View:
        try:
            return self._gateway.view(setting.user, setting.options())
        except StillframeError as error:
            mend = "Mend the case's user or narrow or, if this is the point, write `expect: denied`."
            raise BrokenCase(f"{error.message} {mend}", error.outcome) from None

    def _rows(
        self, case: Case, variant: Variant, setting: Setting, view: View, window: Window | None
    ) -> tuple[list[Row], int | None]:
        for literal in (variant.rows, case.rows):
            if literal is not None:
                return list(literal), None
        if case.reference:
            asked = Asked(
                folder=self._folder,
                user=setting.user,
                snapshot=view.snapshot.manifest.snapshot,
                cutoff=view.snapshot.manifest.cutoff_utc,
                window=window,
                scope=as_lists(view.catalog.access.grants),
                table=partial(self._table, setting),
            )
            return self._references.rows(case.reference, asked), None
        options = setting.options() | {"params": case.params, "allow": case.allow}
        result = self._gateway.query(str(case.gold_sql), setting.user, options)
        if result.rows is None or result.outcome is not Outcome.OK:
            raise BrokenCase(_gold_fault(result), result.outcome)
        return list(map(tuple, result.rows)), None if result.rows else len(result.columns)

    def _table(self, setting: Setting, name: str) -> list[dict[str, Value]]:
        """Read a whole table, in as many requests as the row limit takes."""
        rows: list[dict[str, Value]] = []
        while True:
            sql = f"SELECT * FROM {quote(name)} LIMIT -1 OFFSET {len(rows)}"
            result = self._gateway.query(sql, setting.user, setting.options() | {"window": None})
            if not result.rows and result.outcome is not Outcome.OK:
                reason = result.error.message if result.error else "A row is larger than max_result_mib."
                raise BrokenCase(f"It cannot read {name}. {reason}", result.outcome)
            names = [column.name for column in result.columns]
            rows += (dict(zip(names, row, strict=True)) for row in result.rows or ())
            if result.outcome is Outcome.OK:
                return rows


def _gold_fault(result: Result) -> str:
    if result.error is None:
        return (
            f"Its gold SQL was cut short after {counted(len(result.rows or ()), 'row')}. "
            "Ask for less, or raise the limits in stillframe.toml."
        )
    can_allow = result.outcome is Outcome.REJECTED and result.error.code in ALLOWABLE_RULES
    mend = f" or, if it means what it says, add `allow: {result.error.code}`" if can_allow else ""
    return f"Its gold SQL ended as {result.outcome}: {result.error.message} Mend gold_sql{mend}."
