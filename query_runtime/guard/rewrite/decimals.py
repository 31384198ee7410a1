"""Make arithmetic on decimals exact.

Between operations a decimal is its nearest double, which SQLite compares, groups and sorts exactly. Within
arithmetic it is an integer: its units, 999 for 9.99. So `sum(price * qty)` runs as
`sum(CAST(round(price * 1e2) AS INTEGER) * qty) / 1e2`. Where the bounds do not prove a step exact, one of
sandbox/decimal_functions.py takes it, and raises if it is not.
"""

from typing import NamedTuple

from query_runtime.guard.analysis.affinity import cast_affinity
from query_runtime.guard.analysis.decimal_types import (
    DOUBLE_LIMIT,
    UNBOUNDED,
    common_scale,
    is_exact,
    rounding_places,
    size_of,
)
from query_runtime.guard.parse.keywords import words
from query_runtime.guard.rewrite.edits import Edits, Span
from query_runtime.guard.tree import Node
from query_runtime.guard.vocabulary import ARITHMETIC
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.model import INT64_MAX

_TAKE_TEXT = words(
    "|| concat concat_ws group_concat string_agg instr length replace substr substring trim ltrim rtrim"
)
_MAKE_JSON = words("json_array json_object json_group_array json_group_object")


class _Wanted(NamedTuple):
    """What an expression's consumer needs of it."""

    # Its units at this scale, or None for its value.
    scale: int | None = None
    # Whether an overflow must raise here. Otherwise it shows later, as a real, or the consumer is approximate.
    checked: bool = True


def make_decimals_exact(edits: Edits) -> frozenset[int]:
    """Edit the statement, and return the positions of the result columns that come as units."""
    statement = edits.statement
    _refuse_ranges(edits)
    # These are spared the double, and so may have 18 digits.
    aliased = {node.feeds[0] for node in statement.nodes if node.op == "alias"}
    outputs = [] if statement.query.operators else [each.node for each in statement.query.arms[0].outputs]
    in_units = {at: node for at, node in enumerate(outputs) if _is_computed(node) and node not in aliased}
    rewriter = _Rewriter(edits, {node: _Wanted(node.facts.scale) for node in in_units.values()})
    for node in reversed(statement.nodes):
        rewriter.rewrite(node)
    _spell_as_text(edits)
    return frozenset(in_units)


def _spell_as_text(edits: Edits) -> None:
    for node in edits.statement.nodes:
        name = node.name if node.op == "call" else node.op
        if name in _TAKE_TEXT or (name == "cast" and cast_affinity(node.name) == "text"):
            before, after = "", ""
        elif name in _MAKE_JSON:
            before, after = "json(", ")"
        else:
            continue
        is_named = name in ("json_object", "json_group_object")
        for each in node.args[:1] if name in ("substr", "substring") else node.args[is_named :: 1 + is_named]:
            if each.facts.scale is not None:
                edits.wrap(each, f"{before}decimal_text(", f", {each.facts.scale}){after}")


def _is_computed(node: Node) -> bool:
    """Whether it is a decimal that is worked out from its operands' units."""
    return node.facts.scale is not None and (
        node.op in ARITHMETIC
        or node.op in ("%", "cast")
        or (node.op == "call" and node.name in ("sum", "total", "abs", "round", "mod"))
    )


