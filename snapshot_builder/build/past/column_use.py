"""Which columns of a table some SQL may depend on. In doubt, a column counts."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from snapshot_builder.build.sql.syntax import Node, nodes

# In a select list, these decide how many rows there are.
_MULTIPLYING = ("unnest", "unlist", "generate_subscripts", "regexp_split_to_table")


def used_columns(whole: Node, part: Any, table: str, columns: Collection[str]) -> list[str]:
    """List those of a table's `columns` that a part of a statement may read."""
    bases = [node for node in nodes(whole) if node.get("type") == "BASE_TABLE"]
    own = {_alias(node) for node in bases if _is_table(node, table)}
    others = set(map(_alias, bases)) - own - {name.lower() for name in columns}
    found = list(nodes(part))
    if any(_reads_whole_rows(node, table, own) for node in found):
        return list(columns)
    paths = [[name.lower() for name in node["column_names"]] for node in found if "column_names" in node]
    names = {name for path in paths if len(path) == 1 or path[0] not in others for name in path}
    names |= {name.lower() for node in found for name in node.get("using_columns", ())}
    return [name for name in columns if name.lower() in names]


def separable_outputs(tree: Node, is_affected: Callable[[Any], bool]) -> dict[str, Node] | None:
    """Return the affected outputs by lower-case name, or None if the rows or other outputs may be affected too."""
    if (
        tree["type"] != "SELECT_NODE"
        or tree["aggregate_handling"] != "STANDARD_HANDLING"
        or any(each["type"] != "ORDER_MODIFIER" for each in tree["modifiers"])
    ):
        return None
    items = tree["select_list"]
    affected = {place: item for place, item in enumerate(items, 1) if is_affected(item)}
    rest = tree | {"select_list": [item for place, item in enumerate(items, 1) if place not in affected]}
    outputs = {
        (each["alias"] or each.get("column_names", [""])[-1]).lower(): each for each in affected.values()
    }
    aliases = {item["alias"].lower() for item in affected.values()}
    places = [each["literal"] for each in tree["group_expressions"] if each["class"] == "CONSTANT"]
    if (
        "" in outputs
        or is_affected(rest)
        or any(item["class"] == "STAR" for item in items)
        or any(each["kind"] == "INTEGER" and int(each["text"]) in affected for each in places)
        or any(aliases & {name.lower() for name in node.get("column_names", ())} for node in nodes(rest))
        or any(
            node.get("function_name", "").lower() in _MULTIPLYING or node.get("class") == "STAR"
            for node in nodes(list(affected.values()), into_subqueries=False)
        )
    ):
        return None
    return outputs


def _reads_whole_rows(node: Node, table: str, aliases: Collection[str]) -> bool:
    if node.get("type") == "SELECT_NODE":
        clauses = {key: value for key, value in node.items() if key != "cte_map"}
        return any(_is_table(each, table) for each in _outside_subqueries(node["from_table"])) and any(
            each.get("class") == "STAR" and not each["relation_name"] for each in _outside_subqueries(clauses)
        )
    path = node.get("column_names", ())
    return (
        node.get("class") == "POSITIONAL_REFERENCE"
        or node.get("ref_type") == "NATURAL"
        or node.get("type") == "PIVOT"
        or (node.get("class") == "STAR" and node["relation_name"].lower() in aliases)
        or (bool(path) and path[-1].lower() in aliases)
        or (_is_table(node, table) and bool(node["column_name_alias"]))
    )


def _outside_subqueries(tree: Any) -> Iterator[Node]:
    return nodes(tree, into_subqueries=False)


def _is_table(node: Node, table: str) -> bool:
    return node.get("type") == "BASE_TABLE" and node["table_name"].lower() == table.lower()


def _alias(base: Node) -> str:
    return str(base["alias"] or base["table_name"]).lower()
