"""Running the guard's probes on the caller's extract, and remembering what they find there."""

from dataclasses import replace

from query_runtime.guard.checked import CheckedQuery, Probe, verdict
from query_runtime.memo import IdentityMemo
from query_runtime.results import Notice
from query_runtime.sandbox.pool import Job, SandboxPool
from query_runtime.sandbox.probe_functions import FOUND
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, Rejected
from snapshot_builder.spec.grants import Access, Columns, Extract


def columns_needed(checked: CheckedQuery, access: Access) -> Columns:
    if not checked.probed:
        return checked.reads
    return {
        table: tuple(
            name
            for name in access.columns[table]
            if name in checked.reads.get(table, ()) or name in checked.probed[table]
        )
        if table in checked.probed and table in access.columns
        else checked.reads[table]
        for table in checked.reads
    }


class Prober:
    def __init__(self, sandbox: SandboxPool) -> None:
        self._sandbox = sandbox
        self._found = IdentityMemo[int | None](4096)

    def judge(self, checked: CheckedQuery, job: Job, extract: Extract, deadline: Deadline) -> list[Notice]:
        """Raise Rejected if the data shows that the query is wrong, unless that rule is overridden."""
        notices: dict[str, Notice] = {}
        for probe in checked.probes:
            if probe.rule in notices or (probe.when and not probe.when[1](job.parameters[probe.when[0]])):
                continue
            if (position := self._finding(probe, job, extract, deadline)) is not None:
                notices[probe.rule] = verdict(probe.rule, probe.messages[position], checked.allow)
        return list(notices.values())

    def _finding(self, probe: Probe, job: Job, extract: Extract, deadline: Deadline) -> int | None:
        values = {name: job.parameters[name] for name in probe.parameters}

        def run() -> int | None:
            try:
                self._sandbox.run(
                    replace(job, sql=probe.sql, parameters=values), extract.descriptor, deadline
                )
            except Rejected as error:
                if error.code != FOUND:
                    raise
                return int(error.message)
            except Invalid as error:
                # The query itself has run, so it is the test that does not fit in. Untested is not passed.
                if error.code != "sql_error":
                    raise
                return 0
            return None

        # repr tells 1 from 1.0. A probe stops where the query does.
        return self._found.get(
            (), (extract.sha256, job.time_zone, job.week_starts, probe.sql, repr(values), job.max_rows), run
        )
