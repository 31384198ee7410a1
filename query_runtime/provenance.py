"""Rewriting a query into one that says which rows of a table go into which rows of its answer.

The rewrite follows one table up through the SELECTs that read it. It carries the table's key, and takes out the
grouping. Outputs that come from an aggregate become NULL, and filters on them go. The other outputs then name the
answer rows that a table row can bear on. Whatever this does not recognise is not traced.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from query_runtime.guard.vocabulary import is_aggregate

_KEY = "traced_key_"


class Tracing(NamedTuple):
    # Returns the answer's columns, and then the key.
    sql: str
    # The positions of the answer's columns that hold no value in it.
    aggregated: frozenset[int]
    # With a LIMIT, a row can come or go because of others.
    is_limited: bool


class _Untraceable(Exception):
    pass


def named_columns(sql: str, columns: Collection[str]) -> tuple[str, ...]:
    """List those of a table's columns that a query may read."""
    tree = _parsed(sql)
    if (
        tree is None
        or any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
        or any(join.method for join in tree.find_all(exp.Join))
    ):
        return tuple(columns)
    names = {each.name.lower() for each in tree.find_all(exp.Identifier)}
    return tuple(name for name in columns if name.lower() in names)


def tracing(sql: str, table: str, key: Sequence[str], among: Sequence[Sequence[str | int]]) -> Tracing | None:
    """Trace the rows of a table that have one of some keys, and perhaps a few more."""
    tree = _parsed(sql)
    try:
        _require(
            tree and key and not any(each.alias.lower() == table.lower() for each in tree.find_all(exp.CTE))
        )
        assert tree
        relation = _only_reference(tree, table)
        carried = [exp.column(name, relation.alias_or_name, quoted=True) for name in key]
        _select_of(relation).where(
            *(column.isin(*{row[at] for row in among}) for at, column in enumerate(carried)), copy=False
        )
        return _carried_up(tree, relation, carried)
    except _Untraceable:
        return None


def _carried_up(tree: exp.Expr, relation: exp.Expr, carried: list[exp.Column]) -> Tracing:
    blanked: set[str] = set()
    is_table = True
    while True:
        select = _select_of(relation)
        has_star = any(each.is_star for each in select.expressions)
        aggregated, blanked = _ungroup(select, blanked)
        _require(not has_star or (is_table and not aggregated))
        is_limited = bool(select.args.get("limit"))
        for clause in ("group", "having", "order", "limit", "offset"):
            select.set(clause, None)
        select.select(*(each.as_(f"{_KEY}{at}") for at, each in enumerate(carried)), copy=False)
        if select is tree:
            return Tracing(select.distinct().sql("sqlite"), aggregated, is_limited)
        holder = select.parent
        _require(
            not is_limited and isinstance(holder, exp.CTE | exp.Subquery) and not holder.alias_column_names
        )
        assert holder
        relation = _only_reference(tree, holder.alias) if isinstance(holder, exp.CTE) else holder
        name, is_table = relation.alias_or_name or None, False
        carried = [exp.column(f"{_KEY}{at}", name, quoted=True) for at in range(len(carried))]


def _ungroup(select: exp.Select, blank_inputs: set[str]) -> tuple[frozenset[int], set[str]]:
    """Blank the outputs that depend on more than one input row. Return their positions and names."""

    def is_blank(node: exp.Expr, names: Collection[str] = blank_inputs) -> bool:
        return any(each.name.lower() in names for each in node.find_all(exp.Identifier))

    outputs = list(select.expressions)
    _require(not select.find(exp.Window))
    joins = select.args.get("joins") or ()
    _require(not any(each.method or is_blank(each) for each in joins if blank_inputs))
    groups = group.expressions if (group := select.args.get("group")) else []
    is_grouped = bool(groups or select.args.get("having")) or any(map(_aggregates, outputs))
    keys = {each.sql().lower() for each in groups}
    # In GROUP BY, a name means an input before it means an output.
    keys |= {each.name.lower() for each in groups if isinstance(each, exp.Column)}

    def is_key(place: int, output: exp.Expr) -> bool:
        value = output.unalias()
        spellings = {value.sql().lower(), str(place + 1), output.alias.lower()}
        return not _aggregates(value) and bool(
            keys & spellings or (isinstance(value, exp.Column) and value.name.lower() in keys)
        )

    places = [
        at
        for at, each in enumerate(outputs)
        if is_blank(each.unalias()) or (is_grouped and not is_key(at, each))
    ]
    names = {outputs[at].alias_or_name.lower() for at in places}
    for at in places:
        outputs[at].replace(exp.alias_(exp.null(), outputs[at].alias_or_name or f"blank_{at}", quoted=True))
    if where := select.args.get("where"):
        conditions = where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
        kept = [each for each in conditions if not is_blank(each)]
        select.set("where", exp.Where(this=exp.and_(*kept)) if kept else None)
    return frozenset(places), names


def _aggregates(output: exp.Expr) -> bool:
    return any(
        is_aggregate(call.name.lower(), len(call.expressions))
        if isinstance(call, exp.Anonymous)
        else isinstance(call, exp.AggFunc)
        for call in output.find_all(exp.Func)
    )


def _only_reference(tree: exp.Expr, name: str) -> exp.Table:
    found = [
        t for t in tree.find_all(exp.Table) if t.name.lower() == name.lower() and t.db.lower() in ("", "main")
    ]
    _require(len(found) == 1 and not any(each.args.get("field") for each in tree.find_all(exp.In)))
    return found[0]


def _select_of(relation: exp.Expr) -> exp.Select:
    """Find the SELECT that joins a relation. A row that an outer join lacks bears on the answer too."""
    clause = relation.parent
    select = clause.parent if isinstance(clause, exp.From | exp.Join) else None
    if not isinstance(select, exp.Select):
        raise _Untraceable
    _require(not (isinstance(clause, exp.Join) and clause.side))
    _require(all(each.side in ("", "LEFT") for each in select.args.get("joins") or ()))
    return select


def _parsed(sql: str) -> exp.Expr | None:
    try:
        return sqlglot.parse_one(sql, "sqlite")
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _Untraceable
