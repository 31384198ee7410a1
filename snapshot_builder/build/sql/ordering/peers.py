"""Conditions that hold where a window's ORDER BY leaves rows tied. They mostly share the window's own sort."""

from snapshot_builder.build.sql.ordering.aggregates import BY_POSITION
from snapshot_builder.build.sql.syntax import Node
from snapshot_builder.build.sql.trees import arguments, expression, name_of, sort_keys


def meets_tie(window: Node) -> Node:
    """It holds for each row whose value could depend on a tie, whichever other rows a filter removes."""

    def up_to_here(order: list[Node]) -> Node:
        return expression(
            "ranks <> n", ranks=_over("dense_rank()", window, order), n=_over("count(*)", window, order)
        )

    before = up_to_here(window["orders"])
    if _only_looks_back(window):
        return before
    return expression("a OR b", a=before, b=up_to_here(_reversed(window["orders"])))


def meets_unequal_tie(window: Node) -> Node:
    """It holds for all rows of a partition in which two tied rows have different arguments."""
    order = window["arg_orders"] or window["orders"]
    finer = order + sort_keys(arguments(window))
    ranks = {
        name: _over("dense_rank()", window, keys)
        for name, keys in {"a": order, "b": finer, "c": _reversed(order), "d": _reversed(finer)}.items()
    }
    return expression("a <> b OR c <> d", **ranks)


def _only_looks_back(window: Node) -> bool:
    name = name_of(window)
    if name in BY_POSITION:
        # The offset of lag() can be negative.
        return name in ("row_number", "ntile") or (name == "lag" and len(window["arguments"]) == 1)
    return str(window["end"]).startswith(("CURRENT_ROW", "EXPR_PRECEDING"))


def _over(call: str, window: Node, order: list[Node]) -> Node:
    return {**expression(f"{call} OVER ()"), "partitions": window["partitions"], "orders": order}


def _reversed(order: list[Node]) -> list[Node]:
    return [
        {
            **key,
            "type": "ASCENDING" if key["type"] == "DESCENDING" else "DESCENDING",
            "null_order": "NULLS LAST" if key["null_order"] == "NULLS FIRST" else "NULLS FIRST",
        }
        for key in order
    ]
