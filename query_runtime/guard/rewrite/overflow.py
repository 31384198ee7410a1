"""Choose where to test for integer overflow, after which SQLite would go on in floating point.

abs() and sum() raise the error themselves.
"""

from query_runtime.guard.analysis.affinity import cast_affinity
from query_runtime.guard.analysis.annotate_types import exact_bounds
from query_runtime.guard.rewrite.edits import Edits, Span
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import ARITHMETIC, COMPARING, INTEGERS
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import INT64_MAX, INT64_MIN

# Enough products of 64-bit numbers reach infinity, and infinity times zero is NULL, which hides the overflow.
_MOST_UNTESTED_STEPS = 12


# abs() is the one scalar function that raises SQLite's "integer overflow". It runs only if its branch does.
_RAISE_OVERFLOW = "abs(-9223372036854775807 - 1)"


def check_arithmetic(edits: Edits) -> None:
    """A span overflowed if it is real although its listed operands are integers.

    The test repeats the span without the tests inside it, so the text grows with the square of the nesting, at worst.
    """
    unchecked = edits.copy()
    for span, operands in _spans_to_check(edits.statement).items():
        tests = [f"typeof({unchecked.text_of(span)}) = 'real'"]
        # Adding zero converts text as the operator itself does.
        tests += [f"typeof(({unchecked.text_of(each)}) + 0) = 'integer'" for each in operands]
        edits.wrap(span, f"CASE WHEN {' AND '.join(tests)} THEN {_RAISE_OVERFLOW} ELSE", "END")


def check_casts(edits: Edits) -> None:
    """SQLite casts what does not fit to the largest or least integer."""
    unchecked = edits.copy()
    for node in edits.statement.nodes:
        if node.op == "cast" and cast_affinity(node.name) == "integer" and not _surely_fits(node.args[0]):
            value = f"({unchecked.text_of(node.args[0])})"
            test = f"CAST({value} AS INTEGER) IN ({INT64_MAX}, {INT64_MIN + 1} - 1) AND typeof({value} + 0) = 'real'"
            # Within the CAST, so that it keeps its affinity.
            edits.wrap(node.args[0], f"CASE WHEN {test} THEN {_RAISE_OVERFLOW} ELSE", "END")


def _surely_fits(node: Node) -> bool:
    facts = node.facts
    if facts.type == "decimal":
        return facts.high <= INT64_MAX
    if node.op == "-":
        return all((each.op, each.name) == ("call", "julianday") for each in node.args)
    return facts.type in ("null", *INTEGERS) or (facts.form is not None and "0" * 19 not in facts.form)


def _spans_to_check(statement: Statement) -> dict[Span, list[Node]]:
    """Map each span to test to those of its operands that may not be integers.

    A real operand makes arithmetic real, so one test covers a whole tree of integer arithmetic.
    """
    _refuse_oversized_literals(statement)
    untested: dict[Node, int] = {}
    for node in statement.nodes:
        if node.op not in ARITHMETIC or node.facts.type in ("real", "decimal"):
            continue
        steps = 0
        if node.facts.type == "integer":
            # The operands of a division are tested alone, since its NULL for a zero divisor would hide them.
            for operand in () if node.op == "/" else node.args:
                if untested.get(operand, _MOST_UNTESTED_STEPS) + steps < _MOST_UNTESTED_STEPS:
                    steps += untested.pop(operand)
        if steps or _may_overflow(node):
            untested[node] = steps + 1
    checks: dict[Span, list[Node]] = {}
    for node in untested:
        # A CTE's text is met once for each use, perhaps with other types.
        doubtful = [operand for operand in node.args if operand.facts.type not in INTEGERS]
        span = (node.first, node.last)
        checks[span] = list({each.first: each for each in (*checks.get(span, ()), *doubtful)}.values())
    return checks


def _may_overflow(node: Node) -> bool:
    if node.op == "negate" and node.args[0].op == "literal":
        return node.args[0].value == INT64_MIN
    low, high = exact_bounds(node.op, [operand.facts for operand in node.args])
    return low < INT64_MIN or high > INT64_MAX


def _refuse_oversized_literals(statement: Statement) -> None:
    oversized = [node for node in statement.nodes if isinstance(node.value, int) and node.value > INT64_MAX]
    if not oversized:
        return
    harmless: set[Node] = set()
    for node in statement.nodes:
        # Every integer is below such a number, so a comparison with it is still exact.
        if node.op in COMPARING or (node.op == "negate" and node.facts.type == "integer"):
            harmless.update(node.args)
    for node in oversized:
        if node not in harmless:
            raise Invalid(
                "integer_overflow",
                f"{statement.excerpt(node)} does not fit in 64 bits. "
                "If an approximate number will do, write it with a decimal point.",
            )
