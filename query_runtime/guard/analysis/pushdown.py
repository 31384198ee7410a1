"""The conditions that a table's row must meet to bear on a query's result.

Each one rejects NULL, and stands where a row that fails it is dropped: in WHERE, in the ON of an inner join, or in
the ON of an outer join on the side that is not kept. Leaving such a row out can add only rows with NULL in its
place, which the same condition drops.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from query_runtime.guard.analysis.lineage import is_in_subquery
from query_runtime.guard.tree import Node, Select, Source, Statement, conjuncts, sources_of
from query_runtime.results import Value

_TYPES = ("text", "integer", "date", "timestamp", "timestamp_us")
_DAY_FUNCTIONS = ("local_date", "utc_start")
_FLIPPED = {"=": "=", "<": ">=", "<=": ">=", ">": "<=", ">=": "<="}


class Operand(NamedTuple):
    parameter: str | None
    literal: Value
    # Whether a function moves it between UTC and the business zone, and so by up to a day.
    is_shifted: bool = False


class Comparison(NamedTuple):
    column: str
    type: str
    # "=" with any of the operands, or ">=" or "<=" with the one.
    op: str
    operands: tuple[Operand, ...]
    # Whether it is the column's local date that is compared.
    is_local_date: bool = False


class Scan(NamedTuple):
    """One reading of a table."""

    table: str
    comparisons: tuple[Comparison, ...]
    # Each column of its own, with a table and a column that it must equal.
    equals: tuple[tuple[str, str, str], ...]
    limit: Operand | None = None


class _Stored(NamedTuple):
    source: Source
    name: str
    type: str
    is_time: bool


def scans(statement: Statement) -> tuple[Scan, ...]:
    sources = [each for select in statement.selects for each in select.sources if each.table]
    comparisons: dict[Source, list[Comparison]] = {each: [] for each in sources}
    equals: dict[Source, list[tuple[str, str, str]]] = {each: [] for each in sources}
    windowed = {
        node.aggregation.select
        for node in statement.nodes
        if node.aggregation and node.aggregation.partition is not None
    }
    for select in statement.selects:
        for conditions, dropped in _places(select):
            for subject, op, others in _tests(conditions):
                is_local_date = (subject.op, subject.name, len(subject.args)) == ("call", "local_date", 1)
                named = subject.args[0].unaliased() if is_local_date else subject
                own = _stored(named, windowed) if named.source in dropped else None
                if not own or (is_local_date and not own.is_time):
                    continue
                if len(operands := tuple(filter(None, map(_operand, others)))) == len(others):
                    comparisons[own.source].append(
                        Comparison(own.name, own.type, op, operands, is_local_date)
                    )
                elif op == "=" and len(others) == 1 and not is_local_date:
                    other = _stored(others[0], windowed)
                    if other and other.type == own.type:
                        equals[own.source].append((own.name, other.source.table_name, other.name))
    limit = _limit(statement) if len(sources) == 1 and not windowed else None
    return tuple(
        Scan(each.table_name, tuple(comparisons[each]), tuple(equals[each]), limit) for each in sources
    )


def _places(select: Select) -> Iterator[tuple[Sequence[Node], Sequence[Source]]]:
    """Yield conditions, each with the sources whose rows they drop."""
    yield select.where, select.sources
    for join in select.joins:
        if side := {"inner": join, "left": join.right, "right": join.left}.get(join.kind):
            yield join.conditions, sources_of(side)


def _tests(conditions: Sequence[Node]) -> Iterator[tuple[Node, str, Sequence[Node]]]:
    for node in conjuncts(conditions):
        args = [each.unaliased() for each in node.args]
        if node.op in _FLIPPED:
            yield args[0], _FLIPPED[_FLIPPED[node.op]], args[1:]
            yield args[1], _FLIPPED[node.op], args[:1]
        elif node.op == "between":
            yield args[0], ">=", args[1:2]
            yield args[0], "<=", args[2:]
        elif node.op == "in" and len(args) > 1 and not is_in_subquery(node):
            yield args[0], "=", args[1:]


def _stored(node: Node, windowed: set[Select]) -> _Stored | None:
    """Find a table's column behind any subqueries that only pass rows on. It compares byte by byte."""
    while (node := node.unaliased()).source and (query := node.source.query):
        select = query.arms[0]
        is_plain = len(query.arms) == 1 and not (query.limit or select.aggregated or select in windowed)
        if not is_plain or node.source.recursive or len(node.feeds) != 1:
            return None
        node = node.feeds[0].unaliased()
        if not (node.source and node.source.select is select):
            return None
    if not (node.source and (column := node.column)) or column.type not in _TYPES or column.collation:
        return None
    is_time = column.type in _TYPES[2:] or (column.form or "").startswith("YYYY-MM-DD")
    return _Stored(node.source, node.name, column.type, is_time)


def _operand(node: Node) -> Operand | None:
    if node.op == "call" and node.name in _DAY_FUNCTIONS and len(node.args) == 1:
        inner = _operand(node.args[0])
        return inner._replace(is_shifted=True) if inner and not inner.is_shifted else None
    if node.op == "parameter":
        return Operand(node.name, None)
    return Operand(None, node.value) if node.op == "literal" else None


def _limit(statement: Statement) -> Operand | None:
    """Return the LIMIT of a query that only lists a table, which SQLite reads in the order of its key."""
    query, select = statement.query, statement.query.arms[0]
    if len(query.arms) > 1 or len(statement.row_counts) != 1 or not query.limit or query.ordered:
        return None
    if len(select.sources) != 1 or select.where or select.aggregated or select.distinct:
        return None
    table, read = select.sources[0].table, statement.reads.get(select.sources[0].table_name, set())
    if not (table and table.key) or any(read <= {*index, *table.key} for index in table.indexes):
        return None
    is_plain = all(
        table.columns[each].type in _TYPES[:2] and not table.columns[each].collation for each in table.key
    )
    return _operand(query.limit) if is_plain else None
