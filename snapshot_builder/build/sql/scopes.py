"""Finding the columns that a part of a SELECT reads or returns, by having DuckDB bind that part alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import duckdb

from snapshot_builder.build.sql.syntax import Node
from snapshot_builder.build.sql.trees import QUERIES, expression, select, subquery, to_sql
from snapshot_builder.engine.database import Database


class Uncheckable(Exception):
    """The SQL's ties cannot be checked. The message completes "The SQL of ..." and says how to mend it."""


@dataclass(frozen=True)
class Scope:
    """Where in a SELECT a node stands."""

    database: Database
    # The common table expressions in sight, a list for each WITH, outermost first.
    ctes: tuple[list[Node], ...] = ()
    # The innermost query around it, as it was written.
    query: Node = field(default_factory=dict)
    in_pivot: bool = False

    def columns_of(self, query: Node) -> list[str] | None:
        """Return None if the query does not bind alone, as when it refers to an outer one."""
        for ctes in reversed(self.ctes):
            if ctes:
                query = {**select([expression("*")], subquery(query)), "cte_map": {"map": ctes}}
        try:
            return self.database.sql(to_sql(self.database, query)).columns
        except (duckdb.BinderException, duckdb.CatalogException):
            return None


def transformed_in_scope(tree: Any, scope: Scope, change: Callable[[Node, Scope], Node]) -> Any:
    """Copy a tree, and pass each object through `change` after its children. A query is in its own scope."""
    if isinstance(tree, list):
        return [transformed_in_scope(item, scope, change) for item in tree]
    if not isinstance(tree, dict):
        return tree
    copy = {}
    if tree.get("type") in QUERIES:
        ctes = tree["cte_map"]["map"]
        copy["cte_map"] = {
            "map": [
                transformed_in_scope(cte, replace(scope, ctes=(*scope.ctes, ctes[:index])), change)
                for index, cte in enumerate(ctes)
            ]
        }
        scope = Scope(scope.database, (*scope.ctes, ctes), tree)
    elif tree.get("type") == "PIVOT":
        scope = replace(scope, in_pivot=True)
    for key, value in tree.items():
        if key not in copy:
            copy[key] = transformed_in_scope(value, scope, change)
    return change(copy, scope)


def is_plain_join(table: Node) -> bool:
    return bool(table["type"] == "JOIN" and not table["alias"])


def visible_sides(join: Node) -> tuple[str, ...]:
    return ("left",) if join["join_type"] in ("SEMI", "ANTI") else ("left", "right")


def tables_in(table: Node) -> Iterator[Node]:
    """Yield the tables of a FROM clause whose columns its query can name."""
    if is_plain_join(table):
        for side in visible_sides(table):
            yield from tables_in(table[side])
    elif table["type"] != "EMPTY":
        yield table


def table_name(table: Node) -> str:
    return str(
        table["alias"] or table.get("table_name") or table.get("function", {}).get("function_name", "")
    )
