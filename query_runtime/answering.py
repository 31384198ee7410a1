"""From a request, or its record, and its snapshots to a checked and bound query for the executor."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from query_runtime import replay
from query_runtime.attached import columns_of, combined
from query_runtime.audit.record import AuditRecord
from query_runtime.binding import bind, refuse_server_parameters
from query_runtime.catalog import Catalog, View
from query_runtime.datetimes import with_datetimes_as_text
from query_runtime.execution import Executor, Input
from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from query_runtime.guard.checked import CheckedQuery
from query_runtime.memo import IdentityMemo
from query_runtime.reconstructed import require_known, without_unknown
from query_runtime.report_access import Reports
from query_runtime.report_period import with_period
from query_runtime.report_relations import expand_reports
from query_runtime.request import Request
from query_runtime.results import Value
from query_runtime.trail import Trail
from query_runtime.windows import window_at
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Outcome


class Recorded(NamedTuple):
    record: AuditRecord
    # Today's view of the snapshot to run it on, and whether that is the one that it ran on.
    view: View
    is_own: bool


class Answerer:
    """In both methods the first snapshot is the main one. The others are attached, as the trail's parts."""

    def __init__(self, reports: Reports, executor: Executor) -> None:
        self._reports = reports
        self._executor = executor
        self._checked = IdentityMemo[CheckedQuery](1024)

    def answer(self, trail: Trail, request: Request, views: Sequence[View], deadline: Deadline) -> None:
        catalogs, manifest = [each.catalog for each in views], views[0].snapshot.manifest
        catalog, trails = catalogs[0], [trail, *trail.parts]
        report = None if trail.report is None else self._reports.named(trail.report, catalog)
        if report:
            trail.sql, trail.definition = report.sql, report.definition
        trail.allow = tuple(sorted({*request.allow, *(report.allow if report else ())}))
        if request.window is not None:
            trail.window = window_at(request.window, catalog.contract, manifest.cutoff)
            if report and "window_unused" not in trail.allow:
                self._reports.require_taking_a_window(str(trail.report), report, catalog)
        refuse_server_parameters(request.params, catalog)
        sql, allow, has_window = str(trail.sql), frozenset(trail.allow), trail.window is not None
        given = request.params
        if report and report.period and trail.window:
            given, has_window = with_period(report.period, given, trail.window, views[0]), False
        approved: frozenset[tuple[str, str]] = frozenset()
        if not report:
            whole = expand_reports(sql, given, trail.window, views[0], self._reports, deadline)
            trail.sql = sql = whole.sql
            given, has_window, approved = whole.parameters, whole.has_window, frozenset(whole.approved)

        def check(scales: dict[str, int | None], constants: dict[str, Value]) -> CheckedQuery:
            # 2 and 2.0 are equal as keys, but not as SQL.
            bound = repr((scales, constants))
            return self._checked.get(
                tuple(catalogs),
                (sql, allow, approved, has_window, *(each.name for each in trail.parts), bound),
                lambda: check_query(
                    sql,
                    _nameable(trails, catalogs),
                    allow=allow,
                    has_window=has_window,
                    parameter_scales=scales,
                    constants=constants,
                    approved=approved,
                    deadline=deadline,
                ),
            )

        checked = check({}, {})
        for each, own in zip(trails, catalogs, strict=True):
            require_known(own, columns_of(each.name, checked.reads, checked.attached))
        given = report.arguments(given) if report else given
        given = with_datetimes_as_text(given, checked.time_uses, catalog.contract.time_zone)
        trail.parameters = bind(checked.parameters, given, catalog, trail.window, manifest.cutoff_utc)
        scales, constants = checked.parameter_scales(trail.parameters), checked.constants(trail.parameters)
        if scales or constants:
            checked = check(scales, constants)
        inputs = [Input(each, view, view.catalog.access) for each, view in zip(trails, views, strict=True)]
        self._executor.run(inputs, checked, deadline, report.columns if report else {})

    def again(self, trail: Trail, recorded: Sequence[Recorded], deadline: Deadline) -> None:
        (record, view, _), trails = recorded[0], [trail, *trail.parts]
        catalogs = list(map(_recorded_catalog, recorded))
        # A wrong-answer rule that was added since must not stand between an auditor and the answer. But the rest of
        # an answer that was cut short is new, and no rule has tested it.
        is_new = trail.stream is not None and record.outcome is Outcome.INCOMPLETE
        check = partial(
            check_query,
            str(record.sql),
            _nameable(trails, catalogs),
            allow=frozenset(record.allow if is_new else ALLOWABLE_RULES),
            # A report, alone or as a relation, may have taken its window in parameters of its own.
            has_window=bool(record.window) and "window_unused" in record.allow,
            replaying=not is_new,
            deadline=deadline,
        )
        checked = check()
        scales, constants = checked.parameter_scales(record.parameters), checked.constants(record.parameters)
        if scales or constants:
            checked = check(parameter_scales=scales, constants=constants)
        for each, catalog, own in zip(trails, catalogs, recorded, strict=True):
            reads = columns_of(each.name, checked.reads, checked.attached)
            require_known(catalog, reads)
            replay.require_still_granted(catalog.access, reads, own.view.catalog)
        if trail.is_wordless:
            replay.require_no_words_in_rows(record, checked, view.catalog.contract)
        trail.sql, trail.report, trail.window = record.sql, record.report, record.window
        trail.allow, trail.max_rows, trail.explain = record.allow, record.max_rows, record.explain
        trail.parameters, trail.notices, trail.remarks = (
            dict(record.parameters),
            [*record.notices],
            record.notices,
        )
        if "cutoff_utc" in trail.parameters:
            trail.parameters["cutoff_utc"] = view.snapshot.manifest.cutoff_utc
        report = self._reports.unchanged(record)
        trail.definition = report.definition if report else None
        inputs = list(map(_as_input, trails, catalogs, recorded))
        self._executor.run(inputs, checked, deadline, report.columns if report else {})


def _nameable(trails: Sequence[Trail], catalogs: Sequence[Catalog]) -> Catalog:
    attached = {str(trail.name): each.nameable for trail, each in zip(trails[1:], catalogs[1:], strict=True)}
    return combined(catalogs[0].nameable, attached) if attached else catalogs[0].nameable


def _recorded_catalog(recorded: Recorded) -> Catalog:
    record, view, is_own = recorded
    granted = view.catalog
    access = (
        replay.recorded_access(record, view.snapshot, granted)
        if is_own
        else replay.carried_over(record, granted.nameable)
    )
    return without_unknown(replace(granted.nameable, access=access), view.snapshot.manifest)


def _as_input(trail: Trail, catalog: Catalog, recorded: Recorded) -> Input:
    record, view, is_own = recorded
    trail.access = access = catalog.access
    # The same columns give the same plan, and so the same rows where SQL leaves their order open.
    exactly = record.extract_columns if is_own else None
    if exactly and not replay.holds_all(view.catalog, exactly):
        # A key or an index would show the order of a column that the caller lacks.
        exactly, access = None, replace(access, columns=replay.carried_over(record, view.catalog).columns)
    return Input(trail, view, access, exactly, bool(record.filtered))
