"""The one way in: catalog, guard, bind, extract, sandbox, audit."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from query_runtime import replay
from query_runtime.audit.clearance import Clearance
from query_runtime.audit.log import AuditLog, new_query_id
from query_runtime.audit.record import AuditRecord
from query_runtime.authorization import Narrowing, clearance_of, resolve_catalog
from query_runtime.binding import bind, refuse_server_parameters
from query_runtime.catalog import Catalog, View
from query_runtime.execution import Executor, describe
from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from query_runtime.guard.checked import CheckedQuery
from query_runtime.memo import IdentityMemo
from query_runtime.ports import ExtractSource, Governance, SnapshotFinder
from query_runtime.reconstructed import require_known, unknown_notices, without_unknown
from query_runtime.reports import Report, UsableReport
from query_runtime.request import Request
from query_runtime.results import ExtractResult, Notice, Replay, Result
from query_runtime.review import Reader
from query_runtime.sandbox.pool import SandboxPool
from query_runtime.trail import Asking, Trail
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import (
    Denied,
    Invalid,
    NotCompleted,
    Outcome,
    Rejected,
    StillframeError,
    listing,
    suggestion,
)
from snapshot_builder.spec.grants import Extract
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.settings import Limits

_LONGEST_COMMENT = 4000


class Gateway:
    """Thread-safe. A request never raises for what the caller did: it ends in a result with an outcome."""

    def __init__(
        self,
        governance: Governance,
        snapshots: SnapshotFinder,
        extracts: ExtractSource,
        audit: AuditLog,
        sandbox: SandboxPool,
        limits: Limits,
    ) -> None:
        self._governance = governance
        self._snapshots = snapshots
        self._extracts = extracts
        self._audit = audit
        self._limits = limits
        self.executor = Executor(extracts, sandbox, limits)
        self._catalogs = IdentityMemo[Catalog](256)
        self._clearances = IdentityMemo[Clearance](4096)
        self._usable = IdentityMemo[UsableReport | StillframeError](4096)
        self._checked = IdentityMemo[CheckedQuery](1024)

    def query(self, sql: str, user: str, options: dict[str, Any], asking: Asking | None = None) -> Result:
        with self.audited(Trail("ask" if asking else "query", user, sql=sql, asking=asking)) as trail:
            self._answer(trail, Request.of(options))
        return trail.result(Result)

    def report(self, name: str, user: str, options: dict[str, Any], asking: Asking | None = None) -> Result:
        with self.audited(Trail("ask" if asking else "report", user, report=name, asking=asking)) as trail:
            self._answer(trail, Request.of(options))
        return trail.result(Result)

    def replay(self, query_id: str, user: str, against: str | None = None) -> Replay:
        """Run a recorded request again, under its recorded grant, and say whether the rows are the same.

        It runs on its own snapshot, or on the one named `against`.
        """
        record = None
        with self.audited(Trail("replay", user, replay_of=query_id[:100])) as trail:
            policy, today = self._admit(trail)
            reader = Reader(policy, user, today, self._snapshots)
            record = replay.replayable(self._audit.find(query_id), query_id, reader)
            trail.clearance, trail.is_wordless = record.clearance, not reader.may_read_words(record)
            is_own = against in (None, record.snapshot)
            trail.snapshot = replay.snapshot_for(self._snapshots, record, None if is_own else against)
            self._run_again(trail, record, self._view(policy, today, user, trail.snapshot, {}), is_own=is_own)
        same = record is not None and (trail.outcome, trail.digest) == (record.outcome, record.result_digest)
        model = record.model if record and not record.report else None
        return trail.result(Replay, replay_of=trail.replay_of, matches=same, model=model)

    def extract(
        self, user: str, options: dict[str, Any], deliver: Callable[[Extract], None]
    ) -> ExtractResult:
        """Cut every granted row and column, and hand the extract to `deliver` once that is on record."""
        extract = None
        try:
            with self.audited(Trail("extract", user)) as trail:
                view = self._locate(trail, Request.of(options))
                catalog = view.catalog
                trail.extract_columns = {name: tuple(table.columns) for name, table in catalog.tables.items()}
                trail.tables = list(trail.extract_columns)
                extract = self._extracts.open(view.snapshot, catalog.access, trail.extract_columns, None)
                describe(trail, view, catalog.access, extract)
                trail.notices += unknown_notices(catalog)
            if extract and trail.outcome is Outcome.OK:
                deliver(extract)
                return trail.result(
                    ExtractResult, sha256=extract.sha256, size_bytes=os.fstat(extract.descriptor).st_size
                )
        finally:
            if extract:
                os.close(extract.descriptor)
        return trail.result(ExtractResult)

    def reader(self, user: str) -> Reader:
        policy, today = self._policy_and_contract()
        return Reader(policy, user, today, self._snapshots)

    def records(self, user: str) -> Iterator[AuditRecord]:
        """Yield the audit records that a user may see, newest first."""
        reader = self.reader(user)
        return reader.visible(self._audit.records(user=None if reader.role.audit else user))

    def mark_wrong(self, query_id: str, user: str, comment: str = "") -> Result:
        """Put on record that a user holds one of their own answers to be wrong."""
        with self.audited(Trail("feedback", user, comment=comment[:_LONGEST_COMMENT])) as trail:
            self._admit(trail)
            record = self._audit.find(query_id)
            if record is None or record.user != user or record.kind == "feedback":
                raise Invalid("unknown_query", f"This user has made no request {query_id[:100]!r}.")
            assert trail.clearance is not None
            trail.marks_wrong, trail.clearance = query_id, trail.clearance.with_that_of(record.clearance)
        return trail.result(Result)

    def with_notices(self, query_id: str, notices: Sequence[Notice]) -> str:
        """Return the id of an answer's record. If more has been noticed since, that is a new one."""
        if (
            not notices
            or (record := self._audit.find(query_id)) is None
            or list(record.notices) == list(notices)
        ):
            return query_id
        renewed = {"query_id": new_query_id(), "at": time.now(), "notices": tuple(notices)}
        self._audit.append(record := record.model_copy(update=renewed))
        return record.query_id

    def view(self, user: str, options: dict[str, Any], trail: Trail | None = None) -> View:
        """Find a snapshot and what a user may see of it. This reads no rows, and raises if it is refused."""
        return self._locate(trail or Trail("query", user), Request.of(options))

    def usable_reports(self, catalog: Catalog) -> dict[str, UsableReport]:
        """List the sound reports that read only what the catalog has."""

        usable = {}
        for name in self._governance.report_names():
            with suppress(Invalid):
                found = self._usability(self._governance.report(name), catalog)
                if isinstance(found, UsableReport):
                    usable[name] = found
        return usable

    @contextmanager
    def audited(self, trail: Trail) -> Iterator[Trail]:
        """End a request, whatever happens within it, with an outcome and an audit record."""
        try:
            yield trail
        except StillframeError as error:
            trail.fail(error)
        except OSError as error:
            trail.fail(
                NotCompleted("io_error", f"The server could not read or write a file: {error.strerror}.")
            )
        except BaseException as error:
            trail.fail(
                NotCompleted("internal_error", f"The request was interrupted by {type(error).__name__}.")
            )
            raise
        finally:
            if trail.clearance is None:
                with suppress(StillframeError):
                    self._admit(trail)
            try:
                self._audit.append(trail.record())
            except StillframeError as error:
                trail.fail(error)

    def policy(self) -> Policy:
        """Return the policy as it is now. A broken one denies."""
        return self._policy_and_contract()[0]

    def _policy_and_contract(self) -> tuple[Policy, Contract]:
        try:
            return self._governance.policy_and_contract()
        except Invalid as error:
            raise Denied(error.code, f"Everything is denied until this is mended.\n{error.message}") from None

    def _usability(self, report: Report, catalog: Catalog) -> UsableReport | StillframeError:
        def checked() -> UsableReport | StillframeError:
            try:
                found = check_query(report.sql, catalog.nameable, allow=frozenset(report.allow))
            except StillframeError as error:
                return error.with_traceback(None)
            return UsableReport(report, found.reads, found.parameters.keys(), found.bounds)

        return self._usable.get((catalog, report), None, checked)

    def _report(self, name: str, catalog: Catalog) -> Report:
        if name not in self._governance.report_names():
            names = self.usable_reports(catalog)
            hint = suggestion(name, names) or f" The reports: {listing(names, 30) or 'none'}."
            raise Invalid("unknown_report", f"There is no report {name[:100]!r}.{hint}")
        report = self._governance.report(name)
        # The caller did not write this SQL, so neither it nor the guard's message may show what they lack.
        if isinstance(refusal := self._usability(report, catalog), Denied):
            if refusal.code == "table_closed":
                raise Denied(refusal.code, refusal.message)
            raise Denied(
                refusal.code, f"The report {name} reads a table or column that this role is not granted."
            )
        return report

    def _require_taking_a_window(self, name: str, report: Report, catalog: Catalog) -> None:
        if isinstance(usable := self._usability(report, catalog), UsableReport) and not usable.takes_a_window:
            raise Rejected(
                "window_unused",
                f"The report {name} takes no window, so its result would not be for that one. Leave the window "
                f"out. Its parameters: {listing(report.parameters) or 'none'}.",
            )

    def _unchanged_report(self, record: AuditRecord) -> Report | None:
        with suppress(Invalid):
            if record.report in self._governance.report_names():
                report = self._governance.report(str(record.report))
                return report if report.sql == record.sql else None
        return None

    def _admit(self, trail: Trail) -> tuple[Policy, Contract]:
        """Note all that the user can see now, since their words can quote any of it."""
        policy, today = self._policy_and_contract()
        trail.clearance = self._clearances.get(
            (policy, today), trail.user, lambda: clearance_of(policy, trail.user, today)
        )
        return policy, today

    def _locate(self, trail: Trail, request: Request) -> View:
        policy, today = self._admit(trail)
        trail.snapshot = self._snapshots.find(
            name=request.snapshot,
            cutoff=None if request.cutoff is None else today.parse_cutoff(request.cutoff),
            known_at=None
            if request.known_at is None
            else time.parse_instant(request.known_at, "known-at", fractions=True),
        )
        view = self._view(policy, today, trail.user, trail.snapshot, request.narrow)
        trail.access = view.catalog.access
        return view

    def _view(
        self, policy: Policy, today: Contract, user: str, snapshot: Snapshot, narrow: Narrowing
    ) -> View:
        is_current = snapshot.manifest.contract == today.digest
        closures = None if is_current else self._snapshots.closures.of(snapshot.manifest.snapshot, today)
        state = (
            snapshot.manifest_sha256,
            snapshot.later_versions,
            snapshot.newer_version,
            snapshot.missed_corrections,
        )
        catalog = self._catalogs.get(
            (policy, today, closures),
            (state, user, tuple(narrow.items())),
            lambda: resolve_catalog(policy, user, today, snapshot, closures or {}, narrow),
        )
        return View(user, snapshot, catalog, today)

    def _run_again(self, trail: Trail, record: AuditRecord, view: View, *, is_own: bool) -> None:
        deadline, granted = Deadline(self._limits.timeout_seconds), view.catalog
        access = (
            replay.recorded_access(record, view.snapshot, granted)
            if is_own
            else replay.carried_over(record, granted.nameable)
        )
        catalog = without_unknown(replace(granted.nameable, access=access), view.snapshot.manifest)
        access = catalog.access
        # A wrong-answer rule that was added since must not stand between an auditor and the answer.
        check = partial(
            check_query,
            str(record.sql),
            catalog.nameable,
            allow=frozenset(ALLOWABLE_RULES),
            has_window=bool(record.window),
            replaying=True,
            deadline=deadline,
        )
        checked = check()
        require_known(catalog, checked.reads)
        if scales := checked.parameter_scales(record.parameters):
            checked = check(parameter_scales=scales)
        replay.require_still_granted(access, checked.reads, granted)
        if trail.is_wordless:
            replay.require_no_words_in_rows(record, checked, granted.contract)
        trail.access, trail.sql, trail.report, trail.window = access, record.sql, record.report, record.window
        trail.allow, trail.max_rows, trail.explain = record.allow, record.max_rows, record.explain
        trail.parameters, trail.notices, trail.remarks = (
            dict(record.parameters),
            [*record.notices],
            record.notices,
        )
        if "cutoff_utc" in trail.parameters:
            trail.parameters["cutoff_utc"] = view.snapshot.manifest.cutoff_utc
        report = self._unchanged_report(record)
        trail.definition = report.definition if report else None
        # The same columns give the same plan, and so the same rows where SQL leaves their order open.
        exactly = record.extract_columns if is_own else None
        if exactly and not replay.holds_all(granted, exactly):
            # A key or an index would show the order of a column that the caller lacks.
            exactly, access = None, replace(access, columns=replay.carried_over(record, granted).columns)
        self.executor.run(trail, view, access, checked, deadline, report.columns if report else {}, exactly)

    def _answer(self, trail: Trail, request: Request) -> None:
        limits = self._limits
        deadline = Deadline(min(request.timeout or limits.timeout_seconds, limits.timeout_seconds))
        trail.max_rows = min(request.max_rows or limits.max_rows, limits.max_rows)
        trail.explain = request.explain
        view = self._locate(trail, request)
        catalog = view.catalog
        report = None if trail.report is None else self._report(trail.report, catalog)
        if report:
            trail.sql, trail.definition = report.sql, report.definition
        sql = str(trail.sql)
        trail.allow = tuple(sorted({*request.allow, *(report.allow if report else ())}))
        if request.window is not None:
            trail.window = time.Window.of_days(request.window, catalog.contract.time_zone)
            if report and "window_unused" not in trail.allow:
                self._require_taking_a_window(str(trail.report), report, catalog)
        refuse_server_parameters(request.params, catalog)
        has_window = trail.window is not None

        def check(scales: dict[str, int | None]) -> CheckedQuery:
            allow = frozenset(trail.allow)
            return self._checked.get(
                (catalog,),
                (sql, allow, has_window, *scales.items()),
                lambda: check_query(
                    sql,
                    catalog.nameable,
                    allow=allow,
                    has_window=has_window,
                    parameter_scales=scales,
                    deadline=deadline,
                ),
            )

        checked = check({})
        require_known(catalog, checked.reads)
        given = report.arguments(request.params) if report else request.params
        cutoff = view.snapshot.manifest.cutoff_utc
        trail.parameters = bind(checked.parameters, given, catalog, trail.window, cutoff)
        if scales := checked.parameter_scales(trail.parameters):
            checked = check(scales)
        self.executor.run(trail, view, catalog.access, checked, deadline, report.columns if report else {})
