"""Finding SQL that depends on the order of rows in a way that no tie-break can settle."""

from collections.abc import Collection, Iterator

from snapshot_builder.build.sql.ordering.aggregates import KNOWN, is_aggregate_or_window
from snapshot_builder.build.sql.syntax import Node, nodes
from snapshot_builder.build.sql.trees import name_of

_COMPARISONS = {"COMPARISON", "BETWEEN"}
_MATCHES = {"~~", "!~~", "~~*", "!~~*", "contains", "starts_with", "prefix", "suffix", "ends_with"}


def merges_rows(tree: Node) -> bool:
    """Say whether a SELECT may keep one of several values that compare equal."""
    return any(
        is_aggregate_or_window(node)
        or node.get("group_expressions")
        or node.get("aggregate_handling") == "FORCE_AGGREGATES"
        or node.get("type") in ("DISTINCT_MODIFIER", "LIMIT_MODIFIER")
        or node.get("ref_type") == "ASOF"
        or node.get("setop_type") in ("EXCEPT", "INTERSECT")
        or False in (node.get("setop_all"), node.get("union_all"))
        or node.get("type") == "PIVOT"
        for node in nodes(tree)
    )


def uses_rowid(tree: Node) -> bool:
    """Say whether a SELECT names a column `rowid` that it does not make itself."""
    made = {
        name.lower()
        for node in nodes(tree)
        for name in (node.get("alias", ""), *node.get("column_name_alias", ()), *node.get("aliases", ()))
    }
    named = {node["column_names"][-1].lower() for node in nodes(tree) if node.get("class") == "COLUMN_REF"}
    return "rowid" in named - made


def unordered_constructs(tree: Node, columns: Collection[str]) -> Iterator[str]:
    """Yield what is wrong and how to mend it. `columns` are those of the relations read, in lower case."""
    for node in nodes(tree):
        name = name_of(node)
        if is_aggregate_or_window(node) and (name not in KNOWN or node.get("export_state")):
            yield f"calls {name}() in a form that is not known to ignore the order of rows. Use another function"
        elif name == "bitstring_agg" and len(node["arguments"]) == 1:
            yield "calls bitstring_agg(), whose length depends on how rows are stored. Give it its bounds"
        elif node.get("ref_type") == "POSITIONAL" and any(n.get("type") == "BASE_TABLE" for n in nodes(node)):
            yield "has a POSITIONAL JOIN, but rows have no position. Join on row_number() OVER (ORDER BY ...)"
        elif node.get("ranking_expression"):
            yield "has a NEAREST join, which picks any of the rows that tie. Use QUALIFY with row_number()"
        elif node.get("key_targets"):
            yield "has USING KEY, which keeps whichever row comes last. Group the recursive query's rows instead"
    if uses_rowid(tree) and "rowid" not in columns:
        yield "reads rowid, which depends on how rows are stored. Use an id or the `sequence` field"
    if _collates_values(tree) and merges_rows(tree):
        yield (
            "has a COLLATE outside a comparison, ORDER BY or PARTITION BY, so any spelling of equal texts could "
            "be kept. Use lower() or strip_accents()"
        )


def _collates_values(tree: Node) -> bool:
    compared: list[Node] = []
    for node in nodes(tree):
        if (
            node.get("class") in _COMPARISONS
            or node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN")
            or name_of(node) in _MATCHES
            or "null_order" in node
        ):
            compared += nodes(node, into_subqueries=False)
        compared += node.get("partitions", ())
    harmless = set(map(id, compared))
    return any(node.get("class") == "COLLATE" and id(node) not in harmless for node in nodes(tree))
