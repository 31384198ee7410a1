"""Verifying on the data that some columns refer to another table's."""

from snapshot_builder.drafting.drafted_table import Data, DraftedTable
from snapshot_builder.drafting.keys import filled, repeats, unusable
from snapshot_builder.ingest.databases.reader import ForeignKey
from snapshot_builder.spec.errors import counted
from snapshot_builder.spec.tables import TEXT_TO_INTEGER


def why_broken(
    data: Data, table: DraftedTable, foreign: ForeignKey, parent: DraftedTable | None
) -> str | None:
    """Return None if a build would find that the reference holds."""
    if parent is None:
        return "that table is missing or left out"
    if len(foreign.to) != len(foreign.columns):
        return f"it does not fit the key of {parent.name}"
    if fault := unusable(table, foreign.columns) or unusable(parent, foreign.to):
        return fault
    own, targets = [table.readings[column] for column in foreign.columns], []
    for one, other in zip(own, (parent.readings[column] for column in foreign.to), strict=True):
        if (one.type, other.type) == TEXT_TO_INTEGER:
            targets.append(f"CAST({other.sql} AS TEXT)")
        elif one.type != other.type:
            return f"it compares {one.type} with {other.type}"
        elif one.collation not in (None, other.collation):
            return "the columns have different collations"
        else:
            targets.append(other.sql)
    if set(foreign.to) != set(parent.key) and (fault := repeats(data, parent, foreign.to)):
        return fault
    (orphans,) = data.row(
        f"SELECT count(*) FROM (SELECT {', '.join(reading.sql for reading in own)} FROM {table.found.relation} "
        f"WHERE {filled(table, foreign.columns)} "
        f"EXCEPT SELECT {', '.join(targets)} FROM {parent.found.relation}) AS orphans"
    )
    return f"{parent.name} has no exact match for {counted(orphans, 'value')}" if orphans else None
