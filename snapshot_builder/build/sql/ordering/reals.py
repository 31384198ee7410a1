"""Adding reals so that the order of rows cannot change how the result is rounded."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping

from snapshot_builder.build.sql.ordering.aggregates import MEANS, SUMS, is_aggregate_or_window
from snapshot_builder.build.sql.scopes import Scope, table_name, transformed_in_scope
from snapshot_builder.build.sql.syntax import Node, nodes
from snapshot_builder.build.sql.trees import (
    arguments,
    call_order,
    canonical,
    expression,
    name_of,
    parsed,
    renamed,
    row,
    sort_keys,
    to_sql,
    transformed,
    unless,
    with_arguments,
    with_call_order,
)
from snapshot_builder.engine.database import Database
from snapshot_builder.spec.model import RESERVED_PREFIX, quote

OUT_OF_RANGE = f"{RESERVED_PREFIX}_out_of_range"
# A key on a sum or mean: True if it adds reals, False if not, and None if that is unknown.
ADDS_REALS = "adds_reals"

# Fixed point in two integers, in units of 2^-32 and 2^-128. Each stays below 2^96, so 2^31 rows add up safely.
_HIGH_UNIT, _LOW_UNIT = f"{2.0**32:.17e}", f"{2.0**96:.17e}"
_LARGEST, _SMALLEST = f"{2.0**63:.17e}", f"{2.0**-64:.17e}"
_SCALED = f"(CASE WHEN abs(x) < {_LARGEST} THEN x * {_HIGH_UNIT} END)"
_HIGH = f"trunc({_SCALED})::HUGEINT"
_LOW = f"(({_SCALED} - trunc({_SCALED})) * {_LOW_UNIT})::HUGEINT"
# What the conversion of `high` rounds away is added back with `low`.
_TOTAL = (
    f"(high::DOUBLE + ((high - high::DOUBLE::HUGEINT)::DOUBLE + low::DOUBLE / {_LOW_UNIT})) / {_HIGH_UNIT}"
)


def mark_real_sums(database: Database, tree: Node, relations: Mapping[str, Mapping[str, str]]) -> Node:
    """Set ADDS_REALS from DuckDB's plan. `relations` has the types of the columns that the SELECT reads."""
    if not any(map(_is_sum, nodes(tree))):
        return tree

    def tagged(node: Node) -> Node:
        if not _is_sum(node):
            return node
        value = expression(f"CASE WHEN '{node['tag']}' <> '' THEN x END", x=arguments(node)[0])
        return with_arguments(node, [value])

    # A plan keeps no positions in the text, so each call is known by a constant in its argument.
    tree = transformed_in_scope(tree, Scope(database), _with_tag)
    sql = _over_stand_ins(database, transformed(tree, tagged), relations)
    ((plan,),) = database.execute("SELECT json_serialize_plan(?, optimize := false)", [sql]).fetchall()
    found: dict[str, set[bool]] = defaultdict(set)
    for node in nodes(json.loads(plan)):
        if node.get("expression_class") in ("BOUND_AGGREGATE", "BOUND_WINDOW") and node.get("children"):
            for part in nodes(node["children"]):
                if str(part.get("value")).startswith(RESERVED_PREFIX):
                    found[part["value"]].add(node["arguments"][0]["id"] in ("DOUBLE", "FLOAT"))

    def marked(node: Node) -> Node:
        if not _is_sum(node):
            return node
        kinds = found[node["tag"]]
        return {**node, ADDS_REALS: next(iter(kinds)) if len(kinds) == 1 else None}

    result: Node = transformed(tree, marked)
    return result


def _is_sum(node: Node) -> bool:
    return name_of(node) in SUMS | MEANS and is_aggregate_or_window(node) and len(node["arguments"]) == 1


def _with_tag(node: Node, scope: Scope) -> Node:
    if not _is_sum(node):
        return node
    # Calls that are written alike in one query must stay alike. In another query they may add another type.
    text = f"{id(scope.query)} {canonical(node)}"
    return {**node, "tag": f"{RESERVED_PREFIX}_{hashlib.sha256(text.encode()).hexdigest()}"}


def _over_stand_ins(database: Database, tree: Node, relations: Mapping[str, Mapping[str, str]]) -> str:
    """Not every scan has a plan that can be serialized, and the answer must not depend on how a source is read."""
    in_schemas = {name.lower() for name in relations if "." in name}

    def without_schema(node: Node) -> Node:
        if node.get("type") == "BASE_TABLE" and len(path := node["qualified_name"]["path"]) > 1:
            stand_in = parsed(f"FROM {quote('.'.join(path))}")["from_table"]
            return {**stand_in, "alias": table_name(node), "column_name_alias": node["column_name_alias"]}
        if len(path := node.get("column_names", ())) > 2 and ".".join(path[:2]).lower() in in_schemas:
            return {**node, "column_names": path[1:]}
        return node

    sql = to_sql(database, transformed(tree, without_schema))
    stand_ins = [
        f"{quote(name)} AS (SELECT {', '.join(f'NULL::{type} AS {quote(c)}' for c, type in columns.items())})"
        for name, columns in relations.items()
    ]
    return f"WITH {', '.join(stand_ins)} FROM ({sql})" if stand_ins else sql


def in_value_order(call: Node) -> Node:
    """Have an aggregate meet its rows in the order of its arguments."""
    values = [value for value in arguments(call) if value["class"] != "CONSTANT"]
    if call["distinct"] or not values:
        keys = values
    elif call.get(ADDS_REALS):
        # Small before large loses the fewest digits.
        keys = [expression("abs(x::DOUBLE)", x=values[0]), *values]
    else:
        # As one row, because DuckDB drops an ORDER BY that repeats the window's and then adds in blocks.
        keys = [row(values)]
    return with_call_order(call, call_order(call) + sort_keys(keys))


def exact_sum(call: Node, *, any_range: bool) -> Node:
    """Add in fixed point, which needs no sort and lets a window reuse its partial sums.

    A group whose largest value is outside 2^-64 to 2^63, or not finite, is sorted and added as reals. That is
    slow for all groups, so without `any_range` such a group fails with OUT_OF_RANGE instead.
    """
    real = expression("x::DOUBLE", x=arguments(call)[0])

    def over_same_rows(name: str, template: str) -> Node:
        return with_arguments(with_call_order(renamed(call, name), []), [expression(template, x=real)])

    total = expression(_TOTAL, high=over_same_rows("sum", _HIGH), low=over_same_rows("sum", _LOW))
    if name_of(call) in MEANS:
        total = expression("total / n", total=total, n=over_same_rows("count", "x"))
    outside = expression(
        f"most >= {_LARGEST} OR (most > 0 AND most < {_SMALLEST})", most=over_same_rows("max", "abs(x)")
    )
    if not any_range:
        return unless(outside, total, OUT_OF_RANGE)
    return expression(
        "CASE WHEN outside THEN sorted ELSE total END",
        outside=outside,
        sorted=in_value_order(call),
        total=total,
    )
