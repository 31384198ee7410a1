"""Building and changing DuckDB's syntax trees. No function here changes a tree that it is given."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from snapshot_builder.build.sql.syntax import Node, nodes
from snapshot_builder.engine.database import Database, parser
from snapshot_builder.spec.model import RESERVED_PREFIX, quote

QUERIES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE")
# DuckDB reads 256 levels of JSON, so a long chain of operators, as in a hash of many columns, goes in pieces.
_MOST_DEPTH = 100


@cache
def parsed(sql: str) -> Node:
    with parser() as cursor:
        ((text,),) = cursor.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()
    tree: Node = json.loads(text)["statements"][0]["node"]
    return tree


def to_sql(database: Database, query: Node) -> str:
    pieces: dict[str, str] = {}

    def shallow(tree: Any, depth: int) -> Any:
        if isinstance(tree, list):
            return [shallow(item, depth + 1) for item in tree]
        if not isinstance(tree, dict):
            return tree
        if depth < _MOST_DEPTH or not tree.get("is_operator"):
            return {key: shallow(value, depth + 1) for key, value in tree.items()}
        name = f"{RESERVED_PREFIX}_piece_{len(pieces)}_"
        pieces[name] = f"({text_of(database, tree)})"
        return {**column(name), "alias": tree["alias"]}

    statement = {"error": False, "statements": [{"node": shallow(query, 0), "named_param_map": []}]}
    ((sql,),) = database.execute("SELECT json_deserialize_sql(?)", [json.dumps(statement)]).fetchall()
    return re.sub(rf"{RESERVED_PREFIX}_piece_\d+_", lambda name: pieces.get(name[0], name[0]), sql)


def text_of(database: Database, value: Node) -> str:
    alone = select([{**value, "alias": ""}], parsed("SELECT 1")["from_table"])
    return to_sql(database, alone).removeprefix("SELECT ")


def transformed(tree: Any, change: Callable[[Node], Node]) -> Any:
    """Copy a tree, and pass each object through `change` after its children."""
    if isinstance(tree, list):
        return [transformed(item, change) for item in tree]
    if not isinstance(tree, dict):
        return tree
    # A comprehension would take a further frame of the stack for each level of the tree.
    copy = {}
    for key, value in tree.items():
        copy[key] = transformed(value, change)
    return change(copy)


def expression(template: str, /, **parts: Node) -> Node:
    """Parse an expression, and put `parts` in place of the columns that have their names."""

    def filled(node: Node) -> Node:
        names = node.get("column_names", ())
        return {**parts[names[0]], "alias": ""} if len(names) == 1 and names[0] in parts else node

    tree: Node = transformed(parsed(f"SELECT {template}")["select_list"][0], filled)
    return tree


def column(*path: str) -> Node:
    return {**expression("name"), "column_names": list(path)}


def all_columns(table: str) -> Node:
    return expression(f"{quote(table)}.*")


def arguments(call: Node) -> list[Node]:
    return [argument["expression"] for argument in call["arguments"]]


def with_arguments(call: Node, values: Iterable[Node]) -> Node:
    return {**call, "arguments": [{"name": "", "expression": value} for value in values]}


def row(values: Iterable[Node]) -> Node:
    return with_arguments(expression("row()"), values)


def renamed(call: Node, name: str) -> Node:
    return {**call, "function_name": name, "schema": "", "catalog": "", "qualified_name": {"path": [name]}}


def name_of(node: Node) -> str:
    """Return the function that a node calls, or nothing."""
    return str(node.get("function_name", "")).lower()


def sort_keys(values: Iterable[Node], *, descending: bool = False) -> list[Node]:
    direction, nulls = ("DESCENDING", "NULLS FIRST") if descending else ("ASCENDING", "NULLS LAST")
    return [{"type": direction, "null_order": nulls, "expression": value} for value in values]


def call_order(call: Node) -> list[Node]:
    """Return the ORDER BY between a call's parentheses."""
    keys: list[Node] = call["arg_orders"] if call["class"] == "WINDOW" else call["order_bys"]["orders"]
    return keys


def with_call_order(call: Node, keys: list[Node]) -> Node:
    if call["class"] == "WINDOW":
        return {**call, "arg_orders": keys}
    return {**call, "order_bys": {**call["order_bys"], "orders": keys}}


def select(items: list[Node], table: Node) -> Node:
    return {**parsed("SELECT 1"), "select_list": items, "from_table": table}


def subquery(query: Node, alias: str = "") -> Node:
    table = parsed("FROM (SELECT 1)")["from_table"]
    return {**table, "alias": alias, "subquery": {**table["subquery"], "node": query}}


def has_star(tree: Node) -> bool:
    return any(node.get("class") == "STAR" for node in nodes(tree, into_subqueries=False))


def canonical(tree: Node) -> str:
    """Return a text that is equal for expressions that are written alike."""

    def plain(node: Node) -> Node:
        return {key: value for key, value in node.items() if not key.startswith(("query_location", "alias"))}

    return json.dumps(transformed(tree, plain), sort_keys=True)


def unless(condition: Node, value: Node, signal: str) -> Node:
    """Return an expression that is `value`, but where `condition` holds fails with `signal` in its message."""
    # Not error(): it counts as a side effect, and DuckDB lets no clause refer to the alias of one.
    return expression(
        f"CASE WHEN condition IS NOT TRUE THEN value WHEN ('{signal}' || '')::BOOLEAN THEN NULL END",
        condition=condition,
        value=value,
    )
