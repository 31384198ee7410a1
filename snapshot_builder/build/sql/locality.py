"""Proving that a SELECT never mixes entities, so that it can be run on some entities at a time.

A relation is *local* if each of its rows comes from the events of one entity. Its columns may *carry* a
part of that entity's key. A join stays local if it equates every part, and a grouping or a window if it
partitions by every part. Whatever this module does not recognise counts as not local, which costs a whole
rebuild but never a wrong row.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from snapshot_builder.build.sql.syntax import Node, conjuncts, duckdb_functions, nodes


class Carried(NamedTuple):
    """A column equals part number `part` of its row's entity key, or is NULL unless `always`."""

    part: int
    always: bool = True


# A relation's columns in order, with names in lower case.
Shape = Sequence[tuple[str, Carried | None]]


class NotLocal(Exception):
    pass


@dataclass
class _Scope:
    """The columns of a FROM clause."""

    columns: list[tuple[str, Carried | None]] = field(default_factory=list)
    tables: dict[str, Shape] = field(default_factory=dict)

    def resolve(self, path: Sequence[str]) -> list[Carried | None]:
        *table, name = (step.lower() for step in path)
        shape = self.tables.get(".".join(table), ()) if table else self.columns
        return [carried for column, carried in shape if column == name]

    def carried(self, expression: Node) -> Carried | None:
        if expression["class"] == "COLUMN_REF":
            found = self.resolve(expression["column_names"])
            return found[0] if len(found) == 1 else None
        return None

    def nullable(self) -> "_Scope":
        def weakened(shape: Shape) -> list[tuple[str, Carried | None]]:
            return [(name, carried and carried._replace(always=False)) for name, carried in shape]

        return _Scope(weakened(self.columns), {name: weakened(shape) for name, shape in self.tables.items()})


def local_shape(tree: Node, relations: Mapping[str, Shape], key_length: int) -> Shape | None:
    """Return the shape of a SELECT over local relations, or None if it is not provably local."""
    try:
        return _Prover(key_length).query(tree, relations, None)
    except NotLocal:
        return None


