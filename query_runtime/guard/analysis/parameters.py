"""What the SQL says about its parameters and filters: the type that each should have, and listed values."""

from collections.abc import Iterator

from query_runtime.guard.analysis.affinity import cast_affinity
from query_runtime.guard.analysis.lineage import compared_pairs, passed_on, reach
from query_runtime.guard.analysis.time_forms import SERVER_TIMESTAMPS
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import ARITHMETIC, DATE_FUNCTIONS, LOCAL_FUNCTIONS, PATTERN_MATCHES

# The last type also stands for any further arguments.
_ARGUMENT_TYPES: dict[str, tuple[str | None, ...]] = {
    **dict.fromkeys(LOCAL_FUNCTIONS, ("timestamp",)),
    **dict.fromkeys(DATE_FUNCTIONS, ("text",)),
    **dict.fromkeys(("lower", "upper", "trim", "ltrim", "rtrim", "replace", "instr", "length"), ("text",)),
    **dict.fromkeys(("like", "glob", "concat", "concat_ws", "json_extract"), ("text",)),
    **dict.fromkeys(("substr", "substring"), ("text", "integer")),
    **dict.fromkeys(("lag", "lead", "nth_value"), (None, "integer", None)),
    **dict.fromkeys(("percentile", "percentile_cont", "percentile_disc", "pow", "power", "sqrt"), ("real",)),
    **dict.fromkeys(("group_concat", "string_agg"), (None, "text")),
    **dict.fromkeys(("printf", "format"), ("text", None)),
    "round": ("real", "integer"),
    "abs": ("number",),
    "ntile": ("integer",),
    "utc_at": ("text",),
    "utc_start": ("date",),
}
# Where uses disagree, the first of these wins: it is the one whose values suit the others too.
_PRECEDENCE = (
    "timestamp_us",
    "timestamp",
    "date",
    "integer",
    "decimal",
    "real",
    "number",
    "boolean",
    "text",
    "blob",
)


def parameter_types(statement: Statement, names: list[str]) -> dict[str, str | None]:
    if all(name in SERVER_TIMESTAMPS for name in names):
        return dict.fromkeys(names, "timestamp")
    uses: dict[str, set[str | None]] = {name: set() for name in names}
    for node, wanted in _expectations(statement):
        for value in reach(statement, [node], passed_on) if node.facts.type is None else ():
            if value.op == "parameter":
                uses[value.name].add("decimal" if wanted == "number" and statement.has_decimals else wanted)
    for name in statement.text.frame_parameters:
        uses[name].add("integer")
    return {
        name: "timestamp" if name in SERVER_TIMESTAMPS else next((t for t in _PRECEDENCE if t in types), None)
        for name, types in uses.items()
    }


def _expectations(statement: Statement) -> Iterator[tuple[Node, str | None]]:
    """Yield expressions, each with a type that its place calls for."""
    for _, left, right in compared_pairs(statement):
        for one, other in ((left, right), (right, left)):
            if one.facts.type is None:
                yield one, _likely_type(statement, other)
    for node in statement.row_counts:
        yield node, "integer"
    for node in statement.nodes:
        if node.op in ARITHMETIC or node.op == "%":
            yield from ((each, "integer" if node.op == "%" else "number") for each in node.args)
        elif node.op == "cast":
            affinity = cast_affinity(node.name)
            yield node.args[0], affinity if affinity in ("text", "blob") else "number"
        elif node.op == "||" or node.op in PATTERN_MATCHES:
            yield from ((each, "text") for each in node.args)
        elif node.op in ("and", "or", "not"):
            yield from ((each, "boolean") for each in node.args)
        elif node.op == "call" and (types := _ARGUMENT_TYPES.get(node.name)):
            yield from ((each, types[min(at, len(types) - 1)]) for at, each in enumerate(node.args))
        elif node.facts.type is None and len(passed_on(node)) > 1:
            yield node, _likely_type(statement, node)


def _likely_type(statement: Statement, node: Node) -> str | None:
    """Return an expression's type, taking it that its parameters fit the rest."""
    if node.facts.type not in (None, "text"):
        return node.facts.type
    parts = reach(statement, [node], passed_on)
    types = {part.facts.type or ("number" if part.op in ARITHMETIC else None) for part in parts}
    return "real" if "real" in types else next((each for each in _PRECEDENCE if each in types), None)
