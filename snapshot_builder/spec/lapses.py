"""Inferred references that a snapshot's data breaks. They lapse for that snapshot, and hold nowhere in it."""

from collections.abc import Collection, Iterator, Mapping

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import listing

# By table, the names of its references.
Lapsed = Mapping[str, Collection[str]]


def with_lapses(contract: Contract, lapsed: Lapsed) -> Contract:
    """Return the contract as it holds: with these references as guesses, on which nothing relies."""
    if not lapsed:
        return contract
    tables = dict(contract.tables)
    for table, names in lapsed.items():
        references = tables[table].references
        guesses = {name: references[name].model_copy(update={"guess": True}) for name in names}
        tables[table] = tables[table].model_copy(update={"references": references | guesses})
    return contract.amended(tables)


def lapsed_dimensions(contract: Contract, lapsed: Lapsed, table: str) -> Iterator[str]:
    """Yield each dimension that reaches a table through a lapsed reference."""
    for dimension in contract.scope:
        step = table
        while link := contract.link(step, dimension):
            reach = contract.tables[step].reach(dimension)
            child, name = (step, reach.parent) if reach.parent else str(reach.children).rsplit(".", 1)
            if name in lapsed.get(child, ()):
                yield dimension
                break
            step = link.table


def lapse_messages(contract: Contract, lapsed: Lapsed) -> Iterator[str]:
    """Tell an operator what has lapsed, what follows from that, and how to end it."""
    for table, names in lapsed.items():
        for name in names:
            parent = contract.tables[table].references[name].table
            closed = [
                each for each in contract.tables if any(lapsed_dimensions(contract, {table: [name]}, each))
            ]
            yield (
                f"The inferred reference {table}.{name} to {parent} has lapsed in this snapshot: its data breaks it. "
                + (
                    f"Scope goes through it, so limited grants are denied {listing(closed)}. Correct the data, or "
                    "give the scope another way."
                    if closed
                    else "If it is no reference, remove it from the contract."
                )
            )
