"""Sort keys that tell apart all rows that a window, a LIMIT or a DISTINCT ON sees."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from snapshot_builder.build.sql.ordering.aggregates import is_aggregate, is_aggregate_or_window
from snapshot_builder.build.sql.scopes import (
    Scope,
    Uncheckable,
    is_plain_join,
    table_name,
    tables_in,
    visible_sides,
)
from snapshot_builder.build.sql.syntax import Node, nodes
from snapshot_builder.build.sql.trees import all_columns, column, expression, has_star, select, subquery
from snapshot_builder.spec.model import RESERVED_PREFIX, quote

_LIST_THEM = "List the columns, so that ties can be checked."


@dataclass
class RowKeys:
    """The columns that are likeliest to reach the result come first, so that opposite orders differ in them."""

    # In lower case: the columns that the whole SELECT returns, and those that it names anywhere.
    returned: Collection[str]
    named: Collection[str]
    _inputs: dict[int, list[Node]] = field(default_factory=dict)

    def of_input(self, scope: Scope) -> list[Node]:
        """Return keys for the rows over which the query's windows run."""
        if id(scope.query) not in self._inputs:
            keys = self._groups(scope) if is_grouped(scope.query) else self._from_columns(scope)
            self._inputs[id(scope.query)] = keys
        return self._inputs[id(scope.query)]

    def of_output(self, scope: Scope) -> list[Node]:
        """Return the positions of the query's columns."""
        query = {**scope.query, "cte_map": {"map": []}, "modifiers": []}
        # A subquery mostly refers to the outer one in its WHERE.
        names = scope.columns_of(query) or scope.columns_of({**query, "where_clause": None})
        if names is None:
            while "select_list" not in query:
                query = query["left"] or query["children"][0]
            if any(map(has_star, query["select_list"])):
                raise Uncheckable(
                    f"has a LIMIT or DISTINCT ON over `*` in a correlated subquery. {_LIST_THEM}"
                )
            names = [item["alias"] for item in query["select_list"]]
        order = sorted(range(len(names)), key=lambda index: self._rank(names[index]))
        return [expression(str(index + 1)) for index in order]

    def _rank(self, name: str) -> tuple[bool, bool]:
        return name.lower() not in self.returned, name.lower() not in self.named

    def _from_columns(self, scope: Scope) -> list[Node]:
        source = scope.query["from_table"]
        known: list[tuple[str, str]] = []
        others = []
        for table in map(table_name, tables_in(source)):
            if names := scope.columns_of(select([all_columns(table)], source)):
                known += [(table, name) for name in names]
            else:
                others.append(expression(f"row(*COLUMNS({quote(table)}.*))"))
        return [column(*path) for path in sorted(known, key=lambda path: self._rank(path[1]))] + others

    def _groups(self, scope: Scope) -> list[Node]:
        query = scope.query
        items = list(_spelled_out(query["select_list"], scope))
        if query["aggregate_handling"] == "FORCE_AGGREGATES":
            plain = [item for item in items if not any(map(is_aggregate_or_window, _own_nodes(item)))]
            # GROUP BY ALL lets no column mix aggregates with bare keys.
            return [expression("min(key)", key=item) for item in plain if item["class"] != "CONSTANT"]
        aliased = {item["alias"].lower(): item for item in items}

        def resolved(key: Node) -> Node:
            if key["class"] == "CONSTANT" and key["literal"]["kind"] == "INTEGER":
                return items[int(key["literal"]["text"]) - 1]
            # GROUP BY prefers an input's name to an output's.
            name = ".".join(key.get("column_names", ())).lower()
            if name and name in aliased and not scope.columns_of(select([key], query["from_table"])):
                return aliased[name]
            return key

        keys = [key for key in map(resolved, query["group_expressions"]) if key["class"] != "CONSTANT"]
        if len(query["group_sets"]) > 1:
            keys += [expression("grouping(key)", key=key) for key in keys]
        return keys


def _spelled_out(items: list[Node], scope: Scope) -> Iterator[Node]:
    for item in items:
        names = item["class"] == "STAR" and scope.columns_of(select([item], scope.query["from_table"]))
        table = [item["relation_name"]] if item.get("relation_name") else []
        yield from (column(*table, name) for name in names) if names else [item]


def _own_nodes(tree: object) -> Iterator[Node]:
    return nodes(tree, into_subqueries=False)


def is_grouped(query: Node) -> bool:
    clauses = [query[key] for key in ("select_list", "qualify", "modifiers")]
    return bool(
        query["group_expressions"]
        or query["having"]
        or query["aggregate_handling"] == "FORCE_AGGREGATES"
        or any(map(is_aggregate, _own_nodes(clauses)))
    )


def copy_columns(query: Node) -> dict[str, str]:
    """Name the column that `with_copies_numbered` adds to each table."""
    tables = map(table_name, tables_in(query["from_table"]))
    return {table.lower(): f"{RESERVED_PREFIX}_copy_{number}" for number, table in enumerate(tables)}


def with_copies_numbered(query: Node, scope: Scope) -> Node:
    """Number the input rows that are equal in every column, so that all windows take them in one order."""
    copies = copy_columns(query)
    if _could_show_copies(scope):
        raise Uncheckable(
            f"has windows in several orders beside a whole row or a pattern of columns. {_LIST_THEM}"
        )

    def numbered(table: Node) -> Node:
        if is_plain_join(table):
            return {**table, **{side: numbered(table[side]) for side in visible_sides(table)}}
        number = expression("row_number() OVER (PARTITION BY row(*COLUMNS(*)))")
        name = table_name(table)
        return subquery(select([expression("*"), {**number, "alias": copies[name.lower()]}], table), name)

    def hidden(tree: object) -> object:
        if isinstance(tree, list):
            return list(map(hidden, tree))
        if not isinstance(tree, dict):
            return tree
        if tree.get("class") == "STAR":
            own = [name for table, name in copies.items() if tree["relation_name"].lower() in ("", table)]
            return {**tree, "exclude_list": tree["exclude_list"] + own}
        return {key: value if key == "subquery" else hidden(value) for key, value in tree.items()}

    clauses = {key: hidden(query[key]) for key in ("select_list", "where_clause", "qualify")}
    return {**query, **clauses, "from_table": numbered(query["from_table"])}


def _could_show_copies(scope: Scope) -> bool:
    """Say whether a query takes a table's columns in a way that has no EXCLUDE, as to_json(table) does."""
    query = scope.query
    columns = scope.columns_of(select([expression("*")], query["from_table"])) or ()
    tables = copy_columns(query).keys() - {name.lower() for name in columns}
    return any(
        ".".join(node.get("column_names", ())).lower() in tables
        or (node.get("class") == "STAR" and node["expr"])
        for node in nodes([value for key, value in query.items() if key not in ("cte_map", "from_table")])
    )
