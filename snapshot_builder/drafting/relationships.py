"""The references of a draft: those that the database declares and the data satisfies, and guesses."""

import re
from collections import defaultdict
from collections.abc import Iterator

from snapshot_builder.drafting.drafted_table import Data, DraftedTable
from snapshot_builder.drafting.keys import filled, repeats, unusable
from snapshot_builder.ingest.databases.reader import ForeignKey, Original
from snapshot_builder.ingest.databases.selection import Remark, usable_names
from snapshot_builder.spec.errors import counted, listing
from snapshot_builder.spec.tables import Reference


def declare_references(data: Data, tables: dict[Original, DraftedTable]) -> None:
    parents = _parents_by_column_name(tables)
    for table in tables.values():
        references = []
        for foreign in dict.fromkeys(table.found.foreign_keys):
            if fault := _broken(data, table, foreign, tables.get(foreign.parent)):
                subject = f"The reference from ({listing(foreign.columns)}) to {'.'.join(foreign.parent)}"
                message = f"{subject} is not declared: {fault}."
                table.remarks.append(Remark(kind="not_declared", table=table.name, message=message))
            else:
                references.append(_reference(table, foreign, tables[foreign.parent], guess=False))
        for foreign, parent in _guesses(table, parents):
            if not _broken(data, table, foreign, parent):
                references.append(_reference(table, foreign, parent, guess=True))
                message = (
                    f"By its name and values it refers to {parent.name}. To confirm that, remove `guess`."
                )
                column = table.names[foreign.columns[0]]
                table.remarks.append(Remark(kind="guessed", table=table.name, column=column, message=message))
        # `children: TABLE.REFERENCE` splits at the last dot.
        names = usable_names(["_".join(each.columns).replace(".", "_") for each in references])
        table.references = dict(zip(names, references, strict=True))


def _reference(table: DraftedTable, foreign: ForeignKey, parent: DraftedTable, *, guess: bool) -> Reference:
    columns, to = table.named(foreign.columns), parent.named(foreign.to)
    key = parent.named(parent.key)
    if sorted(to) == sorted(key):
        columns = tuple(columns[to.index(part)] for part in key)
        # A contract takes the parent's own names in another order for a slip, unless `to` spells them out.
        to = key if columns != key and set(columns) == set(key) else ()
    return Reference(table=parent.name, columns=columns, to=to, guess=guess)


def _broken(data: Data, table: DraftedTable, foreign: ForeignKey, parent: DraftedTable | None) -> str | None:
    if parent is None:
        return "that table is missing or left out"
    if len(foreign.to) != len(foreign.columns):
        return f"it does not fit the key of {parent.name}"
    if fault := unusable(table, foreign.columns) or unusable(parent, foreign.to):
        return fault
    own = [table.readings[column] for column in foreign.columns]
    other = [parent.readings[column] for column in foreign.to]
    for one, another in zip(own, other, strict=True):
        if one.type != another.type:
            return f"it compares {one.type} with {another.type}"
        if one.collation not in (None, another.collation):
            return "the columns have different collations"
    if set(foreign.to) != set(parent.key) and (fault := repeats(data, parent, foreign.to)):
        return fault
    (orphans,) = data.row(
        f"SELECT count(*) FROM (SELECT {', '.join(reading.sql for reading in own)} FROM {table.found.relation} "
        f"WHERE {filled(table, foreign.columns)} "
        f"EXCEPT SELECT {', '.join(reading.sql for reading in other)} FROM {parent.found.relation}) AS orphans"
    )
    return f"{parent.name} has no exact match for {counted(orphans, 'value')}" if orphans else None


def _squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _parents_by_column_name(tables: dict[Original, DraftedTable]) -> dict[str, list[DraftedTable]]:
    """Index tables by what a column that refers to them would be called: customer_id for customers.id."""
    parents = defaultdict(list)
    for table in tables.values():
        if len(table.key) == 1:
            name, key = _squeezed(table.found.original[-1]), _squeezed(table.key[0])
            stems = {name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)} - {""}
            for column in {key} if key.startswith(tuple(stems)) else {stem + key for stem in stems}:
                parents[column].append(table)
    return parents


def _guesses(
    table: DraftedTable, parents: dict[str, list[DraftedTable]]
) -> Iterator[tuple[ForeignKey, DraftedTable]]:
    declared = {column for foreign in table.found.foreign_keys for column in foreign.columns}
    for column in () if table.found.is_view else table.readings:
        candidates = [parent for parent in parents.get(_squeezed(column), ()) if parent is not table]
        if column not in declared and len(candidates) == 1:
            yield ForeignKey((column,), candidates[0].found.original, candidates[0].key), candidates[0]
