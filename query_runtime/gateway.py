"""The one way in: catalog, guard, bind, extract, sandbox, audit."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from query_runtime import review
from query_runtime.audit.log import AuditLog
from query_runtime.audit.record import AuditRecord
from query_runtime.authorization import Narrowing, known_user, resolve_access
from query_runtime.binding import bind, refuse_server_parameters
from query_runtime.catalog import Catalog, View
from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from query_runtime.guard.checked import CheckedQuery
from query_runtime.memo import IdentityMemo
from query_runtime.notices import coverage_notices, cut_short, described_columns, waiver_notices
from query_runtime.ports import ExtractSource, Governance, SnapshotFinder
from query_runtime.reports import Report, ReportColumn, UsableReport
from query_runtime.request import Request
from query_runtime.results import ExtractResult, Replay, Result, ResultColumn
from query_runtime.sandbox.pool import Job, SandboxPool
from query_runtime.trail import Asking, Trail
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import (
    Denied,
    Invalid,
    MissingData,
    NotCompleted,
    Outcome,
    Rejected,
    StillframeError,
    listing,
    suggestion,
)
from snapshot_builder.spec.grants import Access, Columns, Extract
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.settings import MIB, Limits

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
        self._sandbox = sandbox
        self._limits = limits
        self._catalogs = IdentityMemo[Catalog](256)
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
            policy, today = self.policy(), self._governance.contract()
            record = review.replayable(self._audit.find(query_id), query_id, policy, user, today)
            trail.is_wordless = not review.may_read_words(record, policy, user, today)
            is_own = against in (None, record.snapshot)
            trail.snapshot = snapshot = (
                self._snapshots.restored(str(record.snapshot))
                if is_own
                else self._snapshots.find(name=against)
            )
            deadline = Deadline(self._limits.timeout_seconds)
            granted = self._catalog(policy, today, user, snapshot, {})
            access = (
                review.recorded_access(record, snapshot) if is_own else review.carried_over(record, granted)
            )
            catalog = _catalog(snapshot, access)
            # A wrong-answer rule that was added since must not stand between an auditor and the answer.
            checked = check_query(
                str(record.sql),
                catalog,
                allow=frozenset(ALLOWABLE_RULES),
                has_window=bool(record.window),
                deadline=deadline,
            )
            review.require_still_granted(access, checked.reads, granted)
            trail.access, trail.sql, trail.report, trail.window = (
                catalog.access,
                record.sql,
                record.report,
                record.window,
            )
            trail.allow, trail.max_rows, trail.explain = record.allow, record.max_rows, record.explain
            trail.parameters = dict(record.parameters)
            if "cutoff_utc" in trail.parameters:
                trail.parameters["cutoff_utc"] = snapshot.manifest.cutoff_utc
            report = self._unchanged_report(record)
            trail.definition = report.definition if report else None
            # The same columns give the same plan, and so the same rows where SQL leaves their order open.
            exactly = record.extract_columns if is_own else None
            cut_for = None
            if exactly and not review.holds_all(granted, exactly):
                # A key or an index would show the order of a column that the caller lacks.
                exactly, cut_for = None, review.carried_over(record, granted)
            self._execute(trail, checked, deadline, report.columns if report else {}, exactly, cut_for)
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
                catalog = self._locate(trail, Request.of(options))
                assert trail.snapshot is not None
                trail.extract_columns = {name: tuple(table.columns) for name, table in catalog.tables.items()}
                trail.tables = list(trail.extract_columns)
                trail.notices += coverage_notices(trail.snapshot, None)
                trail.notices += waiver_notices(trail.snapshot, catalog.access, trail.extract_columns)
                extract = self._extracts.open(trail.snapshot, catalog.access, trail.extract_columns, None)
            if extract and trail.outcome is Outcome.OK:
                deliver(extract)
                return trail.result(
                    ExtractResult, sha256=extract.sha256, size_bytes=os.fstat(extract.descriptor).st_size
                )
        finally:
            if extract:
                os.close(extract.descriptor)
        return trail.result(ExtractResult)

    def records(self, user: str, query_id: str | None = None) -> Iterator[AuditRecord]:
        """Yield the audit records that a user may see, newest first."""
        return review.visible_records(self._audit, self.policy(), user, self._governance.contract(), query_id)

    def mark_wrong(self, query_id: str, user: str, comment: str = "") -> Result:
        """Put on record that a user holds one of their own answers to be wrong."""
        with self.audited(Trail("feedback", user, comment=comment[:_LONGEST_COMMENT])) as trail:
            known_user(self.policy(), user)
            record = self._audit.find(query_id)
            if record is None or record.user != user or record.kind == "feedback":
                raise Invalid("unknown_query", f"This user has made no request {query_id[:100]!r}.")
            trail.marks_wrong = query_id
        return trail.result(Result)

    def view(self, user: str, options: dict[str, Any], trail: Trail | None = None) -> View:
        """Find a snapshot and what a user may see of it. This reads no rows, and raises if it is refused."""
        trail = trail or Trail("query", user)
        catalog = self._locate(trail, Request.of(options))
        assert trail.snapshot is not None
        return View(user, trail.snapshot, catalog, self._governance.contract())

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
            try:
                self._audit.append(trail.record())
            except StillframeError as error:
                trail.fail(error)

    def policy(self) -> Policy:
        """Return the policy as it is now. A broken one denies."""
        try:
            return self._governance.policy()
        except Invalid as error:
            raise Denied(error.code, f"Everything is denied until this is mended.\n{error.message}") from None

    def _usability(self, report: Report, catalog: Catalog) -> UsableReport | StillframeError:
        def checked() -> UsableReport | StillframeError:
            try:
                found = check_query(report.sql, catalog, allow=frozenset(report.allow))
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

    def _locate(self, trail: Trail, request: Request) -> Catalog:
        policy, today = self.policy(), self._governance.contract()
        known_user(policy, trail.user)
        trail.snapshot = self._snapshots.find(
            name=request.snapshot,
            cutoff=None if request.cutoff is None else today.parse_cutoff(request.cutoff),
            known_at=None
            if request.known_at is None
            else time.parse_instant(request.known_at, "known-at", fractions=True),
        )
        catalog = self._catalog(policy, today, trail.user, trail.snapshot, request.narrow)
        trail.access = catalog.access
        return catalog

    def _catalog(
        self, policy: Policy, today: Contract, user: str, snapshot: Snapshot, narrow: Narrowing
    ) -> Catalog:
        return self._catalogs.get(
            (policy, today),
            (snapshot.manifest_sha256, user, tuple(narrow.items())),
            lambda: _catalog(snapshot, resolve_access(policy, user, today, snapshot.contract, narrow)),
        )

    def _answer(self, trail: Trail, request: Request) -> None:
        limits = self._limits
        deadline = Deadline(min(request.timeout or limits.timeout_seconds, limits.timeout_seconds))
        trail.max_rows = min(request.max_rows or limits.max_rows, limits.max_rows)
        trail.explain = request.explain
        catalog = self._locate(trail, request)
        assert trail.snapshot is not None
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
        checked = self._checked.get(
            (catalog,),
            (sql, trail.allow, has_window),
            lambda: check_query(
                sql, catalog, allow=frozenset(trail.allow), has_window=has_window, deadline=deadline
            ),
        )
        given = report.arguments(request.params) if report else request.params
        cutoff = trail.snapshot.manifest.cutoff_utc
        trail.parameters = bind(checked.parameters, given, catalog, trail.window, cutoff)
        self._execute(trail, checked, deadline, report.columns if report else {})

    def _execute(
        self,
        trail: Trail,
        checked: CheckedQuery,
        deadline: Deadline,
        declared: Mapping[str, ReportColumn],
        exactly: Columns | None = None,
        cut_for: Access | None = None,
    ) -> None:
        snapshot, access = trail.snapshot, cut_for or trail.access
        assert snapshot is not None
        assert access is not None
        trail.tables, trail.ordered = sorted(checked.reads), checked.ordered
        trail.notices += [*checked.notices, *checked.check_values(trail.parameters)]
        trail.notices += coverage_notices(snapshot, trail.window)
        trail.notices += waiver_notices(snapshot, access, checked.reads)
        job = Job(
            sql=checked.sql,
            parameters=trail.parameters,
            cutoff_utc=snapshot.manifest.cutoff_utc,
            time_zone=snapshot.contract.time_zone,
            week_starts=time.WEEKDAYS.index(snapshot.contract.week_starts),
            max_rows=min(trail.max_rows or self._limits.max_rows, self._limits.max_rows),
            max_bytes=self._limits.max_result_mib * MIB,
            explain=trail.explain,
        )
        needed = checked.reads if exactly is None else exactly
        extract = self._extracts.open(snapshot, access, needed, deadline, exact=exactly is not None)
        try:
            trail.extract_columns = extract.columns
            execution = self._sandbox.run(job, extract.descriptor, deadline)
        except MissingData:
            self._extracts.distrust()
            raise
        finally:
            os.close(extract.descriptor)
        trail.sqlite_version = execution.sqlite_version
        if trail.explain:
            trail.columns = [ResultColumn(name="plan", type="text")]
            trail.answer([[line] for line in execution.plan or ()])
            return
        trail.columns = described_columns(checked.columns, execution.rows, declared)
        trail.answer(execution.rows)
        if execution.cut_by:
            trail.outcome = Outcome.INCOMPLETE
            trail.notices.append(cut_short(execution.cut_by, len(execution.rows)))
        else:
            trail.notices += checked.result_notices(len(execution.rows), trail.parameters)


def _catalog(snapshot: Snapshot, access: Access) -> Catalog:
    ranges = {name: table.integer_ranges for name, table in snapshot.manifest.tables.items()}
    return Catalog(snapshot.contract, access, ranges)
