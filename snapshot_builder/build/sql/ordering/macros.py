"""Spelling out the aggregates that hide in DuckDB's macros, such as geomean, and in calls like `x.sum()`."""

from snapshot_builder.build.sql.ordering.aggregates import is_aggregate, is_aggregate_or_window
from snapshot_builder.build.sql.syntax import Node, duckdb_functions, nodes
from snapshot_builder.build.sql.trees import (
    arguments,
    column,
    expression,
    name_of,
    renamed,
    transformed,
    with_arguments,
)

# A key on an aggregate whose result means the same in every order, such as the members of a JSON object.
ANY_ORDER = "any_order"
_UNORDERED_MACROS = {"json_group_object", "json_group_structure"}
_CALL_KEYS = ("function_name", "qualified_name", "arguments")
_SCHEMAS = {"main", "system", "pg_catalog"}


def expand_macros(tree: Node) -> Node:
    expanded: Node = transformed(tree, _expanded)
    return expanded


def _expanded(call: Node) -> Node:
    name, functions = name_of(call), duckdb_functions()
    if name not in functions.aggregates:
        return call
    *prefix, _ = call["qualified_name"]["path"]
    if prefix and prefix[0].lower() not in _SCHEMAS:
        call = with_arguments(renamed(call, name), [column(*prefix), *arguments(call)])
    if name not in functions.macros:
        return call
    parameters, definition = functions.macros[name]
    values = {
        argument["name"].lower() or parameter: argument["expression"]
        for parameter, argument in zip(parameters, call["arguments"], strict=False)
    }
    body = expand_macros(expression(definition))
    if not any(map(is_aggregate_or_window, nodes(body, into_subqueries=False))):
        return call

    def filled(node: Node) -> Node:
        if is_aggregate(node):
            if call["class"] == "WINDOW":
                node = {**call, "alias": "", **{key: node[key] for key in _CALL_KEYS}}
            return {**node, ANY_ORDER: name in _UNORDERED_MACROS, "written_as": name}
        return values.get(node["column_names"][0], node) if "column_names" in node else node

    return {**transformed(body, filled), "alias": call["alias"]}
