"""Which expressions are decimals, with their scales and bounds. The scales are those of PostgreSQL's NUMERIC."""

from collections.abc import Sequence
from decimal import Decimal

from query_runtime.guard.analysis.affinity import cast_affinity
from query_runtime.guard.tree import Facts, Node, Statement
from query_runtime.guard.vocabulary import INTEGERS, MOST_ROWS
from snapshot_builder.spec.decimals import DECIMAL_DIGITS, passes_for_another, scale_of
from snapshot_builder.spec.errors import Invalid

MOST_PLACES = 18
# A double holds the decimals whose units stay below this.
DOUBLE_LIMIT: int = 10**DECIMAL_DIGITS
# Stands for any larger bound. The product of two is still a finite double.
UNBOUNDED = 2**300


def decimal(scale: int, size: int = DOUBLE_LIMIT - 1, unit: str | None = None) -> Facts:
    size = min(size, UNBOUNDED)
    return Facts("decimal", unit, -size, size, scale=scale)


def size_of(facts: Facts, scale: int | None = None) -> int:
    """Bound the magnitude of an exact number, in units of its own last place or of a later one."""
    factor: int = 1 if scale is None else 10 ** (scale - (facts.scale or 0))
    return max(-facts.low, facts.high) * factor


def is_exact(facts: Facts) -> bool:
    return facts.type in ("decimal", "null", *INTEGERS)


def common_scale(operands: Sequence[Facts]) -> int | None:
    """Return the scale that holds them all, if they are exact and one is a decimal."""
    scales = [each.scale for each in operands if each.scale is not None]
    return max(scales) if scales and all(map(is_exact, operands)) else None


def of_literal(statement: Statement, node: Node, digits: Decimal, unit: str | None) -> Facts:
    if (scale := scale_of(digits)) is not None:
        return decimal(scale, int(digits.scaleb(scale)), unit)
    if passes_for_another(digits):
        raise Invalid(
            "decimal_overflow",
            f"{statement.excerpt(node)} has more than {DECIMAL_DIGITS} digits. Write fewer.",
        )
    return Facts("real", unit)


def of_choice(choices: Sequence[Facts], unit: str | None) -> Facts | None:
    if (scale := common_scale(choices)) is None:
        return None
    return decimal(scale, max(size_of(each, scale) for each in choices), unit)


def of_operation(statement: Statement, node: Node, unit: str | None) -> Facts | None:
    """Type arithmetic with a decimal operand."""
    operands = [each.facts for each in node.args]
    if all(each.scale is None for each in operands):
        return None
    if node.op == "/" or (scale := common_scale(operands)) is None:
        return Facts("real", unit)
    if node.op != "*":
        return decimal(scale, sum(size_of(each, scale) for each in operands), unit)
    if (scale := sum(each.scale or 0 for each in operands)) > MOST_PLACES:
        raise Invalid(
            "decimal_overflow",
            f"{statement.excerpt(node)} has {scale} decimal places, and the limit is {MOST_PLACES}. Round a factor, "
            "or CAST one to REAL if an approximate answer will do.",
        )
    return decimal(scale, size_of(operands[0]) * size_of(operands[1]), unit)


def of_call(statement: Statement, node: Node) -> Facts | None:
    first = node.args[0].facts if node.args else Facts()
    if (
        node.name == "mod"
        and len(node.args) == 2
        and common_scale([each.facts for each in node.args]) is not None
    ):
        return of_operation(statement, node, first.unit)
    if first.scale is None or (len(node.args) > 1 and node.name != "round"):
        return None
    if node.name in ("sum", "total", "abs"):
        return decimal(first.scale, size_of(first) * (1 if node.name == "abs" else MOST_ROWS), first.unit)
    if node.name in ("ceil", "ceiling", "floor", "trunc"):
        return _rounded(first, 0)
    return _rounded(first, rounding_places(statement, node)) if node.name == "round" else None


def of_cast(statement: Statement, node: Node) -> Facts | None:
    operand = node.args[0].facts
    if cast_affinity(node.name) != "numeric" or node.name not in ("decimal", "numeric", "dec"):
        return None
    if not statement.text.cast_sizes[statement.name_token(node) + 1]:
        return _rounded(operand, operand.scale or 0) if is_exact(operand) else None
    places = rounding_places(statement, node)
    return _rounded(operand, places) if is_exact(operand) else decimal(places, 2**63 - 1, operand.unit)


def rounding_places(statement: Statement, node: Node) -> int:
    """Return the places that round() or a CAST to DECIMAL keeps. Fewer than none round to tens or more."""
    places: object = 0
    if node.op == "cast":
        sizes = statement.text.cast_sizes[statement.name_token(node) + 1]
        places = [*sizes, 0][1] if sizes else node.args[0].facts.scale or 0
    elif len(node.args) > 1:
        given = node.args[1]
        if given.op == "parameter" and statement.constant_parameters.get(given.name) is False:
            # The SQL is checked again, with the value, before it runs.
            return 0
        written = given.args[0] if given.op == "negate" else given
        places = given.facts.low if type(written.value) is int else None
    if not isinstance(places, int) or abs(places) > MOST_PLACES:
        raise Invalid(
            "decimal_overflow",
            f"{statement.excerpt(node)} must state the places of its result as a number, up to {MOST_PLACES}.",
        )
    return places


def _rounded(operand: Facts, places: int) -> Facts:
    scale = max(places, 0)
    size = size_of(operand) * 10**scale // 10 ** (operand.scale or 0) + 10 ** (scale - places)
    return decimal(scale, size, operand.unit)
