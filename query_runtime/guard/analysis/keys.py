"""What the contract and the grant say about a source's rows: unique columns, and constant ones."""

from collections.abc import Collection
from typing import NamedTuple
from weakref import WeakKeyDictionary

from query_runtime.catalog import Catalog
from query_runtime.guard.analysis.collations import BINARY, NORMAL_FORMS
from query_runtime.guard.analysis.variables import Variable, column_variable, compared_column
from query_runtime.guard.tree import Node, Query, Source
from snapshot_builder.spec.contract import Contract


class TableKeys(NamedTuple):
    # Hidden columns count too: a grant that hides the tenant's column may still hold it constant.
    key: tuple[str, ...]
    # Other columns that are unique where none of them is NULL.
    unique: list[tuple[str, ...]]
    # Each column that the grant leaves one value, with its dimension.
    held: dict[str, str]


_KEYS: WeakKeyDictionary[Catalog, dict[str, TableKeys]] = WeakKeyDictionary()


def table_keys(catalog: Catalog, name: str) -> TableKeys:
    known, contract = _KEYS.setdefault(catalog, {}), catalog.contract
    if name not in known:
        table = contract.tables.get(name) or catalog.tables[name]
        own = [each for each in table.references.values() if not each.guess]
        incoming = (each for other in contract.tables.values() for each in other.references.values())
        unique = [each.columns for each in own if each.cardinality == "one_to_one"]
        unique += [each.to for each in incoming if each.table == name and each.to and not each.guess]
        holders = {
            holding_column(contract, name, dimension) if name in contract.tables else dimension: dimension
            for dimension in contract.scope
            if catalog.access.only_value(dimension) is not None
        }
        known[name] = TableKeys(
            table.key, unique, {column: each for column, each in holders.items() if column}
        )
    return known[name]


def holding_column(contract: Contract, table: str, dimension: str) -> str | None:
    """Name the table's column that holds a dimension's value, be it as part of a reference to a parent."""
    link = contract.link(table, dimension)
    if link is None:
        return contract.tables[table].reach(dimension).column
    held = None if link.to_many else holding_column(contract, link.table, dimension)
    return link.columns[link.other_columns.index(held)] if held in link.other_columns else None


def columns_of_one_row(catalog: Catalog, key: Node, other: Node) -> list[tuple[Variable, Variable]]:
    """Pair the columns of two readings of a table, if these equal values are its key in both.

    The least or greatest key of a group names a row of that group, so it has the group's columns.
    """
    source = key.source
    if not (source and source.table):
        return []
    while other.op == "column" and len(other.feeds) == 1 and not (other.source and other.source.recursive):
        other = other.feeds[0]
    group = None
    if other.aggregation and other.aggregation.partition is None and other.name in ("min", "max"):
        group, other = other.aggregation.select.group, other.args[0]
    if not other.source or other.source is source or other.label != key.label:
        return []
    known = table_keys(catalog, source.table_name)
    if set(known.key).difference(known.held) != {key.name}:
        return []
    if group is None:
        return [
            (column_variable(source, name), column_variable(other.source, name))
            for name in source.table.columns
        ]
    names = [each.name for each in group if each.source is other.source]
    return [(compared_column(source, name), compared_column(other.source, name)) for name in names]


def is_written_out(query: Query) -> bool:
    """Whether a query only lists rows, as VALUES does."""
    return not any(arm.sources for arm in query.arms)


def has_distinct_rows(query: Query, positions: Collection[int], collation: str = BINARY) -> bool:
    """Whether the written-out rows differ in these columns. A parameter might equal anything."""
    rows = [[arm.outputs[position].node for position in positions] for arm in query.arms]
    if any(node.op != "literal" for row in rows for node in row):
        return False
    normal = NORMAL_FORMS[collation]
    return len({tuple(normal(_as_compared(node.value)) for node in row) for row in rows}) == len(rows)


def _as_compared(value: object) -> str:
    # Affinity can make 1 and '1' match the same row.
    return str(int(value)) if isinstance(value, int | float) and value % 1 == 0 else str(value)


def may_be_unique(source: Source, columns: Collection[str], held: Collection[str]) -> bool:
    """Whether nothing known says that a source without a key repeats these columns' values."""
    if source.table:
        many = (each for each in source.table.references.values() if each.cardinality == "many_to_one")
        return bool(columns) and not any(set(columns) <= {*each.columns, *held} for each in many)
    if source.query and is_written_out(source.query):
        positions = [position for name, position in source.columns.values() if name in columns]
        is_literal = all(
            arm.outputs[at].node.op == "literal" for arm in source.query.arms for at in positions
        )
        return bool(columns) and (not is_literal or has_distinct_rows(source.query, positions))
    return bool(columns)
