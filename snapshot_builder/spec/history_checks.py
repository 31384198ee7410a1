"""Checks of a table's `history` against the rest of the contract."""

from collections.abc import Iterator

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.problems import Keys, Problem, unknown_names
from snapshot_builder.spec.reconstruction import appears_with, declared_times, known_from
from snapshot_builder.spec.tables import Table, TableHistory, WithParent

_MAY_HOLD_TIMES = ("timestamp", "timestamp_us", "date", "text", "any")


def history_problems(contract: Contract) -> Iterator[Problem]:
    for name, table in contract.tables.items():
        keys = ("tables", name, "history")
        if table.history and (table.source is None or contract.sources[table.source].kind != "dumps"):
            yield Problem(
                keys, "It applies to a table whose `source` is a dumps source. Name that, or remove it."
            )
        elif isinstance(table.history, TableHistory):
            yield from _names(keys, table, table.history)


def history_conflicts(contract: Contract) -> Iterator[Problem]:
    """This relies on the names that `history_problems` has checked."""
    for name, table in contract.tables.items():
        if not isinstance(history := table.history, TableHistory):
            continue
        keys = ("tables", name, "history")
        for time, _ in declared_times(table):
            if (type := table.columns[time].type) not in _MAY_HOLD_TIMES:
                yield Problem(
                    keys,
                    f"{time!r} is {type}, and a time is a timestamp, a date or text. Name another column, or "
                    "convert it in the table's `sql`.",
                )
        for column in history.known_from:
            if column in table.key:
                yield Problem((*keys, "known_from", column), "A key column is never NULL. Remove it here.")
            elif history.fixed != "*" and column in history.fixed:
                yield Problem((*keys, "known_from", column), "It is also `fixed`. Keep one of the two.")
        if own := appears_with(table):
            for column in known_from(contract.tables[own.table]).keys() & set(contract.parent_columns(own)):
                yield Problem(
                    (*keys, "appears"), f"It finds its parent by {own.table}.{column}. Make that `fixed`."
                )
        path = [name]
        while (parent := appears_with(contract.tables[path[-1]])) and parent.table not in path:
            path.append(parent.table)
        if parent and parent.table == name:
            circle = " -> ".join([*path, name])
            yield Problem((*keys, "appears"), f"This goes in a circle ({circle}). End it at a column.")


def _names(keys: Keys, table: Table, history: TableHistory) -> Iterator[Problem]:
    if isinstance(history.appears, WithParent):
        confirmed = [name for name, reference in table.references.items() if not reference.guess]
        yield from unknown_names(
            (*keys, "appears"), [history.appears.parent], confirmed, "confirmed reference"
        )
    elif history.appears:
        yield from unknown_names((*keys, "appears"), [history.appears], table.columns, "column")
    for column, time in history.known_from.items():
        yield from unknown_names((*keys, "known_from", column), {column, time}, table.columns, "column")
    if history.fixed != "*":
        yield from unknown_names((*keys, "fixed"), history.fixed, table.columns, "column")
