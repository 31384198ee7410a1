"""Find what a table or column name means, as SQLite would, and explain names that mean nothing."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from weakref import WeakKeyDictionary

from query_runtime.catalog import Catalog
from query_runtime.guard.parse.tokens import fold
from query_runtime.guard.tree import Node, Select, Source, Statement
from snapshot_builder.spec.contract import authorized_relation
from snapshot_builder.spec.errors import Denied, Invalid, Rejected, StillframeError, listing, suggestion

_SYSTEM_PREFIXES = ("sqlite_", "pragma_", "_stillframe")
_SYSTEM_TABLES = ("dbstat", "json_each", "json_tree", "jsonb_each", "jsonb_tree", "generate_series")
_TABLES_BY_FOLDED_NAME: WeakKeyDictionary[Catalog, dict[str, str]] = WeakKeyDictionary()


@dataclass(slots=True)
class Scope:
    """The names that an expression can use."""

    select: Select
    outer: "Scope | None"
    # Empty while the select list itself is read, since it cannot use its own aliases.
    aliases: dict[str, Node] = field(default_factory=dict)

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer


@lru_cache(maxsize=2048)
def column_index(names: tuple[str, ...]) -> Mapping[str, tuple[str, int]]:
    return {fold(name): (name, position) for position, name in enumerate(names)}


def subquery_columns(names: Sequence[str]) -> Mapping[str, tuple[str, int]]:
    """Name a subquery's columns as SQLite does: a repeated `id` becomes `id:1`."""
    columns: dict[str, tuple[str, int]] = {}
    repeats: dict[str, int] = {}
    for position, given in enumerate(names):
        name = f"column{position + 1}" if fold(given) in ("true", "false") else given
        while fold(name) in columns:
            stem, colon, number = name.rpartition(":")
            stem = stem if colon and (not number or number.isdigit()) else name
            repeats[fold(stem)] = repeats.get(fold(stem), 0) + 1
            name = f"{stem}:{repeats[fold(stem)]}"
        columns[fold(name)] = (name, position)
    return columns


def find_table(statement: Statement, first: int, index: int, cte_names: Iterable[str]) -> str:
    """Return the catalog's name for the table at a token. Its database may stand at `first`."""
    catalog, typed = statement.catalog, statement.text.tokens[index].text
    if first != index and (database := fold(statement.text.tokens[first].text)) != "main":
        typed = f"{database}.{typed}"
    if catalog not in _TABLES_BY_FOLDED_NAME:
        _TABLES_BY_FOLDED_NAME[catalog] = {fold(name): name for name in catalog.tables}
    folded = fold(typed)
    if name := _TABLES_BY_FOLDED_NAME[catalog].get(folded):
        return name
    place = statement.text.excerpt(first, index)
    granted = f"Your tables are: {listing(catalog.tables)}."
    known = (*catalog.contract.tables, *map(authorized_relation, catalog.contract.scope))
    if hidden := next((each for each in known if fold(each) == folded), None):
        catalog.require_open(hidden)
        table = catalog.contract.tables.get(hidden)
        if table and any(table.reach(each).restricted for each in catalog.granted_values):
            granted = (
                f'Its `scope` in the contract is `restricted`, so only a grant of "*" reads it. {granted}'
            )
        raise Denied("table_not_granted", f"The table {place} is not granted to you. {granted}")
    if folded.startswith(_SYSTEM_PREFIXES) or folded in _SYSTEM_TABLES:
        raise system_table(statement, index, index)
    hint = suggestion(typed, (*catalog.tables, *cte_names)) or f" {granted}"
    raise Invalid("unknown_table", f"There is no table {place}.{hint}")


def system_table(statement: Statement, first: int, last: int) -> Rejected:
    return Rejected(
        "system_table",
        f"{statement.text.excerpt(first, last)} is a system table, a table-valued function or in another "
        f"database. Read only your tables: {listing(statement.catalog.tables)}. For another cutoff's, use `attach`.",
    )


def column_of(statement: Statement, source: Source, folded: str, first: int, last: int) -> Node:
    name, position = source.columns[folded]
    node = Node("column", first, last, name=name, source=source)
    if source.table:
        statement.reads[source.table_name].add(name)
    elif source.query and not source.recursive:
        node.feeds = source.query.feeds(position)
        statement.budget.spend(len(node.feeds))
    return statement.add(node)


