"""What today's contract protects that an old snapshot, built with an earlier one, does not."""

import re

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.tables import Table


def scope_has_moved(table: str, dimension: str, today: Contract, built_with: Contract) -> bool:
    """Whether the old rows' scope is not what today's contract would give them."""
    before, now = built_with.tables[table].reach(dimension), today.tables[table].reach(dimension)
    if now.public or before.restricted:
        return False
    if before.column and now.column:
        old, new = built_with.tables[table], today.tables[table]
        # It was only renamed if one column is gone, the other is new, and both come from the same place.
        return before.column != now.column and (
            before.column in new.columns
            or now.column in old.columns
            or _origin(old, before.column) != _origin(new, now.column)
        )
    link = built_with.link(table, dimension)
    return (
        link is None
        or link != today.link(table, dimension)
        or scope_has_moved(link.table, dimension, today, built_with)
    )


def _origin(table: Table, column: str) -> str:
    aliased = re.search(rf'(\w+)"?\s+AS\s+"?{re.escape(column)}(?!\w)', table.sql, re.IGNORECASE)
    return (aliased[1] if aliased else table.columns[column].original or column).lower()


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
