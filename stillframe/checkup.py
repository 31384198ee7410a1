"""Checking a project's files against each other, and its contract against the stored deliveries."""

from collections.abc import Iterator

from query_runtime.ask.context.examples import EXAMPLES_FILE
from query_runtime.ask.context.visible_examples import check_example
from query_runtime.binding import bind
from query_runtime.catalog import Catalog, View
from query_runtime.execution import Input
from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from query_runtime.reconstructed import without_unknown
from query_runtime.reports import Report
from query_runtime.results import Value
from query_runtime.sandbox.confinement import available_landlock
from query_runtime.trail import Trail
from snapshot_builder.build.fold import Fold
from snapshot_builder.ingest.misdated_dumps import refuse_misdated_since
from snapshot_builder.spec.contract import SERVER_PARAMETERS, Contract
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, StillframeError, listing
from snapshot_builder.spec.grants import Access
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import Window, now
from snapshot_builder.store.history import History
from stillframe.policy_findings import AbsentValue, absent_values, alike_users, denied_users
from stillframe.project import Project

_LONG_AGO = "1000-01-01T00:00:00Z"


class Checkup(Frozen):
    tables: list[str]
    rules: list[str]
    # The tables and rules that may mix entities, so that no build of them is incremental.
    rebuilt_whole: list[str]
    users: list[str]
    # Those whose rows in the table of users have a mistake, with the cause.
    denied_users: dict[str, str]
    alike_users: list[list[str]]
    absent_values: list[AbsentValue]
    reports: list[str]
    # Those that a rule stops on the default snapshot for a user who sees all of it, with the reason.
    stopped_reports: dict[str, str]
    examples: int
    # The version of Landlock that confines the sandbox, or 0.
    landlock_abi: int


def check_project(project: Project) -> Checkup:
    contract = project.contract()
    project.store.storage.prepare_to_write()
    project.store.journal.require_whole()
    recipe = Fold(project.store, contract, History(), now(), project.state / "offending").rehearse()
    project.follow_contract(contract, commit=False)
    with project.store.disk.scratch() as scratch:
        refuse_misdated_since(project.store, contract, scratch)
    policy, reports = project.files.policy(), project.files.report_names()
    catalog, examples = widest_catalog(contract), project.files.examples().examples
    faults = []
    for name in reports:
        report = project.files.report(name)
        try:
            check_report(report, catalog)
        except StillframeError as error:
            faults.append(f"The report {name}: {error.message}{_override(error)}")
    if faults:
        raise Invalid("bad_report", "\n".join(faults))
    for number, example in enumerate(examples, 1):
        try:
            check_example(example, catalog)
        except StillframeError as error:
            where = f"{EXAMPLES_FILE}, example {number} ({example.question[:60]!r})"
            raise Invalid("bad_examples", f"{where}: {error.message}") from None
    return Checkup(
        tables=list(contract.tables),
        rules=[check.name for stage in (*recipe.per_entity, recipe.whole) for check, _ in stage.checks],
        rebuilt_whole=[*recipe.whole.tables, *(check.name for check, _ in recipe.whole.checks)],
        users=list(policy.users),
        denied_users=denied_users(policy),
        alike_users=alike_users(policy),
        absent_values=list(absent_values(project, policy)),
        reports=reports,
        stopped_reports=dict(_stopped_by_data(project, contract)),
        examples=len(examples),
        landlock_abi=available_landlock(),
    )


def _override(error: StillframeError) -> str:
    return (
        f" If it is meant, give the report `allow: [{error.code}]`." if error.code in ALLOWABLE_RULES else ""
    )


def _stopped_by_data(project: Project, contract: Contract) -> Iterator[tuple[str, str]]:
    """Run the reports that only the data can judge, with their defaults and a window of all time."""
    for name in project.files.report_names():
        report = project.files.report(name)
        allow = frozenset(report.allow)
        if all(
            probe.rule in allow
            for probe in check_query(report.sql, widest_catalog(contract), allow=allow).probes
        ):
            continue
        try:
            rows_as_owner(project, report.sql, allow, report.arguments({}))
        except StillframeError as error:
            # Without a snapshot or a parameter's value, the first request will tell.
            if error.code in ALLOWABLE_RULES:
                yield name, error.message + _override(error)


def rows_as_owner(
    project: Project, sql: str, allow: frozenset[str], params: dict[str, Value]
) -> list[list[Value]]:
    """Run SQL on all rows of the default snapshot, with a window of all time."""
    snapshot = project.snapshots.find()
    catalog = without_unknown(widest_catalog(snapshot.contract), snapshot.manifest)
    checked = check_query(sql, catalog, allow=allow)
    cutoff, trail = snapshot.manifest.cutoff_utc, Trail("report", "")
    window = Window(start_utc=_LONG_AGO, end_utc=cutoff)
    trail.parameters = bind(checked.parameters, params, catalog, window, cutoff)
    deadline = Deadline(project.settings.limits.timeout_seconds)
    view = View("", snapshot, catalog, project.contract())
    project.gateway().executor.run([Input(trail, view, catalog.access)], checked, deadline, {})
    return trail.rows or []


def widest_catalog(contract: Contract) -> Catalog:
    """Grant every column, and "*" in every dimension."""
    access = Access(
        (dict.fromkeys(contract.scope, "*"),), {n: tuple(t.columns) for n, t in contract.tables.items()}
    )
    return Catalog(contract, access)


def check_report(report: Report, catalog: Catalog) -> None:
    checked = check_query(report.sql, catalog, allow=frozenset(report.allow))
    used = checked.parameters.keys() - {*SERVER_PARAMETERS, *catalog.contract.scope}
    if used != report.parameters.keys():
        raise Invalid(
            "bad_report",
            f"Its SQL uses the parameters [{listing(sorted(used))}], but it declares [{listing(report.parameters)}].",
        )
    if unknown := report.columns.keys() - {column.name for column in checked.columns}:
        raise Invalid(
            "bad_report", f"Its `columns` name {listing(sorted(unknown))}, which its SQL does not return."
        )
