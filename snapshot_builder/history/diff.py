"""The rows that differ between two snapshots, by key and column."""

from collections.abc import Collection
from typing import Any, Literal

from snapshot_builder.engine.database import Database, column_list, connect, one_row
from snapshot_builder.engine.offenders import shown
from snapshot_builder.history.causes import causes
from snapshot_builder.history.provenance import Step
from snapshot_builder.history.sides import Side
from snapshot_builder.spec.errors import Invalid, MissingData, listing, suggestion
from snapshot_builder.spec.model import Frozen, quote


class RowChange(Frozen):
    change: Literal["added", "removed", "changed"]
    key: dict[str, Any]
    # For a changed row, only the columns that differ.
    before: dict[str, Any] | None
    after: dict[str, Any] | None


class TableDiff(Frozen):
    added: int = 0
    removed: int = 0
    changed: int = 0
    # For each column, in how many rows it changed.
    columns: dict[str, int] = {}
    columns_added: list[str] = []
    columns_removed: list[str] = []
    # The first rows in key order. Without a key, rows are only added and removed.
    rows: list[RowChange] = []


class Diff(Frozen):
    before: str
    after: str
    tables: dict[str, TableDiff]
    causes: list[Step]
    # That a side is reconstructed, and what could not be compared for that reason.
    remarks: list[str] = []


def diff(before: Side, after: Side, only: Collection[str], limit: int) -> Diff:
    names = list({**before.tables, **after.tables})
    for name in only:
        if name not in names:
            raise Invalid("unknown_table", f"Neither snapshot has a table {name!r}.{suggestion(name, names)}")
        for side in (before, after):
            if name in side.unknown.tables:
                raise MissingData(
                    "not_known",
                    f"{name} is not known in {side.snapshot.manifest.snapshot}. {side.unknown.tables[name]}",
                )
    names = [name for name in names if not (before.unknown.gap(name) or after.unknown.gap(name))]
    tables, differing = {}, {}
    with after.store.writing() as (store, scratch), connect(scratch, store.disk.root) as database:
        for number, name in enumerate(each for each in names if not only or each in only):
            relation = f"differences_{number}"
            tables[name], has_rows = _compare(database, name, before, after, limit, relation)
            if has_rows:
                both = f"SELECT old AS cells FROM {relation} UNION ALL SELECT new FROM {relation}"
                differing[name] = f"(SELECT unnest(cells) FROM ({both}) WHERE cells IS NOT NULL)"
        steps = causes(database, before, after, differing)
    old, new = (side.snapshot.manifest.snapshot for side in (before, after))
    return Diff(before=old, after=new, tables=tables, causes=steps, remarks=_remarks(before, after))


def _remarks(*sides: Side) -> list[str]:
    remarks = dict.fromkeys(
        f"{side.snapshot.manifest.snapshot}: {each}"
        for side in sides
        for each in side.snapshot.manifest.reconstruction
    )
    unknown = dict.fromkeys(name for side in sides if not side.access for name in side.unknown.names())
    return [*remarks, *([f"Not known, so not compared: {listing(unknown, 20)}."] if unknown else [])]


def _compare(
    database: Database, name: str, before: Side, after: Side, limit: int, differences: str
) -> tuple[TableDiff, bool]:
    """Also say whether rows differ, which then stay in the table `differences`."""

    def count(side: Side) -> int:
        rows = side.rows(database, name, "counted") if name in side.tables else "SELECT 1 LIMIT 0"
        return int(one_row(database, f"SELECT count(*) FROM ({rows})")[0])

    old, new = before.tables.get(name), after.tables.get(name)
    unknown = {column for side in (before, after) for column in side.unknown.columns.get(name, ())}
    old_columns, new_columns = (
        {each: column for each, column in table.columns.items() if each not in unknown} if table else {}
        for table in (old, new)
    )
    shared = [column for column in new_columns if column in old_columns]
    counts: dict[str, Any] = {
        "columns_added": [column for column in new_columns if column not in shared],
        "columns_removed": [column for column in old_columns if column not in shared],
    }
    if not (old and new and shared):
        return TableDiff(removed=count(before), added=count(after), **counts), False
    if before.snapshot.manifest.tables[name] == after.snapshot.manifest.tables[name]:
        return TableDiff(**counts), False
    key = old.key if old.key == new.key else ()
    # A column whose type changed is compared as text.
    casts = {c: "" if old_columns[c].type == new_columns[c].type else "::VARCHAR" for c in shared}
    values = ", ".join(f"{quote(column)}{cast} AS {quote(column)}" for column, cast in casts.items())
    sides = []
    for alias, side in (("earlier", before), ("later", after)):
        rows = side.rows(database, name, alias)
        copy = "0" if key else f"row_number() OVER (PARTITION BY {column_list(shared)})"
        sides.append(
            f"SELECT row({column_list(key or shared)}, {copy}) AS identity, "
            f"struct_pack({column_list(shared)}) AS cells FROM (SELECT {values} FROM ({rows}))"
        )
    database.execute(f"""
        CREATE TABLE {differences} AS
        SELECT coalesce(old.identity, new.identity) AS identity, old.cells AS old, new.cells AS new
        FROM ({sides[0]}) AS old FULL JOIN ({sides[1]}) AS new ON old.identity IS NOT DISTINCT FROM new.identity
        WHERE old.cells IS DISTINCT FROM new.cells""")
    both = "old IS NOT NULL AND new IS NOT NULL"
    by_column = ", ".join(
        f"count(*) FILTER ({both} AND old.{quote(c)} IS DISTINCT FROM new.{quote(c)})" for c in shared
    )
    added, removed, changed, *cells = one_row(
        database,
        f"SELECT count(*) FILTER (old IS NULL), count(*) FILTER (new IS NULL), count(*) FILTER ({both}), {by_column} "
        f"FROM {differences}",
    )
    first = database.execute(f"SELECT old, new FROM {differences} ORDER BY identity LIMIT {limit}").fetchall()
    return TableDiff(
        added=added,
        removed=removed,
        changed=changed,
        columns={column: count for column, count in zip(shared, cells, strict=True) if count},
        rows=[_row_change(key, *pair) for pair in first],
        **counts,
    ), bool(added + removed + changed)


def _row_change(key: tuple[str, ...], old: dict[str, Any] | None, new: dict[str, Any] | None) -> RowChange:
    row = new or old or {}
    columns = [name for name in row if name not in key and not (old and new and old[name] == new[name])]
    return RowChange(
        change="changed" if old and new else "added" if new else "removed",
        key={name: shown(row[name]) for name in key},
        before=old and {name: shown(old[name]) for name in columns},
        after=new and {name: shown(new[name]) for name in columns},
    )
