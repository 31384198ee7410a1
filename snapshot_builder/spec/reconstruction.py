"""What a table's `history` says of its columns, and what a snapshot that was wound back does not know."""

from collections.abc import Collection, Iterator
from typing import Literal

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.tables import Reference, Table, TableHistory, WithParent

HISTORY_HINT = (
    "`history: {appears: TIME_COLUMN, fixed: [COLUMNS_THAT_NEVER_CHANGE]}`, or `history: timeless` if it is "
    "the same at all times"
)


class Gap(Frozen):
    """The place in the contract that leaves something unknown."""

    kind: Literal["no_history", "not_fixed", "reads_dump"]
    table: str
    column: str | None = None

    def __str__(self) -> str:
        if self.kind == "no_history":
            return f"{self.table} has no `history`. In dataset.yaml, give it {HISTORY_HINT}."
        if self.kind == "not_fixed":
            return (
                f"The `history` of {self.table} does not mention {self.column}. If that never changes, list it "
                "under `fixed`; if it is NULL until some time, under `known_from`."
            )
        return (
            f"The SQL of {self.table} reads a dump itself. Let it read a table that has `history`, or give it "
            "a `source` and a `history` of its own."
        )


class Unknown(Frozen):
    """An unknown table is stored without rows, and an unknown column or scope value as NULL."""

    tables: dict[str, Gap] = {}
    columns: dict[str, dict[str, Gap]] = {}
    # By table, the dimensions for which it is not known whose the rows were.
    scopes: dict[str, dict[str, Gap]] = {}

    def gap(self, table: str, columns: Collection[str] = ()) -> Gap | None:
        """Say why a table, or the first of some columns, is unknown, if it is."""
        own = self.columns.get(table, {})
        return self.tables.get(table) or next((own[name] for name in columns if name in own), None)

    def names(self) -> list[str]:
        return [*self.tables, *(f"{table}.{name}" for table, own in self.columns.items() for name in own)]


def sources_with_history(contract: Contract) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(table.source) for table in contract.tables.values() if table.history))


def appears_column(table: Table) -> str | None:
    appears = table.history.appears if isinstance(table.history, TableHistory) else None
    return appears if isinstance(appears, str) else None


def appears_with(table: Table) -> Reference | None:
    appears = table.history.appears if isinstance(table.history, TableHistory) else None
    return table.references[appears.parent] if isinstance(appears, WithParent) else None


def known_from(table: Table) -> dict[str, str]:
    """Map each column that is NULL until some time to the column with that time.

    "*" does not make such a time fixed, for it would then tell the future.
    """
    if not isinstance(history := table.history, TableHistory):
        return {}
    times = history.known_from.values() if history.fixed == "*" else ()
    standing = (*table.key, appears_column(table))
    return {time: time for time in times if time not in standing} | history.known_from


def declared_times(table: Table) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each time column that `history` names, with the columns that wait for it; none for `appears`."""
    if appears := appears_column(table):
        yield appears, ()
    waiting = known_from(table)
    for time in dict.fromkeys(waiting.values()):
        if time != appears:
            yield time, tuple(name for name, own in waiting.items() if own == time)


def unmentioned_columns(table: Table) -> list[str]:
    """A row's key, and what it appears by, cannot have changed."""
    if not isinstance(history := table.history, TableHistory) or history.fixed == "*":
        return []
    parent = appears_with(table)
    known = {*history.fixed, *history.known_from, *table.key, appears_column(table)}
    return [name for name in table.columns if name not in known and not (parent and name in parent.columns)]


def as_reconstructed(contract: Contract, wound_back: Collection[str], unknown: Unknown) -> Contract:
    """Let the columns be NULL that are unknown or not yet known."""
    emptied = {name: set(known_from(contract.tables[name])) for name in wound_back}
    for name, columns in unknown.columns.items():
        emptied.setdefault(name, set()).update(columns)
    if not any(emptied.values()):
        return contract
    tables = dict(contract.tables)
    for name, names in emptied.items():
        nullable = {each: tables[name].columns[each].model_copy(update={"nullable": True}) for each in names}
        tables[name] = tables[name].model_copy(update={"columns": tables[name].columns | nullable})
    return contract.amended(tables)
