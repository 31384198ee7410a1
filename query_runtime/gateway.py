"""The one way in: catalog, guard, bind, extract, sandbox, audit."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from query_runtime import replay
from query_runtime.answering import Answerer
from query_runtime.audit.log import AuditLog, new_query_id
from query_runtime.audit.record import AuditRecord
from query_runtime.catalog import Catalog, View
from query_runtime.dispatch import Dispatcher
from query_runtime.execution import Executor, describe
from query_runtime.export_turns import Exports
from query_runtime.ports import ExtractSource, Governance, SnapshotFinder
from query_runtime.reconstructed import unknown_notices
from query_runtime.report_access import Reports
from query_runtime.reports import UsableReport
from query_runtime.request import QueryRequest, Request
from query_runtime.results import ExportResult, ExtractResult, Notice, Replay, Result, Value
from query_runtime.review import Reader
from query_runtime.sandbox.pool import SandboxPool
from query_runtime.shortening import Room, shorten
from query_runtime.streaming import Allowance, RowSink, SmallRows
from query_runtime.trail import Asking, Trail
from query_runtime.views import Views
from snapshot_builder.spec import time
from snapshot_builder.spec.errors import (
    Denied,
    Invalid,
    NotCompleted,
    Outcome,
    StillframeError,
)
from snapshot_builder.spec.grants import Extract
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.policy_file import Role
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
        scratch: Path | None = None,
    ) -> None:
        self._snapshots = snapshots
        self._extracts = extracts
        self._audit = audit
        self._limits = limits
        self.executor = Executor(extracts, sandbox, limits)
        self._exports = Exports(limits, scratch)
        self._views = Views(governance, snapshots, extracts)
        self._reports = Reports(governance)
        self._dispatcher = Dispatcher(self._views, snapshots, Answerer(self._reports, self.executor), limits)

    def query(
        self,
        sql: str,
        user: str,
        options: dict[str, Any],
        asking: Asking | None = None,
        *,
        room: Room | None = None,
    ) -> Result:
        with self.audited(Trail("ask" if asking else "query", user, sql=sql, asking=asking)) as trail:
            self._dispatcher.answer(trail, QueryRequest.of(options))
            if room:
                shorten(trail, room)
        return trail.result(Result)

    def report(
        self,
        name: str,
        user: str,
        options: dict[str, Any],
        asking: Asking | None = None,
        *,
        room: Room | None = None,
    ) -> Result:
        with self.audited(Trail("ask" if asking else "report", user, report=name, asking=asking)) as trail:
            if options.get("attach"):
                raise Invalid("bad_request", "Only a query can attach snapshots, and a report cannot.")
            self._dispatcher.answer(trail, QueryRequest.of(options))
            if room:
                shorten(trail, room)
        return trail.result(Result)

    def replay(self, query_id: str, user: str, against: str | None = None) -> Replay:
        """Run a recorded request again, under its recorded grant, and say whether the rows are the same.

        It runs on its own snapshot, or on the one named `against`.
        """
        small = SmallRows(self._limits)

        def stream_for(record: AuditRecord, _: Role) -> tuple[Allowance, RowSink] | None:
            if record.export_seconds is None:
                return None
            return Allowance.of(self._limits, None).lowered(record.max_rows, record.export_seconds), small

        trail, record, same = self._replay(query_id, user, against, stream_for)
        if trail.stream and trail.digest:
            trail.rows = small.rows
            trail.notices += [replay.rows_not_shown(trail.stream.count)] if small.rows is None else []
        model = record.model if record and not record.report else None
        return trail.result(Replay, replay_of=trail.replay_of, matches=same, model=model)

    def export(
        self,
        user: str,
        options: dict[str, Any],
        sink: RowSink,
        *,
        sql: str | None = None,
        report: str | None = None,
        as_owner: bool = False,
    ) -> ExportResult:
        """Run SQL or a report, and give all its rows to a sink. They may be used only if the result has no error.

        `as_owner` is for a caller who can read the project's folder, and whom no role's limit could hold back.
        """
        trail = Trail("query" if report is None else "report", user, sql=sql, report=report)
        with self.audited(trail):
            request = QueryRequest.of(options)
            if request.explain or (report is not None and request.attach):
                raise Invalid("bad_request", "An export has no `explain`, and a report no `attach`.")
            role = None if as_owner else self.reader(user).role
            allowance = Allowance.of(self._limits, role).lowered(request.max_rows, request.timeout)
            with self._exports.streaming(trail, allowance, sink) as deadline:
                self._dispatcher.answer(trail, request, deadline)
        return trail.result(ExportResult, row_count=trail.row_count)

    def export_again(self, query_id: str, user: str, sink: RowSink) -> ExportResult:
        """Give a sink the rows of a past answer or, if that was cut short, all that it would have had."""

        def stream_for(record: AuditRecord, role: Role) -> tuple[Allowance, RowSink]:
            if record.explain:
                raise Invalid("bad_request", "That is a query plan, which has no export.")
            was_shown_whole = record.outcome is Outcome.OK and record.export_seconds is None
            return Allowance.again(self._limits) if was_shown_whole else Allowance.of(
                self._limits, role
            ), sink

        trail, record, same = self._replay(query_id, user, None, stream_for)
        if record and record.outcome is Outcome.OK and trail.digest and not same:
            trail.fail(replay.difference(trail.notices))
        return trail.result(ExportResult, row_count=trail.row_count)

    def _replay(
        self,
        query_id: str,
        user: str,
        against: str | None,
        stream_for: Callable[[AuditRecord, Role], tuple[Allowance, RowSink] | None],
    ) -> tuple[Trail, AuditRecord | None, bool]:
        """Return what happened, the record if there is one, and whether the rows are the recorded ones."""
        record = None
        with self.audited(Trail("replay", user, replay_of=query_id[:100])) as trail:
            policy, today = self._views.admit(trail)
            reader = Reader(policy, user, today, self._snapshots)
            record = replay.replayable(self._audit.find(query_id), query_id, reader)
            trail.clearance, trail.is_wordless = record.clearance, not reader.may_read_words(record)
            streamed = stream_for(record, reader.role)
            with self._exports.streaming(trail, *streamed) if streamed else nullcontext() as deadline:
                self._dispatcher.run_again(
                    trail,
                    record,
                    against,
                    lambda each: self._views.of(policy, today, user, each, {}),
                    deadline,
                )
        same = record is not None and (trail.outcome, trail.digest) == (record.outcome, record.result_digest)
        if record and not same and trail.digest:
            trail.notices += replay.erasure_notices(
                record, [trail.snapshot, *(each.snapshot for each in trail.parts)]
            )
        return trail, record, same

    def replayable(self, query_id: str, user: str) -> AuditRecord:
        """Find a record that a user may replay. Its words are not theirs to read for that."""
        return replay.replayable(self._audit.find(query_id), query_id, self.reader(user))

    def rows_in_place_of(
        self, record: AuditRecord, sql: str, user: str, snapshot: str
    ) -> list[list[Value]] | None:
        """Run other SQL as a replay would, within a request that is audited. Return None unless all rows came."""
        policy, today = self._views.policy_and_contract()
        other = record.model_copy(update={"sql": sql, "report": None, "snapshot": None, "max_rows": None})
        with suppress(StillframeError):
            trail = Trail("replay", user)
            self._dispatcher.run_again(
                trail, other, snapshot, lambda each: self._views.of(policy, today, user, each, {})
            )
            return trail.rows if trail.outcome is Outcome.OK else None
        return None

    def rows_within(self, sql: str, user: str, options: dict[str, Any]) -> list[list[Value]] | None:
        """Run the server's own SQL as a user, within an audited request. Return None unless all rows came."""
        with suppress(StillframeError):
            self._dispatcher.answer(trail := Trail("ask", user, sql=sql), QueryRequest.of(options))
            return trail.rows if trail.outcome is Outcome.OK else None
        return None

    def own_record(self, query_id: str, user: str) -> AuditRecord:
        """Find one of a user's own requests, if they may still read its words."""
        reader, record = self.reader(user), self._audit.find(query_id)
        if record is None or record.user != user or record.kind not in ("ask", "query", "report"):
            raise Invalid("unknown_query", f"This user has asked no question or query {query_id[:100]!r}.")
        if not reader.may_read_words(record):
            raise Denied(
                "no_longer_granted",
                "This user can no longer see all that they could then. Ask the whole question anew.",
            )
        return record

    def cutoffs(self) -> list[datetime]:
        return self._snapshots.cutoffs()

    def extract(
        self, user: str, options: dict[str, Any], deliver: Callable[[Extract], None]
    ) -> ExtractResult:
        """Cut every granted row and column, and hand the extract to `deliver` once that is on record."""
        extract = None
        try:
            with self.audited(Trail("extract", user)) as trail:
                view = self._views.locate(trail, Request.of(options))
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
        policy, today = self._views.policy_and_contract()
        return Reader(policy, user, today, self._snapshots)

    def records(self, user: str) -> Iterator[AuditRecord]:
        """Yield the audit records that a user may see, newest first."""
        reader = self.reader(user)
        return reader.visible(self._audit.records(user=None if reader.role.audit else user))

    def mark_wrong(self, query_id: str, user: str, comment: str = "") -> Result:
        """Put on record that a user holds one of their own answers to be wrong."""
        with self.audited(Trail("feedback", user, comment=comment[:_LONGEST_COMMENT])) as trail:
            self._views.admit(trail)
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
        return self._views.locate(trail or Trail("query", user), Request.of(options))

    def usable_reports(self, catalog: Catalog) -> dict[str, UsableReport]:
        return self._reports.usable(catalog)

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
                    self._views.admit(trail)
            try:
                self._audit.append(trail.record())
            except StillframeError as error:
                trail.fail(error)

    def policy(self) -> Policy:
        """Return the policy as it is now. A broken one denies."""
        return self._views.policy_and_contract()[0]
