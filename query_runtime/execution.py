"""Running a checked query: its extract, the sandbox, the probes, and what is said of the rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from query_runtime.catalog import View
from query_runtime.guard.checked import CheckedQuery
from query_runtime.notices import (
    coverage_notices,
    cut_short,
    described_columns,
    waiver_notices,
    withheld_notice,
)
from query_runtime.ports import ExtractSource
from query_runtime.probing import Prober, columns_needed
from query_runtime.reports import ReportColumn
from query_runtime.results import Notice, ResultColumn
from query_runtime.row_filters import row_filters
from query_runtime.sandbox.pool import Job, SandboxPool
from query_runtime.sandbox.protocol import CHUNK_BYTES
from query_runtime.streaming import Receiver
from query_runtime.trail import Trail
from snapshot_builder.spec import time
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import (
    MissingData,
    Outcome,
)
from snapshot_builder.spec.grants import Access, Columns, Extract
from snapshot_builder.spec.settings import MIB, Limits


class Input(NamedTuple):
    """One snapshot that a query reads."""

    # Where what is read of it is noted. The first input's is the request's own.
    trail: Trail
    view: View
    access: Access
    # In a replay, the columns that its extract had, and whether it was filtered.
    exactly: Columns | None = None
    was_filtered: bool = False


class Executor:
    def __init__(self, extracts: ExtractSource, sandbox: SandboxPool, limits: Limits) -> None:
        self._extracts = extracts
        self._sandbox = sandbox
        self._limits = limits
        self._prober = Prober(sandbox)

    def run(
        self,
        inputs: Sequence[Input],
        checked: CheckedQuery,
        deadline: Deadline,
        declared: Mapping[str, ReportColumn],
    ) -> None:
        trail, snapshot = inputs[0].trail, inputs[0].view.snapshot
        trail.notices += [*checked.notices, *checked.check_values(trail.parameters)]
        job = Job(
            sql=checked.sql,
            parameters=trail.parameters,
            cutoff_utc=snapshot.manifest.cutoff_utc,
            time_zone=snapshot.contract.time_zone,
            week_starts=time.WEEKDAYS.index(snapshot.contract.week_starts),
            max_rows=min(trail.max_rows or self._limits.max_rows, self._limits.max_rows) - trail.rows_before,
            max_bytes=max(0, self._limits.max_result_mib * MIB - trail.bytes_before),
            explain=trail.explain,
        )
        receiver = Receiver(trail.stream, checked, trail.leading_cutoff) if trail.stream else None
        if trail.stream:
            rows_left = trail.stream.allowance.rows - trail.stream.count
            job = replace(
                job,
                max_rows=rows_left,
                max_bytes=self._limits.max_result_mib * MIB + CHUNK_BYTES,
                receive=receiver,
            )
        try:
            with ExitStack() as opened:
                extracts = [opened.enter_context(self._extract(each, checked, deadline)) for each in inputs]
                trail.notices += [
                    Notice(
                        code=notice.code,
                        message=f"In {each.view.snapshot.manifest.snapshot}: {notice.message}",
                    )
                    for each in inputs[1:]
                    for notice in each.trail.notices
                ]
                job = replace(
                    job,
                    attached={
                        str(each.name): own.descriptor
                        for each, own in zip(trail.parts, extracts[1:], strict=True)
                    },
                )
                execution = self._sandbox.run(job, extracts[0].descriptor, deadline)
                if trail.stream and execution.cut_by:
                    raise trail.stream.allowance.exceeded(execution.cut_by)
                trail.notices += [] if trail.explain else self._prober.judge(checked, job, extracts, deadline)
        except MissingData:
            self._extracts.distrust()
            raise
        finally:
            trail.tables, trail.ordered = sorted(checked.reads), checked.ordered
        trail.sqlite_version = execution.sqlite_version
        if trail.explain:
            trail.columns = [ResultColumn(name="plan", type="text")]
            trail.answer([[line] for line in execution.plan or ()])
            return
        if receiver:
            trail.columns = described_columns(checked.columns, receiver.samples, declared)
            trail.answer([])
            trail.notices += checked.result_notices(receiver.count, trail.parameters)
            return
        checked.restore_decimals(execution.rows)
        trail.columns = described_columns(checked.columns, execution.rows, declared)
        trail.answer(execution.rows)
        if execution.cut_by:
            trail.outcome = Outcome.INCOMPLETE
            trail.notices.append(cut_short(execution.cut_by, len(execution.rows)))
        else:
            trail.notices += checked.result_notices(len(execution.rows), trail.parameters)

    @contextmanager
    def _extract(self, source: Input, checked: CheckedQuery, deadline: Deadline) -> Iterator[Extract]:
        trail, view, access, exactly, was_filtered = source
        needed = columns_needed(checked, access, trail.name)
        # A test on the data may meet any row, and a plan is that of the whole extract.
        may_filter = not (checked.probes or checked.attached or trail.explain) and (
            exactly is None or was_filtered
        )
        extract = self._extracts.open(
            view.snapshot,
            access,
            needed if exactly is None else exactly,
            deadline,
            exact=exactly is not None,
            filters=partial(row_filters, checked.scans, trail.parameters) if may_filter else None,
        )
        try:
            trail.tables, trail.extract_columns = list(needed), extract.columns
            trail.is_filtered = extract.is_filtered
            describe(trail, view, access, extract)
            yield extract
        finally:
            os.close(extract.descriptor)


def describe(trail: Trail, view: View, access: Access, extract: Extract) -> None:
    """Say what the tables that a request reads do and do not hold."""
    trail.withheld = tuple(name for name in extract.withheld if name in trail.tables)
    trail.notices += coverage_notices(view, trail.window)
    trail.notices += [withheld_notice(trail.withheld)] if trail.withheld else []
    # A waived row may be one of those that are withheld.
    trail.notices += waiver_notices(view.snapshot, access, set(trail.tables).difference(trail.withheld))
