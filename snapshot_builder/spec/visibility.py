"""The schema as one caller sees it. The guard and the extract cutter both work from this."""

from collections.abc import Collection

from snapshot_builder.spec.contract import Contract, authorized_relation
from snapshot_builder.spec.grants import EVERYTHING, Access
from snapshot_builder.spec.tables import Column, Table


def visible_tables(contract: Contract, access: Access) -> dict[str, Table]:
    """Cut the contract's tables down to the granted columns, and add the `authorized_` relations.

    A key, index or reference remains only if all of its columns are granted.
    """
    tables = {name: _cut_down(contract, access, name) for name in access.columns}
    for dimension in contract.scope:
        if _can_list(contract, access, dimension):
            columns = dimensions_through(contract, dimension)
            tables[authorized_relation(dimension)] = Table(
                grain=f"one granted {dimension}",
                key=columns,
                scope={each: {"column": each} if each in columns else "public" for each in contract.scope},
                columns={each: Column(type=contract.dimension_types[each]) for each in columns},
            )
    return tables


def dimensions_through(contract: Contract, dimension: str) -> tuple[str, ...]:
    return contract.scope[: contract.scope.index(dimension) + 1]


def tables_showing(contract: Contract, access: Access, dimensions: Collection[str]) -> list[str]:
    """List the granted tables from which the caller could read the values of all these dimensions."""

    def shows(table: str, dimension: str) -> bool:
        granted = access.columns.get(table, ())
        if link := contract.link(table, dimension):
            return bool(granted) and shows(link.table, dimension)
        return contract.tables[table].reach(dimension).column in granted

    return [table for table in access.columns if all(shows(table, each) for each in dimensions)]


def _can_list(contract: Contract, access: Access, dimension: str) -> bool:
    # Under "*" the values come from the data, so listing them must not reveal an ungranted column.
    for grant in access.grants:
        unlisted = [each for each in dimensions_through(contract, dimension) if grant[each] == EVERYTHING]
        if unlisted and not tables_showing(contract, access, unlisted):
            return False
    return True


def _cut_down(contract: Contract, access: Access, name: str) -> Table:
    table, granted = contract.tables[name], set(access.columns[name])
    return table.model_copy(
        update={
            "sql": "",
            "columns": {name: column for name, column in table.columns.items() if name in granted},
            "key": table.key if granted.issuperset(table.key) else (),
            "indexes": tuple(index for index in table.indexes if granted.issuperset(index)),
            "references": {
                name: reference
                for name, reference in table.references.items()
                if not reference.guess
                and granted.issuperset(reference.columns)
                and set(access.columns.get(reference.table, ())).issuperset(
                    contract.parent_columns(reference)
                )
            },
        }
    )
