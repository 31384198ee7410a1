"""Which side of what each parameter limits, which its name can only suggest."""

from collections.abc import Iterator

from query_runtime.guard.analysis import time_forms
from query_runtime.guard.analysis.lineage import compared_pairs, everything_in, ordering, reach
from query_runtime.guard.checked import Bound
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import DATE_FUNCTIONS

_GRAINS = {
    "local_week": "week",
    "local_month": "month",
    "local_year": "year",
    "start of month": "month",
    "start of year": "year",
}
_GRAINS_OF_FORMS = {time_forms.MONTH_FORM: "month", "0000": "year"}


def parameter_bounds(statement: Statement, names: list[str]) -> dict[str, set[Bound]]:
    servers = (*time_forms.SERVER_TIMESTAMPS, *statement.catalog.contract.scope)
    bounds: dict[str, set[Bound]] = {name: set() for name in names if name not in servers}
    for comparison, left, right in compared_pairs(statement) if bounds else ():
        for subject, limit in ((left, right), (right, left)):
            order = "=" if comparison.op == "=" else ordering(comparison, subject, limit)
            inputs = everything_in(statement, [limit]) if order else ()
            if not (used := {each.name for each in inputs if each.op == "parameter" and each.name in bounds}):
                continue
            parts = list(everything_in(statement, [subject]))
            if columns := frozenset(each.label for each in parts if each.column):
                moved = dict(_moved_parameters(statement, limit))
                for name in used:
                    bounds[name].add(Bound(order, columns, moved.get(name), _grain(subject, limit, parts)))
    return bounds


def _moved_parameters(statement: Statement, limit: Node) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the parameters that give a value its time, each with the modifiers that are applied to it."""
    pending: list[tuple[Node, tuple[str, ...]]] = [(limit, ())]
    while pending:
        start, modifiers = pending.pop()
        for node in reach(statement, [start], time_forms.same_moment):
            if node.op == "parameter":
                yield node.name, modifiers
            elif node.op == "call" and node.name in DATE_FUNCTIONS and not time_forms.same_moment(node):
                times = time_forms.time_arguments(node)
                if times and all(isinstance(each.value, str) for each in times[1:]):
                    pending.append((times[0], (*(str(each.value) for each in times[1:]), *modifiers)))


def _grain(subject: Node, limit: Node, parts: list[Node]) -> str:
    form = subject.facts.form or ""
    if grain := _GRAINS_OF_FORMS.get(form):
        return grain
    cuts = (_GRAINS.get(each.name if each.op == "call" else str(each.value).lower()) for each in parts)
    if grain := next(filter(None, cuts), None):
        return grain
    if subject.facts.type == "integer":
        return "year"
    is_against_a_day = limit.facts.form in (None, time_forms.DATE_FORM)
    return "time" if is_against_a_day and len(form) > len(time_forms.DATE_FORM) else "day"
