"""What changed and why, within one caller's grant: between two snapshots, or in a recorded answer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from query_runtime.catalog import View
from query_runtime.gateway import Gateway
from query_runtime.notices import withheld_notice
from query_runtime.reconstructed import reconstruction_notices, require_known, unknown_notices
from query_runtime.results import Notice
from query_runtime.trail import Trail
from snapshot_builder.history.diff import TableDiff, diff
from snapshot_builder.history.provenance import Step
from snapshot_builder.history.sides import Side
from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.grants import Access
from snapshot_builder.spec.model import Frozen
from snapshot_builder.store.snapshots import Snapshots


class Comparing(Frozen):
    before: str
    after: str
    table: str | None = Field(None, description="Only this table.")
    limit: int = Field(
        100, ge=0, le=1000, description="The most rows to list for each table. All are counted."
    )


class Comparison(Frozen):
    outcome: Outcome = Outcome.OK
    error: Notice | None = None
    query_id: str
    before: str | None
    after: str | None
    scope: list[dict[str, Any]] = []
    tables: dict[str, TableDiff] = {}
    causes: list[Step] = Field([], description="As far as they lie within the caller's grant.")
    notices: list[Notice] = []


def compare(
    gateway: Gateway,
    snapshots: Snapshots,
    user: str,
    wanted: Comparing,
    shorten: Callable[[Comparison], Comparison] = lambda whole: whole,
) -> Comparison:
    """`shorten` cuts the reply to size before its outcome goes on record."""
    sides_named: dict[str, Any] = {"before": wanted.before, "after": wanted.after}
    with gateway.audited(Trail("diff", user, comment=f"Compared with {wanted.before[:200]}.")) as trail:
        views = [gateway.view(user, {"snapshot": name}, trail) for name in (wanted.before, wanted.after)]
        for view in views:
            view.catalog.require_open(wanted.table or "")
            require_known(view.catalog, {wanted.table: ()} if wanted.table else {})
        sides = sides_of(gateway, snapshots, views)
        found = diff(sides[0], sides[1], [wanted.table] if wanted.table else [], wanted.limit)
        closed = {name: why for view in views for name, why in view.catalog.closed.items()}
        trail.notices += [Notice(code="table_closed", message=why) for why in closed.values()]
        told = ((*reconstruction_notices(v.snapshot.manifest), *unknown_notices(v.catalog)) for v in views)
        trail.notices += dict.fromkeys(notice for notices in told for notice in notices)
        if withheld := {
            name: None for side in sides for name, positions in side.withheld.items() if positions
        }:
            trail.notices.append(withheld_notice(withheld))
        reply = shorten(
            Comparison(
                **ending(trail),
                **sides_named,
                scope=trail.scope,
                tables=found.tables,
                causes=found.causes,
                notices=trail.notices,
            )
        )
        trail.outcome = reply.outcome
    return Comparison(**ending(trail), **sides_named, scope=trail.scope) if trail.error else reply


def sides_of(gateway: Gateway, snapshots: Snapshots, views: Sequence[View]) -> list[Side]:
    # A table that is closed on one side, or not known, would seem to have been added or removed whole.
    closed = {name for view in views for name in view.catalog.closed}
    unknown = {name for view in views for name in view.catalog.unknown if name not in view.catalog.tables}
    reads_reasons = gateway.reader(views[0].user).role.audit
    return [Side(snapshots, view.snapshot, _without(view, closed | unknown), reads_reasons) for view in views]


def _without(view: View, tables: Collection[str]) -> Access:
    access = view.catalog.nameable.access
    return replace(
        access, columns={name: each for name, each in access.columns.items() if name not in tables}
    )


def ending(trail: Trail) -> dict[str, Any]:
    return {"query_id": trail.query_id, "outcome": trail.outcome, "error": trail.error}
