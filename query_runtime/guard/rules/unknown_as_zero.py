"""Where NULL means that a value is not known, zero is a claim that the data does not make.

Refused: SELECT avg(coalesce(credit, 0)) FROM customers
Instead: SELECT avg(credit), count(*) FILTER (WHERE credit IS NULL) FROM customers
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from query_runtime.guard.analysis.contributions import contributions
from query_runtime.guard.analysis.lineage import alternatives, branches, passed_on, reach
from query_runtime.guard.analysis.nullability import null_rejected, tested_for_null
from query_runtime.guard.findings import Finding, QueryTest, ValueCheck
from query_runtime.guard.rewrite.probes import Probing
from query_runtime.guard.rewrite.row_ids import counted_rows
from query_runtime.guard.tree import Node, Statement, conjuncts
from query_runtime.guard.vocabulary import ARITHMETIC, SUMS
from query_runtime.results import Value

_FILLERS = ("coalesce", "ifnull")
_CONVERSION = re.compile("%[-+ 0#,!.0-9l]*(.)")


def unknown_as_zero(statement: Statement) -> Iterator[Finding]:
    for node in statement.nodes:
        for tested, fallback in _fallbacks(statement, node):
            zeros = [each for each in alternatives(statement, fallback) if _may_be_zero(each)]
            if zeros:
                yield from _findings(statement, node, tested, zeros)
        if printed := _printed_as_numbers(statement, node):
            yield from _findings(statement, node, printed, [node])
        if node.aggregation and node.name == "total":
            for origin in _unknowns(statement, node):
                yield (
                    f"{statement.excerpt(node)} gives 0.0 where every value is unknown. {_meaning(origin)} "
                    "Use sum(), which stays NULL."
                )
        for origin, build in _counted_as_zero(statement, node):
            yield QueryTest(
                build,
                f"{statement.excerpt(node)} treats an unknown value as zero. {_meaning(origin)} "
                f"To leave such rows out, add `WHERE {statement.written(origin)} IS NOT NULL`.",
            )


def _fail_on_unknown(total: Node, origin: Node, probing: Probing, *, only_if_all: bool) -> None:
    """Test whether a sum meets unknown values, as opposed to no rows."""
    assert total.aggregation
    parts = [each for each in contributions(probing.statement, total) if each.node is origin]
    if total.aggregation.partition is not None or not parts:
        probing.fail_at(origin, f"{probing.text_of(origin)} IS NULL")
        return
    row = counted_rows(probing, total, parts[0], with_nulls=True).sql
    unknown = f"count(CASE WHEN {probing.text_of(total.args[0])} IS NULL THEN {row} END) > 0"
    probing.fail_at(total, f"{unknown} AND {probing.text_of(total)} IS NULL" if only_if_all else unknown)


def _fail_on_null(node: Node, value: Node, probing: Probing) -> None:
    probing.fail_at(node, f"{probing.text_of(value)} IS NULL")


def _meaning(origin: Node) -> str:
    assert origin.column
    return f"NULL in {origin.label} means: {str(origin.column.null_means).rstrip('.')}."


def _is_unknown(node: Node) -> bool:
    return node.column is not None and node.column.null_is_unknown


def _unknowns(statement: Statement, aggregate: Node) -> list[Node]:
    """List the columns whose unknown values can reach an aggregate."""
    assert aggregate.aggregation
    origins = list(reach(statement, aggregate.args, _null_sources_through_sums))
    conditions = [aggregate.aggregation.filter] if aggregate.aggregation.filter else []
    for select in {aggregate.aggregation.select, *(each.source.select for each in origins if each.source)}:
        conditions += select.where
    tested = [node for condition in conjuncts(conditions) for node in null_rejected(condition)]
    known = {(each.source, each.name) for each in reach(statement, tested, lambda each: each.feeds)}
    return [each for each in origins if _is_unknown(each) and (each.source, each.name) not in known]


def _counted_as_zero(statement: Statement, node: Node) -> list[tuple[Node, Callable[[Probing], None]]]:
    """List the unknown columns in `sum(x) / count(*)` and in `CASE WHEN x > 0 THEN x ELSE 0 END`."""
    if node.op == "/" and node.args[1].name == "count" and not node.args[1].args:
        sums = filter(_is_sum, reach(statement, node.args[:1], _null_sources))
        return [
            (origin, partial(_fail_on_unknown, each, origin, only_if_all=False))
            for each in sums
            for origin in _unknowns(statement, each)
        ]
    if len(pairs := branches(node)) == 2 and (test := pairs[0][0]) and _is_zero(pairs[1][1].value):
        result = pairs[0][1]
        if test.op != "is not" and any(each.label == result.label for each in null_rejected(test)):
            origins = filter(_is_unknown, alternatives(statement, result))
            return [(origin, partial(_fail_on_null, node, result)) for origin in origins]
    return []


def _printed_as_numbers(statement: Statement, node: Node) -> list[Node]:
    """List the arguments for whose NULL printf writes 0, unless the SQL deals with that NULL elsewhere."""
    if node.op != "call" or node.name not in ("printf", "format") or not node.args:
        return []
    letters = [each for each in _CONVERSION.findall(str(node.args[0].value)) if each != "%"]
    numbers = [value for letter, value in zip(letters, node.args[1:], strict=False) if letter in "diufeEgG"]
    statement.budget.spend(len(statement.nodes))
    tested = [
        column
        for each in statement.nodes
        for column in (*null_rejected(each), tested_for_null(each, "is"))
        if column
    ]
    handled = {each.label for each in reach(statement, tested, _null_sources_through_sums) if each.column}
    return [
        value
        for value in numbers
        if any(
            _is_unknown(each) and each.label not in handled
            for each in reach(statement, [value], _null_sources_through_sums)
        )
    ]


def _findings(
    statement: Statement, node: Node, tested: Sequence[Node], zeros: list[Node]
) -> Iterator[Finding]:
    direct = set(reach(statement, tested, _null_sources))
    for origin in reach(statement, tested, _null_sources_through_sums):
        if not _is_unknown(origin):
            continue
        meaning = _meaning(origin)
        if origin not in direct:
            # Zero is the right total of no rows, so only the data tells.
            for total in sorted(filter(_is_sum, direct), key=lambda each: each.first):
                if origin in _unknowns(statement, total):
                    yield QueryTest(
                        partial(_fail_on_unknown, total, origin, only_if_all=True),
                        f"{statement.excerpt(node)} gives zero where every value of {statement.excerpt(origin)} is "
                        f"unknown. {meaning} Write `{statement.written(total)}`, which stays NULL.",
                    )
            continue
        message = (
            f"{statement.excerpt(node)} turns an unknown value into zero. {meaning} Leave it NULL, "
            f"or count such rows apart: count(*) FILTER (WHERE {origin.name} IS NULL)."
        )
        for zero in zeros:
            yield message if zero.op != "parameter" else ValueCheck(zero.name, _is_zero, message)


def _fallbacks(statement: Statement, node: Node) -> Iterator[tuple[Sequence[Node], Node]]:
    """Yield values, and what stands in for them where they are NULL."""
    if node.op == "call" and node.name in _FILLERS and len(node.args) > 1:
        yield node.args[:-1], node.args[-1]
    elif len(pairs := branches(node)) == 2 and (test := pairs[0][0]) and test.op in ("is", "is not"):
        if_null, otherwise = (pairs[0][1], pairs[1][1]) if test.op == "is" else (pairs[1][1], pairs[0][1])
        # A CASE that merely flags NULL does not return the column.
        labels = {each.label for each in reach(statement, [otherwise], _null_sources)}
        if test.args[1].facts.type == "null" and test.args[0].label in labels - {""}:
            yield test.args[:1], if_null


def _null_sources(node: Node) -> Sequence[Node]:
    """List the inputs whose NULL makes this NULL."""
    if node.op == "call" and node.name in _FILLERS:
        return node.args if node.args and node.args[-1].op != "literal" else ()
    if node.aggregation and node.name not in ("min", "max"):
        return passed_on(node)
    is_strict = (
        node.op in ARITHMETIC or node.op == "cast" or (node.op == "call" and node.name in ("abs", "round"))
    )
    return node.args if is_strict else passed_on(node)


def _null_sources_through_sums(node: Node) -> Sequence[Node]:
    return node.args if _is_sum(node) else _null_sources(node)


def _is_sum(node: Node) -> bool:
    return node.aggregation is not None and node.name in SUMS


def _may_be_zero(node: Node) -> bool:
    return node.op == "parameter" or (node.op == "literal" and _is_zero(node.value))


def _is_zero(value: Value) -> bool:
    return value in (0, "0", "0.0", "0.00")
