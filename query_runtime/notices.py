"""What a reader should know about the snapshot, the window and the rows of an answer."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from query_runtime.catalog import View
from query_runtime.reconstructed import reconstruction_notices
from query_runtime.reports import ReportColumn
from query_runtime.results import Notice, ResultColumn, Value
from snapshot_builder.spec.errors import counted, listing
from snapshot_builder.spec.grants import Access, allows, holds
from snapshot_builder.spec.manifest import Snapshot, WaivedRow
from snapshot_builder.spec.time import Window, utc_text

_TYPE_NAMES = {int: "integer", float: "real", str: "text", bytes: "blob"}


# They tell only of the snapshot, so they quote nobody's words.
OF_THE_SNAPSHOT = (
    "withdrawn",
    "unsupported",
    "stale",
    "older_contract",
    "carried_forward",
    "reconstructed",
    "rows_withheld",
)


def coverage_notices(view: View, window: Window | None) -> Iterator[Notice]:
    snapshot, cutoff = view.snapshot, view.snapshot.manifest.cutoff_utc
    if snapshot.withdrawn:
        yield Notice(code="withdrawn", message="An operator has withdrawn this snapshot as wrong.")
    if snapshot.unsupported and not snapshot.newer_version:
        yield Notice(
            code="unsupported",
            message="The deliveries that made this cutoff complete were taken back, so these rows may be wrong or "
            "incomplete. "
            + (
                "Others have come since, and a new build would use them."
                if snapshot.buildable
                else "It cannot be built again until the sources are complete up to it."
            ),
        )
    elif snapshot.stale or snapshot.newer_version:
        yield Notice(
            code="stale",
            message=f"This cutoff has a newer version, {snapshot.newer_version}."
            if snapshot.newer_version
            else "Deliveries or corrections that affect this cutoff came after it was built. "
            "A new build may give other numbers.",
        )
    if snapshot.manifest.contract != view.today.digest:
        closed = f" Closed to you since: {listing(view.catalog.closed)}." if view.catalog.closed else ""
        message = f"This snapshot was built with an earlier contract than today's.{closed}"
        yield Notice(code="older_contract", message=message)
    for source, known in snapshot.manifest.completeness.items():
        if known.basis == "carried_forward":
            message = f"{source} is as it stood at {utc_text(known.through)}, carried forward to the cutoff."
            yield Notice(code="carried_forward", message=message)
    yield from reconstruction_notices(snapshot.manifest)
    if window and window.end_utc > cutoff:
        yield Notice(
            code="window_past_cutoff",
            message=f"The window ends at {window.end_utc}, but the snapshot holds only events before {cutoff}.",
        )


def withheld_notice(tables: Collection[str]) -> Notice:
    return Notice(
        code="rows_withheld",
        message=f"Some rows of {listing(tables)} are left out: a later version of this cutoff gives them, or in a "
        "table without a key may give them, to a scope that you lack. Whoever holds both scopes still gets them.",
    )


def waiver_notices(snapshot: Snapshot, access: Access, tables: Collection[str]) -> Iterator[Notice]:
    """Tell of the waived rows that a caller can see in the tables read. Reasons are for auditors."""
    seen: dict[tuple[str, str], list[WaivedRow]] = {}
    for row in snapshot.manifest.waived:
        if row.table in tables and _is_granted(row, snapshot, access):
            seen.setdefault((row.rule, row.table), []).append(row)
    for (rule, table), rows in seen.items():
        # That a row breaks a rule tells something of the rule's columns. Format 1 does not say which they are.
        every_column = {table: tuple(snapshot.contract.tables[table].columns)}
        if not holds(access.columns, snapshot.manifest.rule_columns.get(rule, every_column)):
            continue
        keys = listing(" ".join(f"{name}={value}" for name, value in row.key.items()) for row in rows)
        which = f": {keys}" if holds(access.columns, {table: tuple(rows[0].key)}) else ""
        yield Notice(
            code="waived",
            message=f"The rule {rule} was waived for {counted(len(rows), 'row')} of {table}{which}.",
        )


def _is_granted(row: WaivedRow, snapshot: Snapshot, access: Access) -> bool:
    table = snapshot.contract.tables[row.table]
    limiting = [dimension for dimension in snapshot.contract.scope if not table.reach(dimension).public]
    is_allowed = allows(access.grants)
    return any(is_allowed({each: scope.get(each) for each in limiting}) for scope in row.scopes or ({},))


def cut_short(limit: str, row_count: int) -> Notice:
    return Notice(
        code="row_limit" if limit == "rows" else "byte_limit",
        message=f"The result was cut short after {counted(row_count, 'row')}, at the limit on {limit}. "
        "Aggregate or filter it to get a whole answer.",
    )


def described_columns(
    derived: Sequence[ResultColumn],
    rows: Sequence[Sequence[Value]],
    declared: Mapping[str, ReportColumn],
) -> list[ResultColumn]:
    """Complete what the guard derived with a report's units, and with the types that the values have."""
    columns = []
    for index, column in enumerate(derived):
        unit = declared[column.name].unit if column.name in declared else None
        if column.type is None or unit:
            found = {type(row[index]) for row in rows} - {type(None)} if column.type is None else set()
            agreed = _TYPE_NAMES[found.pop()] if len(found) == 1 else None
            column = column.model_copy(update={"type": column.type or agreed, "unit": unit or column.unit})
        columns.append(column)
    return columns
