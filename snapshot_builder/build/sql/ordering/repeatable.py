"""A SELECT, prepared so that its rows do not depend on the order of its input."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from itertools import count
from typing import NamedTuple

import duckdb

from snapshot_builder.build.sql.ordering import aggregates as kinds
from snapshot_builder.build.sql.ordering.asof import with_one_match
from snapshot_builder.build.sql.ordering.macros import expand_macros
from snapshot_builder.build.sql.ordering.reals import ADDS_REALS, mark_real_sums
from snapshot_builder.build.sql.ordering.row_keys import RowKeys
from snapshot_builder.build.sql.ordering.tie_breaks import TieBreaker, Ties
from snapshot_builder.build.sql.ordering.unordered import merges_rows, unordered_constructs, uses_rowid
from snapshot_builder.build.sql.scopes import Scope, Uncheckable, table_name, tables_in, transformed_in_scope
from snapshot_builder.build.sql.syntax import Node, Select, bad_sql, duckdb_functions, nodes
from snapshot_builder.build.sql.trees import has_star, name_of, text_of, to_sql, transformed
from snapshot_builder.engine.database import Database
from snapshot_builder.spec.model import RESERVED_PREFIX, quote


class Rewritten(NamedTuple):
    sql: str
    found: TieBreaker


class Repeatable:
    """The relations that the SELECT reads must exist, and the SELECT must bind."""

    def __init__(self, database: Database, written: Select, subject: str) -> None:
        self._database, self._subject = database, subject
        self._rewritten: dict[tuple[Ties, str | None, bool], Rewritten] = {}
        with self._refusing():
            self._prepare(written)

    @classmethod
    def of(cls, database: Database, written: Select, subject: str, prepared: "Prepared") -> "Repeatable":
        """Reuse the work done for the same SELECT over relations of the same types."""
        key = repr((subject, written.sql, [_types_of(database, name) for name in sorted(written.reads)]))
        if key not in prepared:
            prepared[key] = cls(database, written, subject)
        found = copy(prepared[key])
        found._database = database
        return found

    def _prepare(self, written: Select) -> None:
        database, subject = self._database, self._subject
        tree = expand_macros(written.tree)
        self.merges_rows = merges_rows(tree)
        # TRY could swallow the failures by which a rewritten SELECT reports a tie or an extreme real.
        self.can_signal = not any(node.get("type") == "OPERATOR_TRY" for node in nodes(tree))
        columns = {
            name.lower() for read in written.reads if uses_rowid(tree) for name in _types_of(database, read)
        }
        for problem in unordered_constructs(tree, columns):
            raise bad_sql(subject, f"{problem}, so that its result can be rebuilt.")
        self.depends_on_order = any(map(_may_depend_on_order, nodes(tree)))
        if self.depends_on_order:
            relations = {name: _types_of(database, name) for name in sorted(written.reads)}
            tree = mark_real_sums(database, expand_macros(self._with_names(written.tree)), relations)
            self.depends_on_order = any(map(_may_depend_on_order, nodes(tree)))
        self._tree, self._keys = tree, RowKeys((), ())
        if self.depends_on_order:
            self._tree = transformed_in_scope(tree, Scope(database), with_one_match)
            named = {node["column_names"][-1].lower() for node in nodes(tree) if "column_names" in node}
            self._keys = RowKeys({name.lower() for name in database.sql(written.sql).columns}, named)

    def rewritten(self, ties: Ties, *, only: str | None = None, any_range: bool = False) -> Rewritten:
        if (key := (ties, only, any_range)) not in self._rewritten:
            breaker = TieBreaker(self._keys, *key)
            with self._refusing():
                tree = transformed_in_scope(self._tree, Scope(self._database), breaker.rewritten)
                self._rewritten[key] = Rewritten(to_sql(self._database, tree), breaker)
        return self._rewritten[key]

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Uncheckable as error:
            raise bad_sql(self._subject, str(error)) from None
        except (duckdb.SerializationException, RecursionError):
            problem = "is nested too deeply to be checked for ties. Split it into common table expressions."
            raise bad_sql(self._subject, problem) from None

    def _with_names(self, tree: Node) -> Node:
        """Name each table that has no name, and each column that is named after an expression that may change."""
        numbers = count()

        def name_after_text(items: list[Node]) -> None:
            for item in items:
                if not item["alias"] and not has_star(item) and any(map(_may_change, nodes(item))):
                    item["alias"] = text_of(self._database, item)

        def named(query: Node) -> Node:
            if query.get("type") == "SELECT_NODE":
                for table in tables_in(query["from_table"]):
                    if not table_name(table):
                        table["alias"] = f"{RESERVED_PREFIX}_from_{next(numbers)}"
                name_after_text(query["select_list"])
            elif query.get("type") == "PIVOT" and len(query["aggregates"]) > 1:
                name_after_text(query["aggregates"])
            return query

        result: Node = transformed(tree, named)
        return result


Prepared = dict[str, Repeatable]


def _types_of(database: Database, relation: str) -> dict[str, str]:
    # The tables of a database source are in a schema of its name.
    rows = database.sql(f"FROM {'.'.join(map(quote, relation.split('.', 1)))}")
    return dict(zip(rows.columns, map(str, rows.types), strict=True))


def _may_change(node: Node) -> bool:
    return name_of(node) in duckdb_functions().aggregates or node.get("class") in ("WINDOW", "SUBQUERY")


def _may_depend_on_order(node: Node) -> bool:
    if node.get("class") == "WINDOW" and kinds.counts_rows(node):
        return True
    if kinds.is_aggregate_or_window(node):
        return name_of(node) in kinds.ORDER_SENSITIVE and node.get(ADDS_REALS) is not False
    return bool(
        node.get("ref_type") == "ASOF"
        or node.get("type") == "LIMIT_MODIFIER"
        or node.get("distinct_on_targets")
    )
