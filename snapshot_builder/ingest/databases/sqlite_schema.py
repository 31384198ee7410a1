"""Listing the tables of a SQLite database, with the keys and references that they declare."""

import re
from itertools import groupby
from typing import Any

import apsw

from snapshot_builder.ingest.databases.reader import ForeignKey, FoundColumn, FoundTable, Original
from snapshot_builder.spec.model import quote

_GENERATED = (2, 3)


def list_tables(connection: apsw.Connection) -> dict[Original, FoundTable]:
    # pragma_table_list marks the shadow tables in which a virtual table keeps its data.
    kinds = dict(_rows(connection, "SELECT name, type FROM pragma_table_list WHERE schema = 'main'"))
    listed = _rows(connection, "SELECT name, sql FROM sqlite_schema WHERE type IN ('table', 'view')")
    tables: dict[Original, FoundTable] = {}
    for name, sql in listed:
        if kinds[name] == "shadow" or name.lower().startswith("sqlite_"):
            continue
        table = tables[(name,)] = FoundTable((name,), quote(name), is_view=kinds[name] == "view")
        try:
            _describe(connection, table, sql)
        except apsw.SQLError as error:
            table.obstacle = f"SQLite cannot read it: {error}"
        if kinds[name] == "virtual":
            table.obstacle = table.obstacle or "It is a virtual table, which may repeat other tables' values"
    # A reference may spell names in another case, and may leave out the parent's columns.
    by_folded = {_folded(name): table for (name,), table in tables.items()}
    for table in tables.values():
        for index, foreign in enumerate(table.foreign_keys):
            if parent := by_folded.get(_folded(foreign.parent[0])):
                spelt = {_folded(column): column for column in parent.columns}
                to = tuple(spelt.get(_folded(column), column) for column in foreign.to) or parent.key
                table.foreign_keys[index] = foreign._replace(parent=parent.original, to=to)
    return tables


def _rows(connection: apsw.Connection, sql: str, values: tuple[str, ...] = ()) -> list[Any]:
    return connection.execute(sql, values).fetchall()


def _folded(name: str) -> bytes:
    return name.encode().lower()


def _describe(connection: apsw.Connection, table: FoundTable, sql: str) -> None:
    columns = _rows(
        connection,
        'SELECT name, type, "notnull", pk, hidden FROM pragma_table_xinfo(?) WHERE hidden <> 1',
        table.original,
    )
    names = [column[0] for column in columns]
    for index, (name, declared, required, _, hidden) in enumerate(columns):
        inputs = _named_in_definition(sql, index, names) - {name} if hidden in _GENERATED else frozenset()
        table.columns[name] = FoundColumn(name, declared, bool(required), inputs=inputs)
    table.key = tuple(name for _, name in sorted((column[3], column[0]) for column in columns if column[3]))
    pairs = _rows(
        connection,
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq',
        table.original,
    )
    for _, group in groupby(pairs, key=lambda pair: pair[0]):
        _, parents, own, to = zip(*group, strict=True)
        table.foreign_keys.append(ForeignKey(own, parents[:1], () if None in to else to))
    indexed = _rows(
        connection,
        "SELECT list.name, part.name FROM pragma_index_list(?) AS list, pragma_index_info(list.name) AS part "
        "WHERE NOT list.partial ORDER BY list.name, part.seqno",
        table.original,
    )
    for _, group in groupby(indexed, key=lambda pair: pair[0]):
        table.indexes.append(tuple(column for _, column in group))
    if table.is_view:
        table.reads = _tables_read(connection, table)


def _named_in_definition(sql: str, position: int, names: list[str]) -> frozenset[str]:
    """List the columns that one column's definition mentions. No pragma gives a generated column's SQL."""
    quoted = r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]"""
    depth, index, words = 0, 0, set()
    for token in re.findall(rf"--[^\n]*|/\*.*?\*/|{quoted}|[\w$]+|\S", sql, re.DOTALL):
        depth += (token == "(") - (token == ")")
        index += token == "," and depth == 1
        if index == position and depth > 1:
            words.add(_folded(token[1:-1].replace(token[0] * 2, token[0]) if token[0] in '"`[' else token))
    return frozenset(name for name in names if _folded(name) in words)


def _tables_read(connection: apsw.Connection, view: FoundTable) -> frozenset[Original]:
    read: set[Original] = set()

    def note(action: int, table: str | None, *_: str | None) -> int:
        if action == apsw.SQLITE_READ and table:
            read.add((table,))
        return apsw.SQLITE_OK

    connection.authorizer = note
    try:
        connection.execute(f"SELECT * FROM {view.relation} LIMIT 0", can_cache=False).fetchall()
    finally:
        connection.authorizer = None
    return frozenset(read - {view.original})
