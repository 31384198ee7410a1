"""Verifying on the data that some columns identify a table's rows."""

from collections.abc import Sequence

from snapshot_builder.drafting.drafted_table import Data, DraftedTable
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.spec.errors import counted, listing


def declare_key(data: Data, table: DraftedTable) -> None:
    key = tuple(dict.fromkeys(table.found.key))
    if not key:
        message = "It has no primary key. If some columns identify a row, list them as `key`."
    elif fault := unusable(table, key) or nulls(data, table, key) or repeats(data, table, key):
        message = f"The key ({listing(key)}) is not declared: {fault}."
    else:
        table.key = key
        return
    if not table.found.is_view:
        table.remarks.append(Remark(kind="not_declared", table=table.name, message=message))


def unusable(table: DraftedTable, columns: Sequence[str]) -> str | None:
    for column in columns:
        if column not in table.readings:
            return f"{table.name}.{column} is {'left out' if column in table.found.columns else 'missing'}"
        if table.readings[column].type == "any":
            return f"{table.name}.{column} has no single type"
    return None


def filled(table: DraftedTable, columns: Sequence[str]) -> str:
    return " AND ".join(f"({table.readings[column].sql}) IS NOT NULL" for column in columns)


def nulls(data: Data, table: DraftedTable, columns: Sequence[str]) -> str | None:
    (rows,) = data.row(f"SELECT count(*) FROM {table.found.relation} WHERE NOT ({filled(table, columns)})")
    return f"it is NULL in {counted(rows, 'row')}" if rows else None


def repeats(data: Data, table: DraftedTable, columns: Sequence[str]) -> str | None:
    values = ", ".join(data.as_compared(table.readings[column]) for column in columns)
    (repeated,) = data.row(
        f"SELECT count(*) FROM (SELECT 1 FROM {table.found.relation} WHERE {filled(table, columns)} "
        f"GROUP BY {values} HAVING count(*) > 1) AS repeated"
    )
    return f"{table.name} repeats {counted(repeated, 'value')}" if repeated else None
