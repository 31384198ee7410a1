"""The examples that one caller may be shown."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from query_runtime.ask.context.examples import Example, Examples
from query_runtime.ask.context.redaction import redactor_for
from query_runtime.catalog import Catalog, View
from query_runtime.guard.check import check_query
from query_runtime.guard.checked import CheckedQuery
from query_runtime.guard.parse.tokens import scan
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.spec.grants import EVERYTHING, Columns


class VisibleExample(NamedTuple):
    example: Example
    reads: Columns


def check_example(example: Example, catalog: Catalog) -> CheckedQuery:
    parameters = {token.text for token in scan(example.sql) if token.kind == "parameter"}
    return check_query(example.sql, catalog, has_window=bool(parameters & {"start_utc", "end_utc"}))


def visible_examples(examples: Examples, view: View) -> list[VisibleExample]:
    """Keep the examples that the caller could run, and that hold no name or scope value beyond the grant."""
    if not examples.examples:
        return []
    catalog, redactor = view.catalog, redactor_for(view)
    dimensions = _dimensions_by_column(catalog)
    usable = []
    for example in examples.examples:
        try:
            checked = check_example(example, catalog)
            stated = _stated_scope(checked.sql, dimensions)
        except (StillframeError, sqlglot.errors.SqlglotError):
            continue
        unbound = [each for each in catalog.contract.scope if catalog.access.only_value(each) is None]
        if (
            checked.parameters.keys().isdisjoint(unbound)
            and _granted(stated, catalog)
            and not redactor.is_foreign(f"{example.question} {example.sql}")
            and not redactor.reveals(f"{example.question} {_free_text(example.sql)}")
        ):
            usable.append(VisibleExample(example, checked.reads))
    return usable


def _free_text(sql: str) -> str:
    """Leave out the keywords and functions, so that a hidden column named `count` hides no example."""
    kept, position, tokens = [], 0, scan(sql)
    for token, following in pairwise(tokens):
        if token.kind == "word" and (following.key in ("(", "by") or token.key in ("end", "limit", "desc")):
            kept.append(sql[position : token.start])
            position = token.end
    return " ".join([*kept, sql[position:]])


def _dimensions_by_column(catalog: Catalog) -> dict[str, str]:
    holders = {column.lower(): each for (_, column), each in catalog.scope_holders.items()}
    return holders | {dimension.lower(): dimension for dimension in catalog.contract.scope}


def _stated_scope(sql: str, by_column: Mapping[str, str]) -> dict[str, set[str]]:
    """Find the literals that SQL may compare with each scope dimension. In doubt, a literal counts."""
    tree = sqlglot.parse_one(sql, read="sqlite")
    dimensions = dict(by_column)
    for alias in reversed(list(tree.find_all(exp.Alias))):
        if isinstance(alias.this, exp.Column) and alias.this.name.lower() in dimensions:
            dimensions[alias.alias.lower()] = dimensions[alias.this.name.lower()]

    def named_in(node: exp.Expr) -> Iterator[str]:
        names = (each.name.lower() for each in node.find_all(exp.Identifier) if not _is_counted(each))
        return (dimensions[name] for name in names if name in dimensions)

    stated = defaultdict(set)
    for literal in tree.find_all(exp.Literal):
        owner = literal.find_ancestor(exp.Predicate, exp.Case, exp.Select, exp.Values)
        if isinstance(owner, exp.Predicate):
            beside: exp.Expr | None = owner
        elif isinstance(owner, exp.Case):
            beside = owner.this
        else:
            # A listed or selected constant can be joined with any column.
            listed = isinstance(owner, exp.Values) or isinstance(literal.parent, exp.Alias | exp.Select)
            beside = tree if listed and owner is not tree and not literal.find_ancestor(exp.Exists) else None
        for dimension in named_in(beside) if beside else ():
            stated[dimension].add(literal.name)
    return stated


def _granted(stated: Mapping[str, set[str]], catalog: Catalog) -> bool:
    return any(
        all(
            grant[each] == EVERYTHING or values <= set(map(str, grant[each]))
            for each, values in stated.items()
        )
        for grant in catalog.access.grants
    )


def _is_counted(name: exp.Identifier) -> bool:
    """Whether only the number of its values is compared, as in count(DISTINCT customer_id) > 1."""
    return isinstance(name.find_ancestor(exp.Count, exp.Predicate), exp.Count)
