"""Testing the joins and values that a model has assumed, on the caller's own rows.

Each verdict holds names, counts and the model's own values, and no value from a row, so a model may read it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from query_runtime.catalog import Catalog
from query_runtime.guard.analysis.equalities import Equijoin, Filter, Side, as_literal, equijoins, filters
from query_runtime.guard.tree import Statement
from query_runtime.results import Assumption
from snapshot_builder.spec.errors import counted
from snapshot_builder.spec.tables import Reference

# Runs a query for one row of counts. None if that cannot be had.
Count = Callable[[str], Sequence[Any] | None]
_VALUES_PER_QUERY = 100
_UNTESTED = "This could not be tested within the request's limits."


class Verdict(NamedTuple):
    assumption: Assumption
    # Whether a failure may be a plain fact, as that no order has some number. Then saying it again is enough.
    may_be_so: bool = False
    # For a value that failed: its column and, if no row has anything like it, the value.
    column: tuple[str, str] | None = None
    value: str = ""


def verdicts(statement: Statement, params: Mapping[str, Any], count: Count) -> list[Verdict]:
    catalog = statement.catalog
    found = [each for join in equijoins(statement) for each in _join(join, catalog, count)]
    by_table: dict[str, dict[tuple[str, str, str], tuple[Filter, Any]]] = {}
    for each in filters(statement):
        value = params.get(each.value.name) if each.value.op == "parameter" else each.value.value
        if _may_be_a_code(each, value):
            by_table.setdefault(each.side.table, {})[each.side.sql, each.test, repr(value)] = each, value
    for table, tests in by_table.items():
        listed = list(tests.values())
        for at in range(0, len(listed), _VALUES_PER_QUERY):
            found += _values(catalog.sql_name(table), listed[at : at + _VALUES_PER_QUERY], count)
    return list({each.assumption.message: each for each in found}.values())


def _may_be_a_code(tested: Filter, value: object) -> bool:
    """To test for empty text or an amount that no row has, or to leave out such a number, is no mistake."""
    if type(value) is int:
        table = tested.side.source.table
        return not (tested.is_negated or (table and table.columns[tested.side.column].measure))
    return isinstance(value, str) and bool(value.strip())


def _values(table: str, tests: Sequence[tuple[Filter, Any]], count: Count) -> Iterator[Verdict]:
    conditions = []
    for each, value in tests:
        own, literal = each.side.sql, as_literal(value)
        test = f"{own} {each.test.format(literal)}"
        is_word = isinstance(value, str) and each.test.startswith("=")
        conditions += [
            test,
            f"lower(trim({own})) = lower(trim({literal})) OR {test}" if is_word else test,
            f"instr(lower({own}), lower(trim({literal})))" if is_word else test,
        ]
    counts = count(
        f"SELECT {', '.join(f'count(*) FILTER (WHERE {each})' for each in conditions)} FROM {table}"
    )
    for at, (each, value) in enumerate(tests):
        condition = f"{each.side.label} {each.test.format(as_literal(value)[:200])}"
        exact, alike, within = counts[3 * at : 3 * at + 3] if counts else (0, 0, 0)
        found = f"It holds in {counted(exact, 'row')}." if exact else "It holds in no row."
        if alike > exact:
            found += f" Apart from letter case and outer spaces, it holds in {counted(alike, 'row')}."
        elif within and not exact:
            found += f" The text is part of the value in {counted(within, 'row')}."
        holds = bool(exact) and alike == exact
        assumption = Assumption(
            kind="value",
            message=f"{condition}: {found if counts else _UNTESTED}",
            holds=holds,
            definition=condition,
        )
        column = None if holds else (each.side.table, each.side.column)
        yield Verdict(assumption, bool(exact or not alike), column, "" if within else str(value))


def _join(join: Equijoin, catalog: Catalog, count: Count) -> Iterator[Verdict]:
    condition = " AND ".join(
        f"{one.label} = {other.label}" for one, other in zip(join.left, join.right, strict=True)
    )
    for child, parent in ((join.left, join.right), (join.right, join.left)):
        if reference := _reference(child, parent, catalog):
            if reference.inferred:
                message = f"{condition}: This reference was inferred, and holds in every row."
                yield Verdict(
                    Assumption(kind="join", message=message, holds=True, **_as_reference(child, parent))
                )
            return
    if all(
        _origins(one, catalog) & _origins(other, catalog)
        for one, other in zip(join.left, join.right, strict=True)
    ):
        return
    yield Verdict(_tested_join(join, condition, catalog, count))


def _tested_join(join: Equijoin, condition: str, catalog: Catalog, count: Count) -> Assumption:
    parts = [*_counts(join.left, join.right, catalog), *_counts(join.right, join.left, catalog)]
    if not (counts := count("SELECT " + ", ".join(f"(SELECT count(*) FROM ({each}))" for each in parts))):
        return Assumption(kind="join", message=f"{condition}: {_UNTESTED}", holds=False)
    left, right = _Counted(join.left, *counts[:3]), _Counted(join.right, *counts[3:])
    # The parent is the unique side or, if both are, the one that holds the other's values.
    child, parent = sorted(
        (left, right), key=lambda side: (side.is_unique, side.values - side.matched, side.is_key)
    )
    own, other = child.sides[0].table, parent.sides[0].table
    found = f"{child.matched:,} of the {child.values:,} different values in {own} are in {other}, "
    if parent.is_unique:
        found, holds = f"{found}where each is unique.", child.matched == child.values
    else:
        found += "and both sides repeat their values."
        holds = bool(child.matched) and not join.may_repeat
    reference = _as_reference(child.sides, parent.sides) if holds and parent.is_unique else {}
    return Assumption(kind="join", message=f"{condition}: {found}", holds=holds, **reference)


class _Counted(NamedTuple):
    sides: Sequence[Side]
    rows: int
    values: int
    # How many of its values the other side has.
    matched: int

    @property
    def is_unique(self) -> bool:
        return self.rows == self.values

    @property
    def is_key(self) -> bool:
        table = self.sides[0].source.table
        return bool(table and set(table.key) == {each.column for each in self.sides})


def _counts(own: Sequence[Side], other: Sequence[Side], catalog: Catalog) -> list[str]:
    values, others = (", ".join(each.sql for each in sides) for sides in (own, other))
    known = " AND ".join(f"{each.sql} IS NOT NULL" for each in own)
    rows = f"{values} FROM {catalog.sql_name(own[0].table)} WHERE {known}"
    matched = f"({values}) IN (SELECT {others} FROM {catalog.sql_name(other[0].table)})"
    return [f"SELECT {rows}", f"SELECT DISTINCT {rows}", f"SELECT DISTINCT {rows} AND {matched}"]


def _as_reference(child: Sequence[Side], parent: Sequence[Side]) -> dict[str, Any]:
    if any(each.form != "{}" for each in (*child, *parent)):
        return {}
    columns, parent_columns = (tuple(each.column for each in sides) for sides in (child, parent))
    return {
        "table": child[0].table,
        "columns": columns,
        "parent": parent[0].table,
        "parent_columns": parent_columns,
    }


def _reference(child: Sequence[Side], parent: Sequence[Side], catalog: Catalog) -> Reference | None:
    """Find a reference among the columns that are joined. Any further pair then only filters."""
    pairs = {(one.column, other.column) for one, other in zip(child, parent, strict=True)}
    for reference in catalog.tables[child[0].table].references.values():
        to = catalog.contract.parent_columns(reference)
        if reference.table == parent[0].table and pairs.issuperset(zip(reference.columns, to, strict=True)):
            return reference
    return None


def _origins(side: Side, catalog: Catalog) -> set[tuple[str, str]]:
    """List a column, all that it refers to, and its dimension. Columns that share one mean the same."""
    origins = [(catalog.own_name(side.table), side.column)]
    for table, column in origins:
        for reference in catalog.tables[table].references.values() if table in catalog.tables else ():
            pairs = zip(reference.columns, catalog.contract.parent_columns(reference), strict=True)
            origins += {(reference.table, to) for own, to in pairs if own == column}.difference(origins)
    dimension = catalog.scope_holders.get(origins[0])
    return {*origins, *([("", dimension)] if dimension else [])}