class _Rewriter:
    def __init__(self, edits: Edits, wanted: dict[Node, _Wanted]) -> None:
        self._edits, self._statement, self._wanted = edits, edits.statement, wanted
        self._done: dict[Span, list[tuple[str, str]]] = {}

    def rewrite(self, node: Node) -> None:
        """Edit a node for its consumer, which has been met before, and note what it needs of its operands."""
        wanted = self._wanted.get(node, _Wanted())
        # Innermost first.
        wraps = self._computed(node) if _is_computed(node) else self._approximate(node)
        own, size = node.facts.scale, size_of(node.facts)
        if own is not None and not _is_computed(node):
            if node.digits is not None:
                # SQLite does not promise to read a literal as the nearest double.
                self._edits.replace(self._statement.name_token(node), str(size))
            elif wanted.scale is None:
                return
            elif size < DOUBLE_LIMIT:
                wraps.append(("CAST(round((", f") * 1e{own}) AS INTEGER)"))
            else:
                wraps.append(("decimal_units(", f", {own})"))
        if wanted.scale is not None:
            if places := wanted.scale - (own or 0):
                wraps.append(("((", f") * {10**places})"))
            # Enough overflows reach infinity, and infinity times zero is NULL, which would hide them.
            if size_of(node.facts, wanted.scale) > (INT64_MAX if wanted.checked else UNBOUNDED - 1):
                wraps.append(("decimal_checked(", ")"))
        elif own is not None:
            is_safe = size < DOUBLE_LIMIT or not wanted.checked
            wraps.append(("((", f") / 1e{own})") if is_safe else ("decimal_value(", f", {own})"))
        self._apply(node, wraps)

    def _apply(self, node: Node, wraps: list[tuple[str, str]]) -> None:
        if not wraps:
            return
        if self._done.setdefault((node.first, node.last), wraps) != wraps:
            raise Invalid(
                "decimal_overflow",
                f"{self._statement.excerpt(node)} has other types in each use of its CTE. Write a CTE for each.",
            )
        self._edits.wrap(
            node, " ".join(before for before, _ in wraps[::-1]), " ".join(after for _, after in wraps)
        )

    def _computed(self, node: Node) -> list[tuple[str, str]]:
        name = node.name if node.op == "call" else node.op
        if name in ("round", "cast"):
            return self._rounded(node)
        for each in node.args:
            scale = each.facts.scale or 0 if name == "*" else node.facts.scale
            # % would turn an overflow into the largest integer.
            self._wanted[each] = _Wanted(scale, checked=name in ("%", "mod"))
        if name == "mod":
            self._edits.replace(self._statement.name_token(node), "(")
            self._edits.replace(node.args[0].last + 1, ") % (")
            return [("", ")")]
        if name == "total":
            self._edits.replace(self._statement.name_token(node), "sum")
            return [("coalesce(", ", 0)")]
        return []

    def _rounded(self, node: Node) -> list[tuple[str, str]]:
        operand, places = node.args[0], rounding_places(self._statement, node)
        if not is_exact(operand.facts):
            return [("decimal_units(", f", {places})")]
        if node.op == "call":
            self._edits.replace(self._statement.name_token(node), "")
            if len(node.args) > 1:
                self._edits.replace((operand.last + 1, node.args[1].last), "")
        scale = max(places, operand.facts.scale or 0)
        self._wanted[operand] = _Wanted(scale, checked=False)
        if not (dropped := scale - places):
            return []
        is_small = size_of(operand.facts) < DOUBLE_LIMIT and dropped <= 18
        wraps = [
            ("CAST(round(", f"/ 1e{dropped}) AS INTEGER)")
            if is_small
            else ("decimal_round(", f", {dropped})")
        ]
        return wraps if places >= 0 else [*wraps, ("(", f"* {10**-places})")]

    def _approximate(self, node: Node) -> list[tuple[str, str]]:
        """Edit what makes a real of decimals, so that it is rounded only once."""
        scale = common_scale([each.facts for each in node.args]) if node.facts.type == "real" else None
        if scale is not None and (node.op == "/" or (node.op, node.name) == ("call", "avg")):
            self._wanted |= dict.fromkeys(node.args, _Wanted(scale, checked=False))
            if node.op == "call":
                return [("(", f"/ 1e{scale})")]
            self._edits.replace(node.args[0].last + 1, "* 1.0 /")
        elif node.op in ARITHMETIC or (node.op == "cast" and cast_affinity(node.name) == "real"):
            self._wanted |= dict.fromkeys(node.args, _Wanted(checked=False))
        return []


def _refuse_ranges(edits: Edits) -> None:
    statement = edits.statement
    for node in statement.nodes:
        for term in node.aggregation.order if node.aggregation else ():
            if term.facts.scale and statement.text.opener[term.first] in statement.text.ranges_by_distance:
                raise Invalid(
                    "decimal_range",
                    f"RANGE cannot measure an exact distance over the decimal {statement.excerpt(term)}. Order the "
                    f"window by CAST((...) * {10**term.facts.scale} AS INTEGER), and scale the distance alike.",
                )
