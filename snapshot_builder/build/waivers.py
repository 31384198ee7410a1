"""Setting aside the offending rows that an operator has waived."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snapshot_builder.engine.database import Database, column_list, equal_columns
from snapshot_builder.engine.table_files import TableFiles, scope_columns
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import WaivedRow
from snapshot_builder.spec.model import RESERVED_PREFIX, literal, quote
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.history import History

_KEYS, _BREACHES = f"{RESERVED_PREFIX}_waived", f"{RESERVED_PREFIX}_breaches"
# A key's values as text, which is how operators type them.
Key = dict[str, str]


class Breach(NamedTuple):
    """How one row of a table broke a rule in a refused build."""

    # The offending rows that have its key, each as JSON, and their digest.
    rows: list[str]
    digest: str
    position: int
    cutoff: str


@dataclass(frozen=True)
class Waivable:
    """A rule whose offending rows have the key of a table."""

    rule: str
    table: str
    key: tuple[str, ...]
    # The table's columns that bear on it. A `sql` rule's own columns count as well.
    columns: tuple[str, ...]
    is_check: bool
    history: History
    cutoff: datetime

    def set_aside(self, database: Database, offenders: str) -> list[Key]:
        """Delete the offending rows that are waived with these very values, and return their keys."""
        self._gather(database, offenders)
        waivers = [
            each
            for each in self.history.waivers
            if (each.rule, each.table, tuple(each.key)) == (self.rule, self.table, self.key)
        ]
        keys = pa.array([list(each.key.values()) for each in waivers], pa.list_(pa.string()))
        database.register(
            _KEYS, pa.table({"key": keys, "digest": pa.array([w.values for w in waivers], pa.string())})
        )
        gone = database.execute(f"""
            DELETE FROM {_BREACHES} AS breach WHERE EXISTS (
                FROM {_KEYS} AS waiver
                WHERE waiver.key = breach.key AND coalesce(waiver.digest, breach.digest) = breach.digest)
            RETURNING key""").fetchall()
        waived = [dict(zip(self.key, values, strict=True)) for (values,) in sorted(gone)]
        if waived:
            database.execute(f"DELETE FROM {offenders} WHERE {has_key(database, waived)}")
        return waived

    def keep_breaches(self, database: Database, folder: Path) -> None:
        """Keep what the refusal showed, for the waiver that may follow it."""
        sql = f"SELECT *, {self.history.position} AS position, {literal(utc_text(self.cutoff))} AS cutoff"
        pq.write_table(
            database.sql(f"{sql} FROM {_BREACHES}").to_arrow_table(), breaches_path(folder, self.rule)
        )

    def _gather(self, database: Database, offenders: str) -> None:
        own = [] if self.is_check else database.table(offenders).columns
        values = {name.lower(): f"found.{quote(name)}" for name in own}
        # A rule that returns only the key says nothing of the values, so all of the row's count.
        is_bare = not self.is_check and len(own) == len(self.key)
        joined, alias = "", "found" if self.is_check else "whole"
        if not self.is_check and self.columns:
            joined = f"LEFT JOIN {quote(self.table)} AS whole ON {equal_columns('found', self.key, 'whole', self.key)}"
        columns = database.table(quote(self.table)).columns if is_bare and joined else self.columns
        values = {name.lower(): f"{alias}.{quote(name)}" for name in columns} | values
        pairs = (
            f"{literal(n)}, {v}::VARCHAR"
            for n, v in sorted(values.items())
            if n not in map(str.lower, self.key)
        )
        key = ", ".join(f"found.{quote(name)}::VARCHAR" for name in self.key)
        database.execute(f"""
            CREATE OR REPLACE TABLE {_BREACHES} AS
            SELECT key, list(cells ORDER BY cells) AS rows, sha256(string_agg(cells, '' ORDER BY cells)) AS digest
            FROM (SELECT [{key}] AS key, json_object({", ".join(pairs)})::VARCHAR AS cells
                  FROM {offenders} AS found {joined})
            GROUP BY key""")


def breaches_path(folder: Path, rule: str) -> Path:
    return folder / f"{rule}.parquet"


def breaches_in(path: Path, key: Key) -> list[Breach]:
    if not path.is_file():
        return []
    table = pq.ParquetFile(path).read()
    texts = pc.binary_join(table["key"], "\0")
    return [
        Breach(**row)
        for row in table.filter(pc.equal(texts, "\0".join(key.values()))).drop("key").to_pylist()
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
