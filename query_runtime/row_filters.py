"""From a query's conditions and its bound values to the filters for its cut."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from query_runtime.guard.analysis.pushdown import Comparison, Operand, Scan
from query_runtime.results import Value
from snapshot_builder.spec.model import INT64_MAX, INT64_MIN
from snapshot_builder.spec.row_filters import Among, Between, Bound, Match, RowFilters, TableFilter
from snapshot_builder.spec.time import is_date

# Beyond this, to find the first rows costs as much as to cut them all.
_MOST_FIRST = 10_000


def row_filters(scans: Sequence[Scan], values: Mapping[str, Value]) -> RowFilters:
    if len(scans) == 1 and scans[0].limit:
        count = _value(scans[0].limit, values)
        return (
            {scans[0].table: TableFilter(first=count)}
            if type(count) is int and 0 < count <= _MOST_FIRST
            else {}
        )
    by_table: dict[str, list[Scan]] = {}
    for scan in scans:
        by_table.setdefault(scan.table, []).append(scan)
    conditions = {
        table: tuple(
            tuple(filter(None, (_condition(each, values) for each in scan.comparisons))) for scan in own
        )
        for table, own in by_table.items()
    }
    # Listed values pick the fewest rows, so the other tables follow those.
    starts = [table for table, any_of in conditions.items() if all(any_of)]
    starts.sort(key=lambda table: not any(isinstance(each, Among) for each in conditions[table][0]))
    filters: dict[str, TableFilter] = {}

    def matches(table: str) -> tuple[Match, ...]:
        (scan, *others) = by_table[table]
        return () if others else tuple(Match(*each) for each in scan.equals if each[1] in filters)

    while table := next(
        (t for t in (*starts, *by_table) if t not in filters and (t in starts or matches(t))), None
    ):
        filters[table] = TableFilter(conditions[table], matches(table))
    return filters


def _value(operand: Operand, values: Mapping[str, Value]) -> Value:
    return values.get(operand.parameter) if operand.parameter else operand.literal


def _condition(comparison: Comparison, values: Mapping[str, Value]) -> Among | Between | None:
    """Return a test that every matching row passes. Where SQLite would convert a value, there is none."""
    column, type, op, operands, is_local_date = comparison
    given = [_value(each, values) for each in operands]
    lows: Sequence[Bound]
    highs: Sequence[Bound]
    if type in ("text", "integer") and not is_local_date and not any(each.is_shifted for each in operands):
        plain = [each for each in given if _is_of_type(each, type) and isinstance(each, int | str)]
        if len(plain) < len(given):
            return None
        if op == "=":
            return Among(column, tuple(plain))
        lows = highs = plain
    else:
        days = list(filter(None, map(_day, given)))
        if len(days) < len(given) or type == "integer":
            return None
        # No zone is a day from UTC, so a day's room for each change of zone spares the arithmetic.
        room = timedelta(is_local_date + any(each.is_shifted for each in operands))
        lows, highs = [min(days) - room], [max(days) + room]
        if type == "text":
            # Whatever time follows a date, the text comes before the next date.
            lows, highs = [str(min(days) - room)], [str(max(days) + room + timedelta(1))]
    return Between(column, None if op == "<=" else lows[0], None if op == ">=" else highs[0])


def _is_of_type(value: Value, name: str) -> bool:
    if name == "integer":
        return type(value) is int and INT64_MIN <= value <= INT64_MAX
    return isinstance(value, str)


def _day(value: Value) -> date | None:
    try:
        return date.fromisoformat(value[:10]) if isinstance(value, str) and is_date(value[:10]) else None
    except ValueError:
        return None
