"""Checking a project's files against each other, with no data."""

from query_runtime.catalog import Catalog
from query_runtime.guard.check import check_query
from query_runtime.reports import Report
from query_runtime.sandbox.confinement import available_landlock
from snapshot_builder.build.fold import Fold
from snapshot_builder.spec.contract import SERVER_PARAMETERS, Contract
from snapshot_builder.spec.errors import Invalid, StillframeError, listing
from snapshot_builder.spec.grants import Access
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import now
from snapshot_builder.store.history import History
from stillframe.project import Project


class Checkup(Frozen):
    tables: list[str]
    rules: list[str]
    # The tables and rules that may mix entities, so that no build of them is incremental.
    rebuilt_whole: list[str]
    users: list[str]
    reports: list[str]
    # The version of Landlock that confines the sandbox, or 0.
    landlock_abi: int


def check_project(project: Project) -> Checkup:
    contract = project.contract()
    recipe = Fold(project.store, contract, History(), now(), project.state / "offending").rehearse()
    users, reports = list(project.files.policy().users), project.files.report_names()
    for name in reports:
        report = project.files.report(name)
        try:
            _check_report(report, contract)
        except StillframeError as error:
            raise Invalid("bad_report", f"The report {name}: {error.message}") from None
    return Checkup(
        tables=list(contract.tables),
        rules=[check.name for stage in (*recipe.per_entity, recipe.whole) for check, _ in stage.checks],
        rebuilt_whole=[*recipe.whole.tables, *(check.name for check, _ in recipe.whole.checks)],
        users=users,
        reports=reports,
        landlock_abi=available_landlock(),
    )


def _check_report(report: Report, contract: Contract) -> None:
    # The widest caller: every column, and "*" in every dimension.
    access = Access(
        (dict.fromkeys(contract.scope, "*"),), {n: tuple(t.columns) for n, t in contract.tables.items()}
    )
    checked = check_query(report.sql, Catalog(contract, access), allow=frozenset(report.allow))
    used = checked.parameters.keys() - {*SERVER_PARAMETERS, *contract.scope}
    if used != report.parameters.keys():
        raise Invalid(
            "bad_report",
            f"Its SQL uses the parameters [{listing(sorted(used))}], but it declares [{listing(report.parameters)}].",
        )
    if unknown := report.columns.keys() - {column.name for column in checked.columns}:
        raise Invalid(
            "bad_report", f"Its `columns` name {listing(sorted(unknown))}, which its SQL does not return."
        )
