"""Checks of a table's `history` against the rest of the contract."""

from collections.abc import Iterator

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.problems import Keys, Problem, unknown_names
from snapshot_builder.spec.tables import Table, TableHistory, WithParent


def history_problems(contract: Contract) -> Iterator[Problem]:
    for name, table in contract.tables.items():
        keys = ("tables", name, "history")
        if table.history and (table.source is None or contract.sources[table.source].kind != "dumps"):
            yield Problem(keys, "It applies to a table whose `source` is a dumps source. Remove it.")
        elif isinstance(table.history, TableHistory):
            yield from _settings(keys, table, table.history)


def _settings(keys: Keys, table: Table, history: TableHistory) -> Iterator[Problem]:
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
