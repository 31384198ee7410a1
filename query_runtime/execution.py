"""Running a checked query: its extract, the sandbox, the probes, and what is said of the rows."""

import os
from collections.abc import Mapping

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
from query_runtime.results import ResultColumn
from query_runtime.sandbox.pool import Job, SandboxPool
from query_runtime.trail import Trail
from snapshot_builder.spec import time
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import (
    MissingData,
    Outcome,
)
from snapshot_builder.spec.grants import Access, Columns, Extract
from snapshot_builder.spec.settings import MIB, Limits


class Executor:
    def __init__(self, extracts: ExtractSource, sandbox: SandboxPool, limits: Limits) -> None:
        self._extracts = extracts
        self._sandbox = sandbox
        self._limits = limits
        self._prober = Prober(sandbox)

    def run(
        self,
        trail: Trail,
        view: View,
        access: Access,
        checked: CheckedQuery,
        deadline: Deadline,
        declared: Mapping[str, ReportColumn],
        exactly: Columns | None = None,
    ) -> None:
        snapshot = view.snapshot
        trail.tables, trail.ordered = sorted(checked.reads), checked.ordered
        trail.notices += [*checked.notices, *checked.check_values(trail.parameters)]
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
        needed = columns_needed(checked, access) if exactly is None else exactly
        extract = self._extracts.open(snapshot, access, needed, deadline, exact=exactly is not None)
        try:
            trail.extract_columns = extract.columns
            describe(trail, view, access, extract)
            execution = self._sandbox.run(job, extract.descriptor, deadline)
            trail.notices += [] if trail.explain else self._prober.judge(checked, job, extract, deadline)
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
        checked.restore_decimals(execution.rows)
        trail.columns = described_columns(checked.columns, execution.rows, declared)
        trail.answer(execution.rows)
        if execution.cut_by:
            trail.outcome = Outcome.INCOMPLETE
            trail.notices.append(cut_short(execution.cut_by, len(execution.rows)))
        else:
            trail.notices += checked.result_notices(len(execution.rows), trail.parameters)


def describe(trail: Trail, view: View, access: Access, extract: Extract) -> None:
    """Say what the tables that a request reads do and do not hold."""
    trail.withheld = tuple(name for name in extract.withheld if name in trail.tables)
    trail.notices += coverage_notices(view, trail.window)
    trail.notices += [withheld_notice(trail.withheld)] if trail.withheld else []
    # A waived row may be one of those that are withheld.
    trail.notices += waiver_notices(view.snapshot, access, set(trail.tables).difference(trail.withheld))
