"""What a caller may know of themselves, the catalog, the reports and the snapshots. None of it counts rows."""

from collections.abc import Collection
from typing import Any

from pydantic import Field

from query_runtime.ask.context.glossary import visible_glossary
from query_runtime.ask.context.schema import visible_schema
from query_runtime.authorization import known_user, resolve_grants
from query_runtime.catalog import View
from query_runtime.reconstructed import reconstruction_notices, unknown_notices
from query_runtime.reports import Report
from query_runtime.request import Selection
from query_runtime.results import Notice, ResultColumn
from snapshot_builder.spec.contract import ShownUnit
from snapshot_builder.spec.errors import Denied
from snapshot_builder.spec.grants import as_lists
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.tables import Column, Meaning, Reference, Term
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.snapshots import default_of, in_order, state_of
from stillframe.project import Project
from stillframe.service.replies import Reply


class Nothing(Frozen):
    pass


class Me(Reply):
    user: str
    role: str
    audit: bool
    scope: list[dict[str, Any]]
    dataset: str
    time_zone: str
    daily_cutoff: str
    has_model: bool
    units: dict[str, ShownUnit]


class ListedTable(Frozen):
    description: str
    grain: str
    key: tuple[str, ...]
    references: list[Reference]
    columns: dict[str, Column]


class CatalogListing(Reply):
    snapshot: str
    cutoff: str
    time_zone: str
    tables: dict[str, ListedTable]
    glossary: dict[str, Term]
    notices: list[Notice] = []


class ListedReport(Report):
    name: str
    needs_window: bool
    # The scope dimensions that a request must narrow to one value.
    needs_one_of: list[str]
    result_columns: tuple[ResultColumn, ...] = ()


class ReportListing(Reply):
    snapshot: str
    cutoff: str
    reports: list[ListedReport]
    notices: list[Notice] = []


class ListedSnapshot(Frozen):
    snapshot: str
    cutoff: str
    version: int
    published_at: str
    newest: bool = Field(description="Whether it is the newest version of its cutoff.")
    stale: bool = Field(description="Whether data that affects its cutoff came after it was built.")
    pruned: bool
    withdrawn: bool
    unsupported: bool = Field(description="Whether the deliveries that made its cutoff complete are gone.")
    default: bool = Field(description="Whether a request that names no snapshot gets it.")


class SnapshotListing(Reply):
    snapshots: list[ListedSnapshot]
    notices: list[Notice] = []


def me(project: Project, user: str, _: Nothing) -> Me:
    policy, contract = project.gateway().policy(), project.files.contract()
    found = known_user(policy, user)
    grants = resolve_grants(found, contract)
    return Me(
        user=user,
        role=found.role,
        audit=policy.roles[found.role].audit,
        scope=as_lists(grants),
        dataset=contract.name,
        time_zone=contract.time_zone,
        daily_cutoff=f"{contract.daily_cutoff:%H:%M}",
        has_model=project.settings.model.name is not None,
        units=contract.units,
    )


def catalog(project: Project, user: str, selection: Selection) -> CatalogListing:
    view = project.gateway().view(user, dict(selection))
    tables = {
        name: ListedTable(
            description=table.description,
            grain=table.grain,
            key=table.key,
            references=[
                each.model_copy(update={"to": view.catalog.contract.parent_columns(each)})
                for each in view.catalog.tables[name].references.values()
            ],
            columns={key: each.model_copy(update={"original": None}) for key, each in table.columns.items()},
        )
        for name, table in {**view.catalog.tables, **visible_schema(view).tables}.items()
    }
    usable = project.gateway().usable_reports(view.catalog)
    glossary = {
        name: term.model_copy(
            update={"meanings": {key: _within(each, usable) for key, each in term.meanings.items()}}
        )
        for name, term in visible_glossary(view).items()
    }
    time_zone = view.catalog.contract.time_zone
    notices = [*reconstruction_notices(view.snapshot.manifest), *unknown_notices(view.catalog)]
    return CatalogListing(
        **_named(view), time_zone=time_zone, tables=tables, glossary=glossary, notices=notices
    )


def reports(project: Project, user: str, selection: Selection) -> ReportListing:
    view = project.gateway().view(user, dict(selection))
    listed = [
        ListedReport(
            **dict(usable.report),
            name=name,
            needs_window=usable.needs_a_window,
            needs_one_of=usable.needs_one_of(view.catalog.access),
            result_columns=usable.columns,
        )
        for name, usable in project.gateway().usable_reports(view.catalog).items()
    ]
    return ReportListing(**_named(view), reports=listed)


def snapshots(project: Project, user: str, _: Nothing) -> SnapshotListing:
    if not known_user(project.gateway().policy(), user).grants:
        raise Denied("no_grant", f"The user {user!r} has no grant.")
    history = project.snapshots.history()
    published, default = in_order(history), default_of(project.store, history)
    return SnapshotListing(
        snapshots=[
            ListedSnapshot(
                snapshot=each.snapshot,
                cutoff=utc_text(each.cutoff),
                version=each.version,
                published_at=utc_text(each.published_at),
                newest=history.in_use(each.cutoff) is each,
                stale=history.is_stale(each),
                pruned=each.snapshot in history.pruned,
                withdrawn=each.snapshot in history.withdrawn_snapshots,
                unsupported=state_of(project.store, history, each) == "unsupported",
                default=each is default,
            )
            for each in published
        ]
    )


def _within(meaning: Meaning, reports: Collection[str]) -> Meaning:
    return meaning if meaning.report in reports else meaning.model_copy(update={"report": None})


def _named(view: View) -> dict[str, str]:
    return {"snapshot": view.snapshot.manifest.snapshot, "cutoff": view.snapshot.manifest.cutoff_utc}
