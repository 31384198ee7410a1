"""Running the guard's probes on the caller's extract, and remembering what they find there."""

from collections.abc import Sequence
from dataclasses import replace

from query_runtime.attached import columns_of
from query_runtime.guard.checked import CheckedQuery, Probe, verdict
from query_runtime.memo import IdentityMemo
from query_runtime.results import Notice
from query_runtime.sandbox.pool import Job, SandboxPool
from query_runtime.sandbox.probe_functions import FOUND
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, Rejected
from snapshot_builder.spec.grants import Access, Columns, Extract


def columns_needed(checked: CheckedQuery, access: Access, database: str | None) -> Columns:
    """List what one snapshot's extract must hold: what the query reads, and what its probes may."""
    reads = columns_of(database, checked.reads, checked.attached)
    probed = columns_of(database, checked.probed, checked.attached)
    return {
        table: (
            *names,
            *(
                each
                for each in probed.get(table, ())
                if each not in names and each in access.columns.get(table, ())
            ),
        )
        for table, names in reads.items()
    }


class Prober:
    def __init__(self, sandbox: SandboxPool) -> None:
        self._sandbox = sandbox
        self._found = IdentityMemo[int | None](4096)

    def judge(
        self, checked: CheckedQuery, job: Job, extracts: Sequence[Extract], deadline: Deadline
    ) -> list[Notice]:
        """Raise Rejected if the data shows that the query is wrong, unless that rule is overridden."""
        notices: dict[str, Notice] = {}
        for probe in checked.probes:
            if probe.rule in notices or (probe.when and not probe.when[1](job.parameters[probe.when[0]])):
                continue
            if probe.first and all(
                self._finding(each, job, extracts, deadline) is None for each in probe.first
            ):
                continue
            if (position := self._finding(probe, job, extracts, deadline)) is not None:
                notices[probe.rule] = verdict(probe.rule, probe.messages[position], checked.allow)
        return list(notices.values())

    def _finding(self, probe: Probe, job: Job, extracts: Sequence[Extract], deadline: Deadline) -> int | None:
        values = {name: job.parameters[name] for name in probe.parameters}

        def run() -> int | None:
            try:
                self._sandbox.run(
                    replace(job, sql=probe.sql, parameters=values, receive=None, discard=bool(job.receive)),
                    extracts[0].descriptor,
                    deadline,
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
            (),
            (
                *(each.sha256 for each in extracts),
                *job.attached,
                job.time_zone,
                job.week_starts,
                probe.sql,
                repr(values),
                job.max_rows,
                bool(job.receive),
            ),
            run,
        )
