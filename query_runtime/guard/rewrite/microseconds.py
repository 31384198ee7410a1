"""Choose the timestamps to give six decimals, so that they compare exactly with those that have them.

As text, 00:00:00Z sorts after 00:00:00.500000Z. What cannot be widened is left to timestamp_format.
"""

from query_runtime.guard.analysis.lineage import alternatives, compared_pairs
from query_runtime.guard.analysis.time_forms import MICROSECOND_FORM, SECOND_FORM, TIMESTAMP_FORMS, form_of
from query_runtime.guard.tree import Node, Statement

# It takes either form, as a parameter may have, and leaves NULL and empty text as they are.
WIDENING = ("ltrim(substr(replace(", ", 'Z', '.000000'), 1, 26) || 'Z', 'Z')")


def widen_timestamps(statement: Statement) -> None:
    if not any(_form(node) == MICROSECOND_FORM for node in statement.nodes):
        return
    groups = [
        (comparison, {side: alternatives(statement, side) for side in sides})
        for comparison, sides in _compared_together(statement)
    ]
    # A parameter that meets microseconds anywhere may have them everywhere.
    precise = {
        value.name
        for _, sides in groups
        if any(_form(value) == MICROSECOND_FORM for values in sides.values() for value in values)
        for values in sides.values()
        for value in values
        if value.op == "parameter" and not value.facts.form
    }
    for comparison, sides in groups:
        values = [value for each in sides.values() for value in each]
        statement.budget.spend(5 * len(values))
        if any(value.facts.form in TIMESTAMP_FORMS for value in values) and any(
            _form(value) == MICROSECOND_FORM or (value.op == "parameter" and value.name in precise)
            for value in values
        ):
            chosen = _to_widen(sides)
            if all(_can_wrap(comparison, side) for side in chosen):
                statement.widened.update(chosen)


def _compared_together(statement: Statement) -> list[tuple[Node, list[Node]]]:
    groups: dict[tuple[Node, Node], list[Node]] = {}
    for comparison, left, right in compared_pairs(statement):
        groups.setdefault((comparison, left), [left]).append(right)
    extremes = [call for call in statement.calls(frozenset({"min", "max"})) if len(call.args) == 1]
    return [(key[0], sides) for key, sides in groups.items()] + [(call, [call.args[0]]) for call in extremes]


def _to_widen(sides: dict[Node, list[Node]]) -> list[Node]:
    chosen = [side for side, values in sides.items() if any(map(_may_be_whole_seconds, values))]
    # Widening also changes a label such as 'none', which must still equal itself on the other side.
    if any(_is_label(value) for side in chosen for value in sides[side]):
        return [side for side, values in sides.items() if side in chosen or any(map(_is_label, values))]
    return chosen


def _form(node: Node) -> str | None:
    return form_of(node.value) if isinstance(node.value, str) else node.facts.form


def _may_be_whole_seconds(node: Node) -> bool:
    return (
        node.op in ("parameter", "||")
        or _form(node) == SECOND_FORM
        or (node.op == "cast" and not _form(node))
    )


def _is_label(node: Node) -> bool:
    return isinstance(node.value, str) and _form(node) not in TIMESTAMP_FORMS


def _can_wrap(comparison: Node, side: Node) -> bool:
    """Whether the side is one value, written within the comparison: not so for USING or `CASE x WHEN`."""
    first, last = comparison.args[0], comparison.args[-1]
    if comparison.first > first.first or (first is not last and first.last >= last.first):
        return False
    if comparison.name == "nullif" and side is first:
        return False
    if comparison.op in ("in", "not in") and side.query and side is not first:
        return False
    return any(side is each or (each.op == "row" and side in each.args) for each in comparison.args)