class _Prover:
    def __init__(self, key_length: int) -> None:
        self._parts = set(range(key_length))

    def query(self, node: Node, relations: Mapping[str, Shape], outer: _Scope | None) -> Shape:
        """With `outer`, the query is a subquery that must be tied to the outer row's entity."""
        for cte in node["cte_map"]["map"]:
            shape = self.query(cte["value"]["query_node"], relations, None)
            relations = {**relations, cte["key"].lower(): _renamed(shape, cte["value"]["aliases"])}
        if node["type"] == "SELECT_NODE":
            return self._select(node, relations, outer)
        _require(node["type"] == "SET_OPERATION_NODE" and node["setop_type"] != "UNION_BY_NAME")
        _require(not outer and not node["modifiers"])
        first, *others = (self.query(child, relations, None) for child in node["children"])
        _require(all(len(other) == len(first) for other in others))
        shape = [
            (name, carried if all(other[index][1] == carried for other in others) else None)
            for index, (name, carried) in enumerate(first)
        ]
        if not (node["setop_type"] == "UNION" and node["setop_all"]):
            self._partitions(carried for _, carried in shape)
        return shape

    def _select(self, node: Node, relations: Mapping[str, Shape], outer: _Scope | None) -> Shape:
        conditions = conjuncts(node["where_clause"])
        scope = self._from(node["from_table"], relations, conditions)
        shape = [column for expression in node["select_list"] for column in _output(expression, scope)]
        body = [value for key, value in node.items() if key not in ("cte_map", "from_table")]
        windows, aggregates = self._expressions(body, relations, scope)
        if outer:
            # It sees one entity, so it may group, rank and limit as it likes.
            self._equates(conditions, scope, outer, shadowed=True)
            return shape
        for window in windows:
            self._partitions(map(scope.carried, window["partitions"]))
        if node["aggregate_handling"] == "FORCE_AGGREGATES":
            self._partitions(carried for _, carried in shape)
        elif node["group_expressions"] or node["group_sets"] or node["having"] or aggregates:
            _require(len(node["group_sets"]) == 1)
            self._partitions(_grouped(expression, scope, node) for expression in node["group_expressions"])
        for modifier in node["modifiers"]:
            _require(modifier["type"] in ("ORDER_MODIFIER", "DISTINCT_MODIFIER"))
            if modifier["type"] == "DISTINCT_MODIFIER":
                # DISTINCT ON prefers an output's name to an input's.
                targets = map(_Scope(shape).carried, modifier["distinct_on_targets"])
                self._partitions(targets if modifier["distinct_on_targets"] else (c for _, c in shape))
        return shape

    def _expressions(
        self, tree: object, relations: Mapping[str, Shape], scope: _Scope
    ) -> tuple[list[Node], bool]:
        windows, aggregates = [], False
        for node in nodes(tree, into_subqueries=False):
            kind, name = node.get("class"), node.get("function_name", "").lower()
            _require(name != "cutoff")
            if kind == "WINDOW":
                windows.append(node)
            elif kind == "SUBQUERY":
                self.query(node["subquery"]["node"], relations, scope)
                self._refuse_outer_aggregates(node["subquery"]["node"], relations)
            aggregates |= kind == "FUNCTION" and name in duckdb_functions().aggregates
        return windows, aggregates

    def _refuse_outer_aggregates(self, subquery: Node, relations: Mapping[str, Shape]) -> None:
        # An aggregate of outer columns alone belongs to the outer query, where it would go unnoticed.
        _require(not subquery["cte_map"]["map"])
        inner = self._from(subquery["from_table"], relations, conjuncts(subquery["where_clause"]))
        for call in nodes(subquery):
            if call.get("function_name", "").lower() in duckdb_functions().aggregates:
                columns = [node for node in nodes(call) if node.get("class") == "COLUMN_REF"]
                _require(all(inner.resolve(column["column_names"]) for column in columns))

    def _from(self, table: Node, relations: Mapping[str, Shape], filters: list[Node]) -> _Scope:
        if table["type"] == "JOIN":
            return self._join(table, relations, filters)
        if table["type"] == "SUBQUERY":
            shape = self.query(table["subquery"]["node"], relations, None)
        else:
            _require(table["type"] == "BASE_TABLE" and table["table_name"].lower() in relations)
            shape = relations[table["table_name"].lower()]
        shape = _renamed(shape, table["column_name_alias"])
        return _Scope(list(shape), {(table["alias"] or table.get("table_name", "")).lower(): shape})

    def _join(self, join: Node, relations: Mapping[str, Shape], filters: list[Node]) -> _Scope:
        kind, using = join["join_type"], [name.lower() for name in join["using_columns"]]
        _require(join["ref_type"] in ("REGULAR", "CROSS", "ASOF") and not join["alias"])
        _require(kind in ("INNER", "LEFT", "SEMI", "ANTI"))
        # WHERE ties the sides of a comma join, but not once an outer join has padded them.
        left = self._from(join["left"], relations, filters)
        right = self._from(join["right"], relations, filters if kind == "INNER" else [])
        _require(not left.tables.keys() & right.tables.keys())
        both = _Scope(left.columns + right.columns, left.tables | right.tables)
        self._expressions(join["condition"], relations, both)
        # The last USING column of an ASOF join is an inequality.
        equated = using[:-1] if join["ref_type"] == "ASOF" else using
        columns = [{"class": "COLUMN_REF", "column_names": [name]} for name in equated]
        conditions = [{"type": "COMPARE_EQUAL", "left": column, "right": column} for column in columns]
        conditions += conjuncts(join["condition"])
        self._equates(
            conditions + (filters if join["ref_type"] == "CROSS" else []),
            left,
            right,
            both=both if not using else None,
        )
        if kind in ("SEMI", "ANTI"):
            return left
        right = right.nullable() if kind == "LEFT" else right
        kept = [(name, carried) for name, carried in right.columns if name not in using]
        return _Scope(left.columns + kept, left.tables | right.tables)

    def _equates(
        self,
        conditions: list[Node],
        one: _Scope,
        other: _Scope,
        *,
        both: _Scope | None = None,
        shadowed: bool = False,
    ) -> None:
        parts = set()
        for condition in conditions:
            if condition["type"] != "COMPARE_EQUAL":
                continue
            for own, others in (
                (condition["left"], condition["right"]),
                (condition["right"], condition["left"]),
            ):
                mine, theirs = one.carried(own), other.carried(others)
                if not mine or not theirs or mine.part != theirs.part:
                    continue
                # A name that both sides have does not mean one column of each.
                if shadowed and _shadows(one, others["column_names"]):
                    continue
                if both and not (both.carried(own) and both.carried(others)):
                    continue
                parts.add(mine.part)
        _require(parts == self._parts)

    def _partitions(self, columns: Iterable[Carried | None]) -> None:
        _require({carried.part for carried in columns if carried and carried.always} == self._parts)


def _require(condition: object) -> None:
    if not condition:
        raise NotLocal


def _shadows(inner: _Scope, path: Sequence[str]) -> bool:
    return bool(inner.resolve(path)) or (len(path) > 1 and path[0].lower() in inner.tables)


def _renamed(shape: Shape, names: Sequence[str]) -> Shape:
    renamed = [(name.lower(), carried) for name, (_, carried) in zip(names, shape, strict=False)]
    return renamed + list(shape[len(names) :])


def _output(expression: Node, scope: _Scope) -> Iterator[tuple[str, Carried | None]]:
    if expression["class"] != "STAR":
        # COLUMNS(...) and unnest of a struct can stand for any number of columns.
        for node in nodes(expression, into_subqueries=False):
            _require(node.get("class") != "STAR" and node.get("function_name", "").lower() != "unnest")
        name = expression["alias"] or expression.get("column_names", [""])[-1]
        yield name.lower(), scope.carried(expression)
        return
    _require(
        not any(expression.get(key) for key in ("columns", "expr", "rename_list", "qualified_exclude_list"))
    )
    table = expression["relation_name"].lower()
    _require(not table or table in scope.tables)
    excluded = {name.lower() for name in expression["exclude_list"]}
    replaced = {entry["key"].lower() for entry in expression["replace_list"]}
    for name, carried in scope.tables[table] if table else scope.columns:
        if name not in excluded:
            yield name, None if name in replaced else carried


def _grouped(expression: Node, scope: _Scope, select: Node) -> Carried | None:
    outputs = select["select_list"]
    if expression["class"] == "CONSTANT" and expression["literal"]["kind"] == "INTEGER":
        position = int(expression["literal"]["text"])
        plain = all(output["class"] != "STAR" for output in outputs)
        return scope.carried(outputs[position - 1]) if plain and 0 < position <= len(outputs) else None
    return scope.carried(expression)
