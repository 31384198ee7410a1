"""The message of fan_out, with rewrites that keep all the conditions of the join."""

from collections.abc import Sequence

from query_runtime.guard.analysis.contributions import Contribution
from query_runtime.guard.analysis.grains import source_name
from query_runtime.guard.analysis.keys import table_keys
from query_runtime.guard.analysis.variables import Variables
from query_runtime.guard.parse.keywords import name_text
from query_runtime.guard.tree import Node, Source, Statement, conjuncts
from snapshot_builder.spec.errors import listing

_IN_GENERAL = (
    "Join on whole keys, or first aggregate the other side in a CTE. If the join only filters, use EXISTS."
)


def fan_out_message(statement: Statement, node: Node, part: Contribution, repeaters: Sequence[Source]) -> str:
    source, many = part.node.source, listing(map(source_name, repeaters))
    if not (source and source.table):
        return (
            f"{statement.excerpt(node)} would take {statement.excerpt(part.node)} more than once, since its row can "
            f"recur among the rows of {many}. Aggregate each side in a CTE of its own, and join those."
        )
    start = (
        f"{statement.excerpt(node)} would take {part.node.label} more than once: it belongs to "
        f"{source.table.grain}, which recurs among the rows of {many}."
    )
    meant = " If it is meant to count once for each of those, its column needs `measure: false`."
    if part.is_measure:
        meant = " If a product with it is an amount of those rows, the other factor needs `measure: true`."
        meant = meant if part.factor_in else ""
    conditions = _conditions(statement, repeaters[0])
    if rest := _rest_of_key(statement, repeaters[0], conditions):
        return f"{start} {rest}"
    return f"{start} {_rewrites(statement, repeaters[0], conditions)}{meant}"


def _conditions(statement: Statement, many: Source) -> dict[Node, set[Source | None]]:
    """Map the conditions that read a source to all the sources that they read."""
    select, variables = many.select, Variables(statement)
    found = conjuncts([*(each for join in select.joins for each in join.conditions), *select.where])
    read = {each: {node.source for node in variables.inputs([each])} for each in sorted(found, key=_place)}
    return {each: sources for each, sources in read.items() if many in sources}


def _place(node: Node) -> int:
    return node.first


def _equated(many: Source, condition: Node) -> tuple[Node, Node] | None:
    """Return the source's column and the other source's, if the condition is that they are equal."""
    for own, other in (condition.args, condition.args[::-1]) if condition.op == "=" else ():
        if own.source is many and other.source not in (None, many):
            return own, other
    return None


def _column(source: Source | None, name: str) -> str:
    return f"{name_text(source.alias)}.{name_text(name)}" if source and source.alias else name_text(name)


def _rest_of_key(
    statement: Statement, many: Source, conditions: dict[Node, set[Source | None]]
) -> str | None:
    """Complete a join that follows only part of a reference to the repeating table."""
    catalog = statement.catalog
    pairs = [(pair[0].name, pair[1]) for each in conditions if (pair := _equated(many, each))]
    for child in dict.fromkeys(other.source for _, other in pairs):
        for reference in child.table.references.values() if child and child.table else ():
            if reference.table != many.table_name:
                continue
            whole = dict(zip(catalog.contract.parent_columns(reference), reference.columns, strict=True))
            joined = {own for own, other in pairs if other.source is child and whole.get(own) == other.name}
            held = table_keys(catalog, many.table_name).held
            if joined and (missing := [each for each in whole if each not in joined and each not in held]):
                if any(each.first == each.last for each in conditions):
                    return f"Join on the whole key: add `{', '.join(map(name_text, missing))}` to USING."
                equal = (f"AND {_column(many, each)} = {_column(child, whole[each])}" for each in missing)
                return f"Join on the whole key: add `{' '.join(equal)}`."
    return None


def _rewrites(statement: Statement, many: Source, conditions: dict[Node, set[Source | None]]) -> str:
    named = statement.text.tokens[many.first]
    # What reaches another table through it, as products through an order's lines, must move with it.
    others = {each for sources in conditions.values() for each in sources} - {many}
    pairs = {each: pair for each in conditions if (pair := _equated(many, each))}
    if (
        named.kind != "name"
        or len(others) != 1
        or any(each.first == each.last for each in conditions.keys() - pairs)
    ):
        return _IN_GENERAL
    name = ".".join(
        map(name_text, statement.catalog.attached.get(many.table_name, (many.table_name or named.text,)))
    )
    alias = name_text(many.alias)
    table = name if name == alias else f"{name} AS {alias}"
    equal = [" = ".join(_column(each.source, each.name) for each in pair) for pair in pairs.values()]
    rest = {each: _bracketed(statement, each) for each in conditions if each not in pairs}
    advice = []
    is_inner = all(join.kind == "inner" for join in many.select.joins)
    if is_inner:
        exists = f"EXISTS (SELECT 1 FROM {table} WHERE {' AND '.join([*equal, *rest.values()])})"
        advice.append(f"If the join only filters, write `WHERE {exists}` instead.")
    if not all(conditions[each] == {many} for each in rest):
        advice.append("If one of the matching rows is meant, such as the latest, select it in a subquery.")
    elif is_inner or not (rest and many.select.where):
        columns = ", ".join(dict.fromkeys(name_text(own.name) for own, _ in pairs.values()))
        where = f" WHERE {' AND '.join(rest.values())}" if rest else ""
        advice.append(
            f"For totals of {name}, aggregate first: `{'' if is_inner else 'LEFT '}JOIN (SELECT {columns}, "
            f"count(*) AS n FROM {table}{where} GROUP BY {columns}) AS {alias} ON {' AND '.join(equal)}`, with the "
            "totals that you need beside the count."
        )
    return " ".join(advice) or _IN_GENERAL


def _bracketed(statement: Statement, condition: Node) -> str:
    text = statement.written(condition)
    return f"({text})" if condition.op == "or" else text
