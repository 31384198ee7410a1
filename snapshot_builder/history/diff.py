"""The rows that differ between two snapshots, by key and column."""

from collections.abc import Collection, Iterable
from typing import Any, Literal

from pydantic import Field

from snapshot_builder.engine.database import Database, column_list, connect, one_row
from snapshot_builder.engine.offenders import shown
from snapshot_builder.history.causes import Causes
from snapshot_builder.history.provenance import Step
from snapshot_builder.history.row_causes import LISTED, RowCauses
from snapshot_builder.history.sides import Side
from snapshot_builder.spec.errors import Invalid, MissingData, listing, suggestion
from snapshot_builder.spec.grants import Columns
from snapshot_builder.spec.model import Frozen, quote


class RowChange(Frozen):
    change: Literal["added", "removed", "changed"]
    key: dict[str, Any]
    # For a changed row, only the columns that differ.
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    causes: list[Step] = []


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
    # The sources whose events cannot be traced to single rows. Each row then has all their changes as causes,
    # or none of them for a caller who does not see everything.
    untraced: list[str] = []
    # Those of all its differing rows, listed or not, where the comparison is for an answer.
    causes: list[Step] = Field([], exclude=True)

    @property
    def differing(self) -> int:
        return self.added + self.removed + self.changed


class Diff(Frozen):
    before: str
    after: str
    tables: dict[str, TableDiff]
    causes: list[Step]
    # That a side is reconstructed, and what could not be compared for that reason.
    remarks: list[str] = []


def diff(
    before: Side,
    after: Side,
    only: Collection[str],
    limit: int,
    *,
    columns: Columns | None = None,
    told_to: tuple[Side, Side] | None = None,
) -> Diff:
    """With `columns`, a row has changed only if one of those has. `told_to` may be the sides of a wider grant."""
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
    tables, relations = {}, {}
    with after.store.writing() as (store, scratch), connect(scratch, store.disk.root) as database:
        for number, name in enumerate(each for each in names if not only or each in only):
            relation, watched = f"differences_{number}", columns[name] if columns else None
            tables[name], has_rows = _compare(database, name, before, after, limit, relation, watched)
            relations.update({name: relation} if has_rows else {})
        causes = Causes(
            database, told_to or (before, after), {n: _comparable(n, before, after) for n in relations}
        )
        steps = causes.of_comparison({name: _versions(each) for name, each in relations.items()})
        by_row = RowCauses(causes)
        for name, relation in relations.items():
            # For an answer, the rows beyond the limit count as one more.
            first = f"least(row_number() OVER (ORDER BY identity) - 1, {limit})"
            database.execute(
                f"CREATE TABLE {relation}_listed AS SELECT *, {first} AS {LISTED} FROM {relation}"
                + ("" if columns else f" QUALIFY {LISTED} < {limit}")
            )
            traced = by_row.of(name, _versions(f"{relation}_listed", LISTED))
            rows = [
                row.model_copy(update={"causes": in_order([*traced.by_row[at], *traced.shared])})
                for at, row in enumerate(tables[name].rows)
            ]
            every = in_order([*traced.shared, *(step for each in traced.by_row.values() for step in each)])
            tables[name] = tables[name].model_copy(
                update={"rows": rows, "untraced": traced.untraced, "causes": every}
            )
    old, new = (side.snapshot.manifest.snapshot for side in (before, after))
    return Diff(before=old, after=new, tables=tables, causes=steps, remarks=_remarks(before, after))


def in_order(steps: Iterable[Step]) -> list[Step]:
    """List each step once, in the journal's order, and then the contract's edits."""
    return sorted(dict.fromkeys(steps), key=lambda step: (step.entry is None, step.entry or 0))


def _versions(differences: str, *more: str) -> str:
    """Name a relation of the differing rows, each as it was and as it is."""
    kept = "".join(f", {name}" for name in more)
    both = f"SELECT old AS cells{kept} FROM {differences} UNION ALL SELECT new{kept} FROM {differences}"
    return f"(SELECT unnest(cells){kept} FROM ({both}) WHERE cells IS NOT NULL)"


def _comparable(name: str, before: Side, after: Side) -> tuple[str, ...]:
    old, new = (side.tables[name].columns for side in (before, after))
    alike = (each for each in new if each in old and old[each].type == new[each].type)
    return tuple(
        each for each in alike if not any(side.unknown.gap(name, [each]) for side in (before, after))
    )


def _remarks(*sides: Side) -> list[str]:
    remarks = dict.fromkeys(
        f"{side.snapshot.manifest.snapshot}: {each}"
        for side in sides
        for each in side.snapshot.manifest.reconstruction
    )
    unknown = dict.fromkeys(name for side in sides if not side.access for name in side.unknown.names())
    return [*remarks, *([f"Not known, so not compared: {listing(unknown, 20)}."] if unknown else [])]


def _compare(
    database: Database,
    name: str,
    before: Side,
    after: Side,
    limit: int,
    differences: str,
    watched: Collection[str] | None,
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
    differs = " OR ".join(
        ["old.cells IS DISTINCT FROM new.cells"]
        if watched is None
        else [
            "old.cells IS NULL OR new.cells IS NULL",
            *(f"old.cells.{quote(c)} IS DISTINCT FROM new.cells.{quote(c)}" for c in shared if c in watched),
        ]
    )
    database.execute(f"""
        CREATE TABLE {differences} AS
        SELECT coalesce(old.identity, new.identity) AS identity, old.cells AS old, new.cells AS new
        FROM ({sides[0]}) AS old FULL JOIN ({sides[1]}) AS new ON old.identity IS NOT DISTINCT FROM new.identity
        WHERE {differs}""")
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