def column_among(
    statement: Statement, sources: Sequence[Source], folded: str, first: int, last: int
) -> Node | None:
    """Find a column among the sources of one FROM clause, where USING may have merged several."""
    matches: list[Source] = []
    for source in sources:
        if folded not in source.columns:
            continue
        merge = source.merged.get(folded)
        if not matches or merge == "full":
            matches.append(source)
        elif merge == "right":
            matches = [source]
        elif merge is None:
            raise Invalid(
                "ambiguous_column",
                f"The column {statement.text.excerpt(first, last)} is in both "
                f"{matches[0].alias or 'a subquery'} and {source.alias or 'a subquery'}. "
                "Put the table's name or a distinct alias before it.",
            )
    columns = [column_of(statement, source, folded, first, last) for source in matches]
    if len(columns) > 1:
        return statement.add(Node("call", first, last, columns, name="coalesce"))
    return columns[0] if columns else None


def find_column(statement: Statement, scope: Scope, first: int, last: int) -> Node | None:
    """Resolve `column` or `table.column`, innermost query first, and in each columns before aliases."""
    tokens = statement.text.tokens
    folded = fold(tokens[last].text)
    for level in scope.outwards():
        sources = level.select.sources
        statement.budget.spend(len(sources))
        if first != last:
            sources = sources_called(sources, tokens[last - 2].text)
        if first < last - 2:
            sources = [each for each in sources if each.database in ("", fold(tokens[first].text))]
        if node := column_among(statement, sources, folded, first, last):
            return node
        if first == last and (target := level.aliases.get(folded)):
            return statement.add(Node("alias", first, last, feeds=(target,)))
        # Looking further out would quietly give the name another meaning than the author's.
        refuse_hidden_column(statement, [source.table_name for source in sources], first, last)
    return None


def sources_called(sources: Sequence[Source], qualifier: str) -> list[Source]:
    folded = fold(qualifier)
    return [source for source in sources if fold(source.alias) == folded]


def refuse_hidden_column(statement: Statement, tables: Sequence[str], first: int, last: int) -> None:
    folded, catalog = fold(statement.text.tokens[last].text), statement.catalog
    for name in tables:
        if name not in catalog.contract.tables:
            continue
        columns, granted = catalog.contract.tables[name].columns, catalog.tables[name].columns
        if len(columns) == len(granted):
            continue
        statement.budget.spend(len(columns) // 10)
        found = column_index(tuple(columns)).get(folded)
        if found and found[0] not in granted:
            raise Denied(
                "column_not_granted",
                f"The column {statement.text.excerpt(first, last)} is not granted to you. "
                f"Your columns of {name} are: {listing(granted, 20)}.",
            )


def _names_in(scope: Scope) -> list[str]:
    levels = list(scope.outwards())
    columns = [name for level in levels for each in level.select.sources for name, _ in each.columns.values()]
    return columns + [alias for level in levels for alias in level.aliases]


def resembles_a_column(statement: Statement, scope: Scope, text: str) -> bool:
    """Whether text is so near a name in scope that it is more likely a slip than a value."""
    names = {fold(name) for name in _names_in(scope) if len(name) < 2 * len(text)}
    statement.budget.spend(len(names) * (5 + len(text) // 4))
    return bool(difflib.get_close_matches(fold(text), names, n=1, cutoff=0.85))


def unknown_column(statement: Statement, scope: Scope, first: int, last: int) -> StillframeError:
    text, names = statement.text, _names_in(scope)
    place = text.excerpt(first, last)
    if first != last:
        sources = [source for level in scope.outwards() for source in level.select.sources]
        qualifier = text.tokens[last - 2].text
        if not (called := sources_called(sources, qualifier)):
            aliases = listing(source.alias for source in sources if source.alias) or "none"
            return Invalid("unknown_table", f"{place} names no table in scope. In scope: {aliases}.")
        names = [name for source in called for name, _ in source.columns.values()]
    # A subquery's star may be what left it out.
    refuse_hidden_column(statement, list(statement.reads), first, last)
    names = [name for name in dict.fromkeys(names) if len(name) <= 255][:2000]
    hint = suggestion(text.tokens[last].text, names) or (f" In scope: {listing(names, 20)}." if names else "")
    quotes = (
        " If it is text, put it in single quotes." if first == last and text.is_double_quoted(last) else ""
    )
    return Invalid("unknown_column", f"There is no column {place}.{hint}{quotes}")
