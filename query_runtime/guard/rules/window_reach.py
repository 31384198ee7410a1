"""The part of window_unused about logic and joins: the SQL tests the window, and other rows count all the same."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from query_runtime.guard.analysis.grains import source_name
from query_runtime.guard.analysis.lineage import everything_in
from query_runtime.guard.analysis.nullability import filters_of, tested_for_null
from query_runtime.guard.tree import Aggregation, Node, Select, Source, Statement, conjuncts, sources_of
from query_runtime.guard.vocabulary import SUMS, TIMESTAMPS
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.tables import Table

EDGES = frozenset({"start_utc", "end_utc"})
_CONNECTIVES = ("and", "or", "not")


def widened_by_or(statement: Statement) -> Iterator[str]:
    widenings = list(_widenings(statement))
    if not widenings:
        return
    loose = {part for each in widenings for part in conjuncts([each.condition])}
    filters = [
        each
        for select in statement.selects
        for _, conditions in filters_of(select)
        for each in conjuncts(conditions)
    ]
    # Beside a true filter, another test of the window may well tell new rows from old.
    is_filtered = {
        edge for each in filters if each not in loose for edge in _edges_in(statement, each)
    } >= EDGES
    for condition, skipped, lacks_brackets in widenings:
        if lacks_brackets:
            yield (
                f"AND binds tighter than OR, so {statement.excerpt(condition)} takes in rows outside "
                "the window. Write `window filter AND (a OR b)`."
            )
        elif not is_filtered:
            names = " and ".join(f":{edge}" for edge in sorted(skipped, reverse=True))
            yield (
                f"{statement.excerpt(condition)} can hold whatever {names} may be, so rows outside the window "
                "count. Write `timestamp >= :start_utc AND timestamp < :end_utc AND (a OR b)`."
            )


def kept_by_outer_join(statement: Statement) -> Iterator[str]:
    """An outer join keeps the rows of one side whatever its ON says."""
    for select in statement.selects:
        for join in (each for each in select.joins if each.kind in ("left", "right")):
            kept, optional = (
                sources_of(side) for side in (join.left, join.right)[:: 1 if join.kind == "left" else -1]
            )
            tests = [each for each in conjuncts(join.conditions) if _edges_in(statement, each)]
            if not (tests or _is_windowed(statement, optional)) or _is_windowed(statement, kept):
                continue
            earlier = select.joins[: select.joins.index(join)]
            conditions = [
                *select.where,
                *(c for each in select.joins if each.kind == "inner" for c in each.conditions),
            ]
            later = [each for each in conditions if not any(each in join.conditions for join in earlier)]
            if any(_edges_in(statement, each) for each in conditions) or _reads(statement, later, optional):
                continue
            yield from _unlimited_totals(
                statement,
                select,
                kept,
                optional,
                is_on_kept=_reads(statement, tests, kept) and not _reads(statement, tests, optional),
            )


def left_out_of_an_arm(statement: Statement) -> Iterator[str]:
    """A total over a UNION takes in all rows of a part that lacks the filter of the others."""
    for select in statement.selects:
        for source in select.sources:
            query = source.query
            if not (query and query.operators) or query.recursive:
                continue
            arms = [arm for _, arm in query.contributing_arms()]
            open_arms = [arm for arm in arms if not _tests_window(statement, arm)]
            timed = [
                each for arm in open_arms for each in arm.sources if each.table and _has_times(each.table)
            ]
            if not timed or len(open_arms) == len(arms):
                continue
            for node in statement.calls(SUMS | {"count"}):
                if node.aggregation and _mixes_arms(statement, node, node.aggregation, source, timed):
                    yield (
                        f"{statement.excerpt(node)} takes in rows of any time: the part of the UNION that reads "
                        f"{statement.text.excerpt(timed[0].first, timed[0].first)} does not test the window. "
                        "Add `timestamp >= :start_utc AND timestamp < :end_utc` there too."
                    )


def _has_times(table: Table) -> bool:
    return any(each.form or each.type in (*TIMESTAMPS, "date") for each in table.columns.values())


def _mixes_arms(
    statement: Statement, node: Node, over: Aggregation, union: Source, timed: Sequence[Source]
) -> bool:
    if not (_reads(statement, node.args, timed) if node.args else over.select is union.select):
        return False
    if node.args and not _reads(statement, node.args, [union]):
        return False
    conditions = [
        each for select in {over.select, union.select} for _, found in filters_of(select) for each in found
    ]
    deciding = [*node.args, *filter(None, [over.filter]), *over.select.group, *conditions]
    # A label of each part, such as 'all time', keeps them apart.
    labels = (each for each in everything_in(statement, deciding) if each.source is union)
    return not any(_edges_in(statement, each) for each in deciding) and not any(
        all(feed.op == "literal" for feed in each.feeds) for each in labels
    )


def _unlimited_totals(
    statement: Statement,
    select: Select,
    kept: Sequence[Source],
    optional: Sequence[Source],
    *,
    is_on_kept: bool,
) -> Iterator[str]:
    aggregates = [
        (node, [*node.args, *filter(None, [node.aggregation.filter])])
        for node in statement.calls(SUMS | {"count"})
        if node.aggregation and (node.aggregation.select is select or _reads(statement, node.args, kept))
    ]
    filters = [condition for each in statement.selects for condition in each.where]
    is_shown = _reads(
        statement, [*(each.node for each in select.outputs), *select.having, *filters], optional
    )
    parents = {each.table_name for source in optional for each in source.with_those_within()}
    children = [
        each
        for source in kept
        for each in source.with_those_within()
        if each.table and any(r.table in parents for r in each.table.references.values())
    ]
    for node, inputs in aggregates:
        if _reads(statement, [*inputs, *filters], optional) or any(
            _edges_in(statement, each) for each in inputs
        ):
            continue
        # Beside the window's orders of each customer, a count of all customers is meant. A sum of all lines is not.
        if is_on_kept or not is_shown or _reads(statement, inputs, children):
            yield (
                f"{statement.excerpt(node)} takes in rows of any time: an outer join keeps the rows of "
                f"{listing(map(source_name, kept))} whatever its ON says. Write JOIN, or put "
                "`timestamp >= :start_utc AND timestamp < :end_utc` in WHERE."
            )


def _is_windowed(statement: Statement, sources: Sequence[Source]) -> bool:
    arms = (arm for each in sources if each.query and not each.recursive for arm in each.query.arms)
    return any(_tests_window(statement, arm) for arm in arms)


def _tests_window(statement: Statement, select: Select) -> bool:
    conditions = (each for _, found in filters_of(select) for each in found)
    return any(
        _edges_in(statement, each) for each in (*(output.node for output in select.outputs), *conditions)
    ) or _is_windowed(statement, select.sources)


def _reads(statement: Statement, nodes: Sequence[Node], sources: Sequence[Source]) -> bool:
    return any(node.source in sources for node in everything_in(statement, nodes))


class _Widening(NamedTuple):
    condition: Node
    skipped: frozenset[str]
    lacks_brackets: bool


def _widenings(statement: Statement) -> Iterator[_Widening]:
    connectives = [node for node in statement.nodes if node.op in _CONNECTIVES]
    if not statement.has_window or all(node.op == "and" for node in connectives):
        return
    tests: dict[Node, _Tested] = {}
    # For each condition, the ends that an AND tests directly under an OR, with no brackets around it.
    bare: dict[Node, frozenset[str]] = {}
    for node in connectives:
        bare[node] = frozenset()
        for part in node.args:
            if part not in tests:
                edges = _edges_in(statement, part)
                tests[part] = tests.get(part.unaliased(), _Tested(edges, edges, edges))
            is_bare = (node.op, part.op) == ("or", "and") and statement.text.closer.get(
                part.first
            ) != part.last
            bare[node] |= tests[part].if_true if is_bare else bare.get(part.unaliased(), frozenset())
        tests[node] = _combined(statement, node, [tests[part] for part in node.args])
    inner = {part.unaliased() for node in connectives for part in node.args}
    for node in connectives:
        if node not in inner and (skipped := tests[node].anywhere - tests[node].if_true):
            yield _Widening(node, skipped, not skipped.isdisjoint(bare[node]))


class _Tested(NamedTuple):
    """The window's ends that a condition tests: at all, whenever it is true, and whenever it is false."""

    anywhere: frozenset[str]
    if_true: frozenset[str]
    if_false: frozenset[str]


def _combined(statement: Statement, node: Node, parts: Sequence[_Tested]) -> _Tested:
    left, right = parts[0], parts[-1]
    anywhere = left.anywhere | right.anywhere
    if node.op == "not":
        return _Tested(anywhere, left.if_false, left.if_true)
    if node.op == "and":
        return _Tested(anywhere, left.if_true | right.if_true, left.if_false & right.if_false)
    is_open_ended = len(anywhere) == 1 and _is_open_ended(statement, node)
    if_true = left.if_true | right.if_true if is_open_ended else left.if_true & right.if_true
    return _Tested(anywhere, if_true, left.if_false | right.if_false)


def _is_open_ended(statement: Statement, either: Node) -> bool:
    """Recognise `closed IS NULL OR closed >= :start_utc`, the test of a period that may have no end."""
    return any(
        (absent := tested_for_null(one, "is"))
        and absent.source
        and any(each.label == absent.label for each in everything_in(statement, [other]))
        for one, other in (either.args, either.args[::-1])
    )


def _edges_in(statement: Statement, node: Node) -> frozenset[str]:
    return EDGES.intersection(
        each.name for each in everything_in(statement, [node]) if each.op == "parameter"
    )
