"""Candidates for parents whose key has several columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from snapshot_builder.drafting.inference.candidate import Candidate
from snapshot_builder.drafting.inference.columns import Column, Table
from snapshot_builder.drafting.inference.words import is_named_after

_Pair = tuple[Column, bool]


def composite_candidates(
    table: Table, free: Sequence[Column], parents: Sequence[Table], explained: Collection[Column]
) -> Iterator[list[Candidate]]:
    """Yield the rivals for each set of columns. `explained` are the columns that have a parent of their own."""
    by_ending: dict[str, list[Column]] = defaultdict(list)
    for column in free:
        by_ending[_ending(column)].append(column)
    rivals: dict[frozenset[Column], list[tuple[Candidate, bool]]] = defaultdict(list)
    for parent in parents:
        key = tuple(parent.columns[name] for name in parent.drafted.key)
        pairs = [_counterpart(part, by_ending.get(_ending(part), ())) for part in key]
        columns = tuple(pair[0] for pair in pairs if pair)
        if parent is table or len(set(columns)) < len(key):
            continue
        is_named = any(pair and pair[1] for pair in pairs) or _extends(table, parent)
        is_own_key = {each.original for each in columns} == set(table.drafted.key)
        if not is_named and (not table.rows or (is_own_key and table.rows >= parent.rows)):
            continue
        # Any table of shops and days, or of shops and products, may happen to hold all the pairs of another.
        is_grid = all(each in explained or each.is_time for each in columns)
        rivals[frozenset(columns)].append((Candidate(columns, key, is_named or not is_grid), is_named))
    for found in rivals.values():
        yield [each for each, is_named in found if is_named] or [each for each, _ in found]


def _ending(column: Column) -> str:
    return column.name.marker or "".join(column.name.stem[-1:])


def _counterpart(part: Column, columns: Sequence[Column]) -> _Pair | None:
    """Find the column for a part of a key, and say whether it names the part's table."""
    stem, subject = part.name.stem, part.table.subject
    for column in columns:
        own = column.name.stem
        start = own[: len(own) - len(stem)]
        if own == (*start, *stem) and (is_named_after(start, subject) or "".join(own) == "".join(subject)):
            return column, True
    # Every table has its own `id`.
    for column in columns if stem or part.name.marker != "id" else ():
        if "".join(column.name.stem) == "".join(stem):
            return column, is_named_after(stem, subject) and not is_named_after(stem, column.table.subject)
    return None


def _extends(table: Table, parent: Table) -> bool:
    return table.subject != parent.subject == table.subject[: len(parent.subject)]
