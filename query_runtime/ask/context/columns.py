"""Choosing columns when not all can be shown. Keys and join columns are never cut from a table."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from query_runtime.ask.context.joins import Link
from query_runtime.ask.context.result import Join
from query_runtime.ask.ranking.schema import ColumnName, Schema

RankedColumns = Callable[[str], Mapping[str, float]]
_REFERRING_PENALTY = 1.0


def join_columns(join: Join) -> Iterator[ColumnName]:
    yield from ((join.table, each) for each in join.columns)
    yield from ((join.parent, each) for each in join.parent_columns)


def structure(schema: Schema, tables: Iterable[str], joins: Iterable[Join]) -> set[ColumnName]:
    keys = {(name, each) for name in tables for each in schema.tables[name].key}
    return keys.union(*map(join_columns, joins))


def likeliest_columns(
    schema: Schema, tables: Sequence[str], ranked: RankedColumns, links: Sequence[Link], most: int
) -> set[ColumnName]:
    """Spend a number of columns on the likeliest. Only the best table's own keys may go beyond that number."""
    joins_of = defaultdict(list)
    for join in schema.joins:
        joins_of[join.table].append(join)
        joins_of[join.parent].append(join)
    between = {link.table: link.needs for link in links if set(tables) >= set(link.needs)}
    entered = set(tables[:1])
    chosen = structure(
        schema, entered, (join for join in schema.joins if entered >= {join.table, join.parent})
    )
    for name, column in _offers(schema, tables, ranked):
        new = set() if name in entered else set(between.get(name, [name])) - entered
        joins = (
            join
            for each in new
            for join in joins_of[each]
            if all(end in entered or end in new for end in (join.table, join.parent))
        )
        added = (structure(schema, new, joins) | {(name, column)}) - chosen
        if len(chosen) + len(added) <= most:
            chosen |= added
            entered |= new
    return chosen


def _offers(schema: Schema, tables: Sequence[str], ranked: RankedColumns) -> list[ColumnName]:
    worth = {(name, column): score for name in tables for column, score in ranked(name).items()}
    # A column that refers to a table is mostly wanted together with that table, and then comes anyway.
    for at in worth.keys() & {(join.table, each) for join in schema.joins for each in join.columns}:
        worth[at] -= _REFERRING_PENALTY
    return sorted(worth, key=lambda at: -worth[at])
