"""Printing the rows that differ, and their causes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from snapshot_builder.spec.errors import counted, listing

if TYPE_CHECKING:
    from snapshot_builder.history.diff import TableDiff
    from snapshot_builder.history.provenance import Step
    from stillframe.comparisons import Comparison
    from stillframe.explanations import Explanation

MOST_LINES = 20
_MOST_CAUSES_OF_A_ROW = 4


def step_lines(title: str, steps: Sequence["Step"]) -> Iterator[str]:
    if steps:
        yield from ("", f"{title}:")
    if len(steps) > MOST_LINES:
        yield f"  The last {MOST_LINES} of {len(steps):,}. --json has them all."
    for step in steps[-MOST_LINES:]:
        when = " ".join(filter(None, [step.at, step.operator])) or step.kind
        yield f"  {when}: {step.what}{f', because: {step.reason}' if step.reason else ''}"


def cells(values: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={_value(value)}" for name, value in values.items())


def _value(value: Any) -> str:
    return "NULL" if value is None else str(value)


def _row_lines(
    key: Mapping[str, Any],
    before: Mapping[str, Any] | None,
    after: Mapping[str, Any] | None,
    causes: Sequence["Step"],
    *,
    traced: bool,
) -> Iterator[str]:
    if before is not None and after is not None:
        moves = ", ".join(f"{name} {_value(before[name])} -> {_value(after[name])}" for name in after)
        yield f"  ~ {cells(key)}{': ' if key else ''}{moves}"
    else:
        yield f"  {'+' if before is None else '-'} {cells({**key, **(after or before or {})})}"
    for step in causes[-_MOST_CAUSES_OF_A_ROW:]:
        yield f"      {'from' if traced else 'possibly from'} {step.what}"
    if (more := len(causes) - _MOST_CAUSES_OF_A_ROW) > 0:
        yield f"      and {more:,} earlier"


def _more(count: int) -> list[str]:
    return [f"  {counted(count, 'more row')}. Raise --limit to see them."] if count > 0 else []


def table_lines(tables: Mapping[str, "TableDiff"]) -> Iterator[str]:
    for name, table in tables.items():
        if not (table.differing or table.columns_added or table.columns_removed):
            continue
        columns = f" ({listing(f'{c} in {n:,}' for c, n in table.columns.items())})" if table.columns else ""
        yield f"{name}: {table.added:,} added, {table.removed:,} removed, {table.changed:,} changed{columns}"
        for label, names in (("added", table.columns_added), ("removed", table.columns_removed)):
            if names:
                yield f"  Columns {label}: {listing(names, 40)}"
        if table.untraced:
            yield f"  The events of {listing(table.untraced)} cannot be traced to single rows of this table."
        for row in table.rows:
            yield from _row_lines(row.key, row.before, row.after, row.causes, traced=not table.untraced)
        yield from _more(table.differing - len(table.rows))


def comparison_lines(found: "Comparison") -> list[str]:
    lines = list(table_lines(found.tables)) or ["The rows are the same."]
    return [*lines, *step_lines("Causes", found.causes), *_notice_lines(found)]


def explanation_lines(found: "Explanation") -> Iterator[str]:
    if found.before == found.after:
        yield f"The answer was given on {found.before}, and no other version was named or is in use."
    elif not found.differing:
        yield f"The answer is the same on {found.before} and {found.after}."
    else:
        yield f"From {found.before} to {found.after}, the answer differs in {counted(found.differing, 'row')}:"
    plain = [each.name for each in found.columns]
    names = [name if plain.count(name) == 1 else f"{name}:{at}" for at, name in enumerate(plain, 1)]
    for row in found.rows:
        old, new = (None if v is None else dict(zip(names, v, strict=False)) for v in (row.before, row.after))
        same = {name: value for name, value in (old or {}).items() if new and new.get(name) == value}
        old, new = (v and {name: value for name, value in v.items() if name not in same} for v in (old, new))
        yield from _row_lines(same, old, new, row.causes, traced=row.traced)
    yield from _more(found.differing - len(found.rows))
    if found.differing and found.tables:
        yield from ("", "In the tables that it reads:", *table_lines(found.tables))
    yield from (*step_lines("Causes", found.causes), *_notice_lines(found))


def _notice_lines(found: "Comparison") -> list[str]:
    return [""] * bool(found.notices) + [f"Notice: {notice.message}" for notice in found.notices]
