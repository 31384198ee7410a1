"""Setting aside the offending rows that an operator has waived."""

from collections.abc import Sequence

import pyarrow as pa

from snapshot_builder.engine.database import Database, column_list
from snapshot_builder.engine.table_files import TableFiles, scope_columns
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import WaivedRow
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.store.history import History

_KEYS = f"{RESERVED_PREFIX}_waived"
# A key's values as text, which is how operators type them.
Key = dict[str, str]


def waived_keys(contract: Contract, history: History, rule: str) -> list[Key]:
    table = contract.rules[rule].table if rule in contract.rules else None
    return [
        waiver.key
        for waiver in history.waivers
        if (waiver.rule, waiver.table) == (rule, table)
        and tuple(waiver.key) == contract.tables[waiver.table].key
    ]


def key_as_text(columns: Sequence[str]) -> str:
    return ", ".join(f"{quote(name)}::VARCHAR" for name in columns)


def has_key(database: Database, keys: Sequence[Key]) -> str:
    """Return a condition that holds for rows with one of these keys. It lasts until the next call."""
    database.register(_KEYS, pa.Table.from_pylist(list(keys)))
    return f"({key_as_text(list(keys[0]))}) IN (FROM {_KEYS})"


def with_scopes(
    database: Database, contract: Contract, rule: str, keys: Sequence[Key], files: TableFiles
) -> list[WaivedRow]:
    """Find whose the waived rows are, so that only callers who can see them are told."""
    table, columns = str(contract.rules[rule].table), list(keys[0])
    scope = scope_columns(contract, table)
    selected = ", ".join(filter(None, [key_as_text(columns), column_list(scope.values())]))
    found = database.execute(
        f"SELECT {selected} FROM ({files.stored_rows()}) WHERE {has_key(database, keys)} ORDER BY ALL"
    )
    scopes: dict[tuple[str, ...], list[dict[str, str | int | None]]] = {}
    for row in found.fetchall():
        scopes.setdefault(row[: len(columns)], []).append(dict(zip(scope, row[len(columns) :], strict=True)))
    return [
        WaivedRow(rule=rule, table=table, key=key, scopes=scopes.get(tuple(key.values()), ())) for key in keys
    ]
