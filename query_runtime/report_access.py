"""Which reports a caller can run."""

from contextlib import suppress

from query_runtime.audit.record import AuditRecord
from query_runtime.catalog import Catalog
from query_runtime.guard.check import check_query
from query_runtime.memo import IdentityMemo
from query_runtime.ports import Governance
from query_runtime.reports import Report, UsableReport
from snapshot_builder.spec.errors import (
    Denied,
    Invalid,
    Rejected,
    StillframeError,
    listing,
    suggestion,
)


class Reports:
    def __init__(self, governance: Governance) -> None:
        self._governance = governance
        self._usable = IdentityMemo[UsableReport | StillframeError](4096)

    def usable(self, catalog: Catalog) -> dict[str, UsableReport]:
        """List the sound reports that read only what the catalog has."""

        usable = {}
        for name in self._governance.report_names():
            with suppress(Invalid):
                found = self._usability(self._governance.report(name), catalog)
                if isinstance(found, UsableReport):
                    usable[name] = found
        return usable

    def _usability(self, report: Report, catalog: Catalog) -> UsableReport | StillframeError:
        def checked() -> UsableReport | StillframeError:
            try:
                found = check_query(report.sql, catalog.nameable, allow=frozenset(report.allow))
            except StillframeError as error:
                return error.with_traceback(None)
            return UsableReport(report, found.reads, found.parameters.keys(), found.columns)

        return self._usable.get((catalog, report), None, checked)

    def named(self, name: str, catalog: Catalog) -> Report:
        if name not in self._governance.report_names():
            names = self.usable(catalog)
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

    def spelled(self, typed: str) -> str:
        """In SQL a name's case does not count, and some tools change it."""
        alike = [name for name in self._governance.report_names() if name.lower() == typed.lower()]
        return alike[0] if len(alike) == 1 else typed

    def as_usable(self, report: Report, catalog: Catalog) -> UsableReport:
        if isinstance(found := self._usability(report, catalog), StillframeError):
            raise type(found)(found.code, found.message)
        return found

    def require_taking_a_window(self, name: str, report: Report, catalog: Catalog) -> None:
        if isinstance(usable := self._usability(report, catalog), UsableReport) and not usable.takes_a_window:
            raise Rejected(
                "window_unused",
                f"The report {name} takes no window, so its result would not be for that one. Leave the window "
                f"out, or mark the parameters that are its `period`. It has: {listing(report.parameters) or 'none'}.",
            )

    def unchanged(self, record: AuditRecord) -> Report | None:
        with suppress(Invalid):
            if record.report in self._governance.report_names():
                report = self._governance.report(str(record.report))
                return report if report.sql == record.sql else None
        return None
