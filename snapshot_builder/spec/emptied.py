"""Columns that were declared to have no NULL, until an erasure left one."""

from collections.abc import Collection, Iterable, Mapping

from snapshot_builder.spec.contract import Contract


def with_emptied(contract: Contract, emptied: Iterable[Mapping[str, Collection[str]]]) -> Contract:
    """Return the contract as it holds. Each of `emptied` has columns by table."""
    tables = dict(contract.tables)
    for name, columns in (pair for each in emptied for pair in each.items() if pair[0] in tables):
        table = tables[name]
        loosened = {
            each: column.model_copy(update={"null_means": "It was erased."})
            for each, column in table.columns.items()
            if each in columns and each not in table.key and not column.may_be_null
        }
        tables[name] = table.model_copy(update={"columns": table.columns | loosened}) if loosened else table
    return (
        contract
        if all(tables[n] is each for n, each in contract.tables.items())
        else contract.amended(tables)
    )
