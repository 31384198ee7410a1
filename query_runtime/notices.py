"""What a reader should know about the snapshot, the window and the rows of an answer."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from query_runtime.reports import ReportColumn
from query_runtime.results import Notice, ResultColumn, Value
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import counted, listing
from snapshot_builder.spec.grants import EVERYTHING, Access, holds
from snapshot_builder.spec.manifest import Snapshot, WaivedRow
from snapshot_builder.spec.time import Window, utc_text

_TYPE_NAMES = {int: "integer", float: "real", str: "text", bytes: "blob"}


def coverage_notices(snapshot: Snapshot, window: Window | None) -> Iterator[Notice]:
    cutoff = snapshot.manifest.cutoff_utc
    if snapshot.stale or snapshot.newer_version:
        yield Notice(
            code="stale",
            message=f"This cutoff has a newer version, {snapshot.newer_version}."
            if snapshot.newer_version
            else "Deliveries or corrections that affect this cutoff came after it was built. "
            "A new build may give other numbers.",
        )
    for source, known in snapshot.manifest.completeness.items():
        if known.basis == "carried_forward":
            message = f"{source} is as it stood at {utc_text(known.through)}, carried forward to the cutoff."
            yield Notice(code="carried_forward", message=message)
    if window and window.end_utc > cutoff:
        yield Notice(
            code="window_past_cutoff",
            message=f"The window ends at {window.end_utc}, but the snapshot holds only events before {cutoff}.",
        )


def waiver_notices(snapshot: Snapshot, access: Access, tables: Collection[str]) -> Iterator[Notice]:
    """Tell of the waived rows that a caller can see in the tables read. Reasons are for auditors."""
    seen: dict[tuple[str, str], list[WaivedRow]] = {}
    for row in snapshot.manifest.waived:
        if row.table in tables and _is_granted(row, snapshot, access):
            seen.setdefault((row.rule, row.table), []).append(row)
    for (rule, table), rows in seen.items():
        if _reads_a_hidden_column(rule, table, snapshot.contract, access):
            continue
        keys = listing(" ".join(f"{name}={value}" for name, value in row.key.items()) for row in rows)
        which = f": {keys}" if holds(access.columns, {table: tuple(rows[0].key)}) else ""
        yield Notice(
            code="waived",
            message=f"The rule {rule} was waived for {counted(len(rows), 'row')} of {table}{which}.",
        )


def _reads_a_hidden_column(name: str, table: str, contract: Contract, access: Access) -> bool:
    """That a row breaks such a rule tells something of the column. Names stand in for lineage."""
    rule = contract.rules[name]
    text = rule.check or rule.sql

    def is_named(name: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE))

    reads_a_source = any(map(is_named, contract.sources))
    return any(
        is_named(column) and column not in (*access.columns.get(each, ()), *access.columns.get(table, ()))
        for each, declared in contract.tables.items()
        if each == table or reads_a_source or is_named(each)
        for column in declared.columns
    )


def _is_granted(row: WaivedRow, snapshot: Snapshot, access: Access) -> bool:
    table = snapshot.contract.tables[row.table]
    limiting = [dimension for dimension in snapshot.contract.scope if not table.reach(dimension).public]
    return any(
        all(grant[each] == EVERYTHING or scope.get(each) in tuple(grant[each]) for each in limiting)
        for scope in row.scopes or ({},)
        for grant in access.grants
    )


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
            column = ResultColumn(name=column.name, type=column.type or agreed, unit=unit or column.unit)
        columns.append(column)
    return columns
