"""What today's contract protects that an old snapshot, built with an earlier one, does not."""

import re
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from snapshot_builder.spec.contract import Contract


def scope_has_moved(table: str, dimension: str, today: Contract, built_with: Contract) -> bool:
    """Whether the old rows' scope is not what today's contract would give them."""
    before, now = built_with.tables[table].reach(dimension), today.tables[table].reach(dimension)
    if now.public or before.restricted:
        return False
    if before.column and now.column:
        old, new = built_with.tables[table], today.tables[table]
        if before.column != now.column and (before.column in new.columns or now.column in old.columns):
            return True
        was, has_become = (
            (each.sql, (each.columns[column].original or column).lower())
            for each, column in ((old, before.column), (new, now.column))
        )
        return was != has_become and _origins(*was) != _origins(*has_become)
    link = built_with.link(table, dimension)
    return (
        link is None
        or link != today.link(table, dimension)
        or scope_has_moved(link.table, dimension, today, built_with)
    )


@lru_cache(maxsize=1024)
def _origins(sql: str, column: str) -> frozenset[str]:
    """Name the columns that a table's SQL computes one from, through any aliases."""
    try:
        aliases = [
            alias for tree in sqlglot.parse(sql, "duckdb") if tree for alias in tree.find_all(exp.Alias)
        ]
    except SqlglotError:
        # What cannot be read counts as changed by any edit.
        return frozenset({sql, column})
    reads: dict[str, set[str]] = {}
    for alias in aliases:
        reads.setdefault(alias.alias.lower(), set()).update(
            c.name.lower() for c in alias.find_all(exp.Column)
        )
    found = set(reads.get(column, {column}))
    while more := {name for each in found for name in reads.get(each, ())} - found:
        found |= more
    return frozenset(found)


def unmasked_columns(today: Contract, built_with: Contract) -> set[tuple[str, str]]:
    """Find the old columns that may hold, in the clear, what is masked today. Names stand in for lineage."""
    secret, plain = set[str](), set[str]()
    for name, source in built_with.sources.items():
        now = today.sources.get(name, source)
        # What is gone may live on under a new name, as may its whole source.
        successors = [now] if name in today.sources else today.sources.values()
        masked = {key for each in successors for key, field in each.fields.items() if field.mask}
        kept = {key for each in successors for key in each.fields}
        for field_name, field in source.fields.items():
            may_be_renamed = field_name not in kept and field.type == "text" and masked - source.fields.keys()
            masked_since = not field.mask and (field_name in masked or may_be_renamed)
            (secret if masked_since else plain).add(field_name.lower())
        for table in built_with.dumped_tables(name):
            for column in built_with.tables[table].columns:
                masked_since = column in now.mask.get(table, ()) and column not in source.mask.get(table, ())
                (secret if masked_since else plain).add(column.lower())
    found: set[tuple[str, str]] = set()
    while secret:
        mentions = re.compile("|".join(map(re.escape, secret)), re.IGNORECASE)
        more = {
            (name, column_name)
            for name, table in built_with.tables.items()
            for column_name, column in table.columns.items()
            if column_name.lower() in secret
            or (column.type == "text" and column_name.lower() not in plain and mentions.search(table.sql))
        } - found
        found |= more
        secret = {column.lower() for _, column in more}
    return found
