"""Carry the identity of an amount's row up through subqueries, beside the amount."""

from collections.abc import Sequence
from typing import NamedTuple

from query_runtime.guard.analysis.contributions import Contribution
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.rewrite.probes import Probing, Untestable, column_text
from query_runtime.guard.tree import Node, Query, Select, Source


class RowId(NamedTuple):
    """An expression that is NULL where there is no such row."""

    sql: str
    # Whether it lists the rows that an inner sum has added up, with commas between.
    is_list: bool = False


def counted_rows(probing: Probing, aggregate: Node, part: Contribution, *, with_nulls: bool = False) -> RowId:
    """Identify, in the aggregate's select, the rows from which it really takes something."""
    assert aggregate.aggregation
    row = _row_id(probing, aggregate.aggregation.select, part, below=aggregate)
    conditions = [probing.text_of(each) for each in _conditions(aggregate, part)]
    if not with_nulls:
        # A zero does a sum no harm, however often it is taken.
        conditions.append(
            probing.text_of(aggregate.args[0]) + (" IS NOT NULL" if aggregate.name == "avg" else " <> 0")
        )
    return row._replace(sql=f"CASE WHEN {' AND '.join(conditions)} THEN {row.sql} END") if conditions else row


def _conditions(aggregate: Node, part: Contribution) -> list[Node]:
    assert aggregate.aggregation
    # The test of `CASE x WHEN` has no text of its own.
    own = (
        each
        for each in part.conditions
        if aggregate.first < each.first
        and each.last < aggregate.last
        and not (each.op == "=" and each.first == each.args[1].first)
    )
    found = {*own, *filter(None, [aggregate.aggregation.filter])}
    return sorted(found, key=lambda each: each.first)


def _row_id(probing: Probing, select: Select, part: Contribution, *, below: Node | None = None) -> RowId:
    """Identify the row in a select's outputs or, `below` an aggregate of groups, in its FROM clause."""
    is_grouped = select.aggregated and not (
        below and below.aggregation and below.aggregation.partition is None
    )
    if select is part.owner:
        if below:
            raise Untestable
        return RowId("row_number() OVER ()")
    sums = [each for each in part.summed_by if each.aggregation and each.aggregation.select is select]
    if is_grouped and sums:
        return RowId(f"group_concat({_as_item(counted_rows(probing, sums[0], part))})", is_list=True)
    if source := next((each for each in select.sources if each in part.path), None):
        row = RowId(row_of_table(source)) if source.table else _through_source(probing, source, part)
    else:
        row = _through_subquery(probing, select, part)
    # A maximum may be that of any of its group's rows.
    return RowId(f"group_concat(DISTINCT {_as_item(row)})", is_list=True) if is_grouped else row


def _as_item(row: RowId) -> str:
    return row.sql if row.is_list else f"nullif(hex(quote({row.sql})), hex('NULL'))"


def row_of_table(source: Source) -> str:
    assert source.table
    # An extract has a table's whole key, or else a rowid.
    if len(key := source.table.key) > 1:
        return f"CASE WHEN {column_text(source, key[0])} IS NOT NULL THEN {quoted_together(source, key)} END"
    for name in source.table.key or [
        each for each in ("rowid", "_rowid_", "oid") if fold(each) not in source.columns
    ]:
        return column_text(source, name)
    raise Untestable


def _through_source(probing: Probing, source: Source, part: Contribution) -> RowId:
    if source.query is None or source.recursive:
        raise Untestable
    own = _arm_of(source.query, part)
    row = _row_id(probing, own, part)
    name = probing.add_column(source.query, {own: row.sql})
    return row._replace(sql=probing.column_of(source, name))


def _through_subquery(probing: Probing, select: Select, part: Contribution) -> RowId:
    """A subquery that stands for a value has one column, so a copy of it gives the row."""
    subqueries = (each for each in part.path if isinstance(each, Node) and each.query)
    node = next((each for each in subqueries if each.query and each.query.arms[0].outer is select), None)
    if node is None or node.query is None:
        raise Untestable
    own = _arm_of(node.query, part)
    row, copy = _row_id(probing, own, part), probing.fork()
    name = copy.add_column(node.query, {own: row.sql})
    return row._replace(sql=f"(SELECT {name} FROM {copy.edits.text_of_query(node.query)})")


def _arm_of(query: Query, part: Contribution) -> Select:
    own = next((arm for arm in query.arms if arm in part.path), None)
    if own is None or query.recursive or any("union" not in each for each in query.operators):
        raise Untestable
    return own


def carried(probing: Probing, select: Select, source: Source, value: str) -> str:
    """Make a value of a source's row readable in a select above it, through subqueries that only join and filter."""
    if source.select is select:
        return value
    for each in select.sources:
        if each.query and not each.recursive and source in each.query.sources_within():
            arm, *others = each.query.arms
            if others or arm.aggregated or arm.distinct:
                break
            name = probing.add_column(each.query, {arm: carried(probing, arm, source, value)})
            return probing.column_of(each, name)
    raise Untestable


def quoted_together(source: Source, columns: Sequence[str]) -> str:
    return " || ',' || ".join(f"quote({column_text(source, each)})" for each in columns)
