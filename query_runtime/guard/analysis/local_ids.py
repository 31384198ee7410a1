"""Which columns hold an id that is unique only within its tenant or parent."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from query_runtime.catalog import Catalog
from query_runtime.guard.analysis.lineage import passed_on, reach
from query_runtime.guard.tree import Node, Source, Statement
from snapshot_builder.spec.contract import Contract

_NUMBERING = ("id", "no", "nr", "num", "number", "seq", "sequence", "position", "pos", "index", "key", "code")
_KNOWN: WeakKeyDictionary[Catalog, dict[tuple[str, str], "LocalId | None"]] = WeakKeyDictionary()


class LocalId(NamedTuple):
    # The table whose rows it numbers.
    entity: str
    # The columns that it needs beside it, in the order of that table's key.
    within: tuple[str, ...]


class IdReading(NamedTuple):
    source: Source
    column: str
    local: LocalId


def columns_spelt(statement: Statement, node: Node) -> list[Node]:
    """List the tables' columns whose value an expression can have, or joins into one text."""
    return [each for each in reach(statement, [node], _pieces) if each.source and not each.feeds]


def _pieces(node: Node) -> Sequence[Node]:
    joins_text = node.op == "call" and node.name in ("concat", "concat_ws", "printf", "format")
    return node.args if joins_text or node.op in ("||", "cast") else passed_on(node)


def id_readings(statement: Statement, node: Node) -> list[IdReading]:
    """List the local ids whose value an expression can have, be it as text."""
    return [
        IdReading(each.source, each.name, local)
        for each in columns_spelt(statement, node)
        if each.source
        and each.column
        and (local := local_id(statement.catalog, each.source.table_name, each.name))
    ]


def local_id(catalog: Catalog, table: str, column: str) -> LocalId | None:
    known = _KNOWN.setdefault(catalog, {})
    if (table, column) not in known:
        is_table = table in catalog.contract.tables
        known[table, column] = _traced(catalog.contract, table, column, frozenset()) if is_table else None
    return known[table, column]


def _traced(contract: Contract, name: str, column: str, visited: frozenset[str]) -> LocalId | None:
    table = contract.tables[name]
    references = [each for each in table.references.values() if column in each.columns and not each.guess]
    for reference in references:
        own = dict(zip(contract.parent_columns(reference), reference.columns, strict=True))
        theirs = next(parent for parent, child in own.items() if child == column)
        if name not in visited and (found := _traced(contract, reference.table, theirs, visited | {name})):
            return (
                LocalId(found.entity, tuple(map(own.__getitem__, found.within)))
                if own.keys() >= set(found.within)
                else None
            )
    # The product of an order's line is a product's id wherever it stands.
    if references or column != _own_part(contract, name):
        return None
    return LocalId(name, tuple(each for each in table.key if each != column))


def _own_part(contract: Contract, name: str) -> str | None:
    """Name the part of a key that numbers the table's own rows, if the other parts say within what."""
    table = contract.tables[name]
    if len(table.key) < 2 or any(
        table.columns[each].type not in ("text", "integer") or table.columns[each].form for each in table.key
    ):
        return None
    referring = {
        column for each in table.references.values() if each.table != name for column in each.columns
    }
    scopes = [column for each in contract.scope if (column := table.reach(each).column) in table.key]
    own = [each for each in table.key if each not in referring]
    # Of scope columns, only the narrowest can be the table's own.
    candidates = [each for each in own if each not in scopes] or [each for each in scopes[-1:] if each in own]
    if not candidates:
        return None
    is_referred_to = any(
        each.table == name and not each.to and not each.guess
        for other in contract.tables.values()
        for each in other.references.values()
    )
    is_per_scope = is_referred_to and set(table.key) <= {*scopes, candidates[-1]}
    return candidates[-1] if is_per_scope or _is_named_for(name, candidates[-1]) else None


def _is_named_for(table: str, column: str) -> bool:
    """Tell line_no of order_lines from its sku, where no reference does."""
    if not (
        numbering := re.fullmatch(
            f"(.*?)(?:{'|'.join(_NUMBERING)})|line", re.sub("[^a-z]", "", column.lower())
        )
    ):
        return False
    stem = numbering[1] or ""
    endings = (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies")
    return stem in ("", "line") or re.sub("[^a-z]", "", table.lower()).endswith(endings)
