"""Turning the choice that an ASOF join makes among tied rows into a row_number(), whose ties can be checked."""

from collections.abc import Iterator

from snapshot_builder.build.sql.scopes import Scope, Uncheckable, is_plain_join, table_name
from snapshot_builder.build.sql.syntax import Node, conjuncts, nodes
from snapshot_builder.build.sql.trees import column, expression, select, subquery

_EQUALITIES = ("COMPARE_EQUAL", "COMPARE_NOT_DISTINCT_FROM")
_UNSUPPORTED = (
    "has an ASOF JOIN whose ties cannot be checked. Make it an inner or left join to one table or subquery, on "
    "equalities and one inequality."
)


def with_one_match(join: Node, scope: Scope) -> Node:
    """Keep one right-hand row of those that the join's condition cannot tell apart."""
    if join.get("ref_type") != "ASOF" or join["join_type"] in ("SEMI", "ANTI"):
        return join
    right = join["right"]
    if join["join_type"] not in ("INNER", "LEFT") or is_plain_join(right):
        raise Uncheckable(_UNSUPPORTED)
    keys = [*map(column, join["using_columns"]), *_right_keys(join, scope)]
    number = {**expression("row_number() OVER ()"), "partitions": keys, "written_as": "ASOF JOIN"}
    rows = {**select([expression("*")], right), "qualify": expression("n = 1", n=number)}
    return {**join, "right": subquery(rows, table_name(right))}


def _right_keys(join: Node, scope: Scope) -> Iterator[Node]:
    def binds(value: Node, side: str) -> bool:
        return scope.columns_of(select([value], join[side])) is not None

    def reads_right(value: Node) -> bool:
        names = (node for node in nodes(value, into_subqueries=False) if node.get("class") == "COLUMN_REF")
        return any(binds(name, "right") for name in names)

    inequalities = 0
    for condition in filter(reads_right, conjuncts(join["condition"])):
        if binds(condition, "right"):
            yield condition
            continue
        sides = [condition["left"], condition["right"]] if condition["class"] == "COMPARISON" else []
        own = list(filter(reads_right, sides))
        inequalities += condition["type"] not in _EQUALITIES
        if len(own) != 1 or not binds(own[0], "right") or inequalities > 1:
            raise Uncheckable(_UNSUPPORTED)
        yield own[0]
