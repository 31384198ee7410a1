"""Joins that no reference declares: do the values match, and is one side unique?"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from query_runtime.ask.assumptions.verdict import UNTESTED, Read, Verdict
from query_runtime.catalog import Catalog
from query_runtime.guard.analysis.equalities import Equijoin, Side, equijoins
from query_runtime.guard.tree import Statement
from query_runtime.results import Assumption
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.tables import Reference


def join_verdicts(statement: Statement, read: Read) -> Iterator[Verdict]:
    for join in equijoins(statement):
        yield from _join(join, statement.catalog, read)


def _join(join: Equijoin, catalog: Catalog, read: Read) -> Iterator[Verdict]:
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
    yield Verdict(_tested_join(join, condition, catalog, read))


def _tested_join(join: Equijoin, condition: str, catalog: Catalog, read: Read) -> Assumption:
    parts = [*_counts(join.left, join.right, catalog), *_counts(join.right, join.left, catalog)]
    if not (rows := read("SELECT " + ", ".join(f"(SELECT count(*) FROM ({each}))" for each in parts))):
        return Assumption(kind="join", message=f"{condition}: {UNTESTED}", holds=False)
    left, right = _Counted(join.left, *rows[0][:3]), _Counted(join.right, *rows[0][3:])
    # The parent is the unique side or, if both are, the one that holds the other's values.
    child, parent = sorted(
        (left, right), key=lambda side: (side.is_unique, side.values - side.matched, side.is_key)
    )
    own, other = child.sides[0].table, parent.sides[0].table
    found = f"{child.matched:,} of the {child.values:,} different values in {own} are in {other}, "
    if parent.is_unique:
        found, holds = f"{found}where each is unique.", child.matched == child.values
    else:
        lacking = [each for side in (left, right) for each in side.rest_of_key]
        found += "and both sides repeat their values."
        found += f" The join leaves out part of a key: {listing(lacking)}." if lacking else ""
        holds = bool(child.matched) and not (join.may_repeat or lacking)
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

    @property
    def rest_of_key(self) -> list[str]:
        own, table = {each.column for each in self.sides}, self.sides[0].source.table
        key = table.key if table and own.intersection(table.key) else ()
        return [f"{self.sides[0].table}.{each}" for each in key if each not in own]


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
