"""What a query takes for granted about single columns, in a form that can be tested on their whole tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from query_runtime.guard.analysis.lineage import compared_pairs, is_in_subquery, ordering
from query_runtime.guard.analysis.listed_values import listed_values
from query_runtime.guard.analysis.related_columns import pairs_across_arms
from query_runtime.guard.analysis.time_forms import time_arguments
from query_runtime.guard.parse.keywords import words
from query_runtime.guard.tree import Node, Source, Statement
from query_runtime.guard.vocabulary import DATE_FUNCTIONS, TIMESTAMPS
from snapshot_builder.spec.model import literal, quote
from snapshot_builder.spec.time import is_date

_EQUAL, _UNEQUAL = ("=", "is", "in"), ("<>", "is not", "not in")
_PATTERNS = ("like", "not like", "glob", "not glob")
_CLEANERS = words("lower upper trim ltrim rtrim substr substring replace")
_UNTESTED_TYPES = ("date", "timestamp", "timestamp_us", "boolean", "blob")


class Side(NamedTuple):
    """One column of one reading of a table, perhaps cleaned."""

    source: Source
    column: str
    # The expression, with {} for the column.
    form: str = "{}"
    # Whether a subquery has made its values distinct.
    is_grouped: bool = False

    @property
    def table(self) -> str:
        return self.source.table_name

    @property
    def type(self) -> str | None:
        return self.source.table.columns[self.column].type if self.source.table else None

    @property
    def sql(self) -> str:
        return self.form.format(quote(self.column))

    @property
    def label(self) -> str:
        return self.form.format(f"{self.table}.{self.column}")


class Equijoin(NamedTuple):
    left: Sequence[Side]
    right: Sequence[Side]
    # Whether a row comes back once for each row that it matches, as it does not from IN or EXISTS.
    may_repeat: bool


class Filter(NamedTuple):
    side: Side
    # The test that is made or negated, such as "LIKE {}" or "= lower({})", with {} for the value.
    test: str
    # A literal or a parameter.
    value: Node
    is_negated: bool


def equijoins(statement: Statement) -> list[Equijoin]:
    found: dict[tuple[Source, Source], list[tuple[Side, Side, bool]]] = {}
    for test, *nodes in compared_pairs(statement):
        left, right = map(_side, nodes) if test.op in _EQUAL or is_in_subquery(test) else (None, None)
        if left and right and left.source is not right.source:
            if (right.source, left.source) in found:
                left, right = right, left
            selects = {_select_of(each) for each in nodes}
            may_repeat = len(selects) == 1 and not (
                is_in_subquery(test) or left.is_grouped or right.is_grouped
            )
            found.setdefault((left.source, right.source), []).append((left, right, may_repeat))
    for query, _, *nodes in pairs_across_arms(statement):
        left, right = map(_side, nodes)
        if left and right and not any("union" in each for each in query.operators):
            found.setdefault((left.source, right.source), []).append((left, right, False))
    return [join for pairs in found.values() for join in _as_joins(list(dict.fromkeys(pairs)))]


def _as_joins(pairs: Sequence[tuple[Side, Side, bool]]) -> Iterator[Equijoin]:
    lefts, rights, repeats = zip(*pairs, strict=True)
    # One column against two, as in `id = origin OR id = destination`, is two joins and no key of two parts.
    if all(len({each.column for each in sides}) == len(pairs) for sides in (lefts, rights)):
        yield Equijoin(lefts, rights, all(repeats))
    else:
        yield from (Equijoin([left], [right], may_repeat) for left, right, may_repeat in pairs)


def filters(statement: Statement) -> Iterator[Filter]:
    """Leave out the columns whose values the contract or the grant lists, which a rule has judged."""
    escaped = {node.args[0] for node in statement.nodes if node.op == "escape"}
    tests = [(node, *node.args) for node in statement.nodes if node.op in _PATTERNS and node not in escaped]
    for test, left, right in compared_pairs(statement):
        tests += [(test, left, right), (test, right, left)] if test.op in (*_EQUAL, *_UNEQUAL) else []
    for test, subject, value in tests:
        collation = f" COLLATE {value.name}" if value.op == "collate" and value.name.isalpha() else ""
        form, value = "{}", value.args[0] if collation else value
        if value.op == "call" and value.name in ("lower", "upper") and len(value.args) == 1:
            form, value = f"{value.name}({{}})", value.args[0]
        side = _side(subject)
        if side and (value.op == "parameter" or _literal(value)) and not listed_values(statement, subject):
            operator = test.op.split()[-1].upper() if test.op in _PATTERNS else "="
            side = side._replace(form=side.form + collation)
            yield Filter(side, f"{operator} {form}", value, test.op in _UNEQUAL or test.op.startswith("not"))


def grouped_texts(statement: Statement) -> list[Side]:
    nodes = [each for select in statement.selects for each in select.group]
    nodes += [
        each
        for node in statement.nodes
        if node.aggregation and node.aggregation.distinct
        for each in node.args
    ]
    return _texts(nodes)


def texts_read_as_dates(statement: Statement, params: Mapping[str, Any]) -> list[Side]:
    nodes = [
        times[0]
        for call in statement.calls(DATE_FUNCTIONS)
        if (times := time_arguments(call))
        and not any(each.value in ("unixepoch", "auto") for each in times[1:])
    ]
    for test, left, right in compared_pairs(statement):
        for subject, other in ((left, right), (right, left)) if ordering(test, left, right) else ():
            value = params.get(other.name) if other.op == "parameter" else other.value
            if other.facts.type in ("date", *TIMESTAMPS) or is_date(str(value)[:10]):
                nodes.append(subject)
    return _texts(nodes)


def _texts(nodes: Sequence[Node]) -> list[Side]:
    sides = (each for each in map(_side, nodes) if each)
    return list({each.label: each for each in sides if each.type in ("text", "any")}.values())


def _select_of(node: Node) -> object:
    while not node.source and (node.feeds or node.args) and not node.query:
        node = (node.feeds or node.args)[0]
    return node.source.select if node.source else node


def _side(node: Node) -> Side | None:
    if node.source and (column := node.column):
        return None if column.type in _UNTESTED_TYPES or column.form else Side(node.source, node.name)
    if len(node.feeds) == 1:
        query = node.query or (node.source and node.source.query)
        is_grouped = bool(query and (query.arms[0].aggregated or query.arms[0].distinct))
        return (side := _side(node.feeds[0])) and side._replace(is_grouped=side.is_grouped or is_grouped)
    others = list(map(_literal, node.args[1:]))
    if node.op == "call" and node.name in _CLEANERS and node.args and all(others):
        rest = "".join(f", {each}" for each in others).replace("{", "{{").replace("}", "}}")
        before, after = f"{node.name}(", f"{rest})"
    elif node.op in ("cast", "collate") and node.name.isalpha():
        before, after = ("CAST(", f" AS {node.name})") if node.op == "cast" else ("", f" COLLATE {node.name}")
    else:
        return None
    return (side := _side(node.args[0])) and side._replace(form=before + side.form + after)


def _literal(node: Node) -> str | None:
    is_plain = node.op == "literal" and type(node.value) in (str, int)
    return as_literal(node.value) if is_plain else None


def as_literal(value: object) -> str:
    return literal(value) if isinstance(value, str) else str(value)
