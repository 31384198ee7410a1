"""SQL that matches rows by the columns of a reference."""

from snapshot_builder.spec.contract import Contract, Link
from snapshot_builder.spec.model import quote


def matching(contract: Contract, table: str, alias: str, link: Link, other_alias: str) -> str:
    """Text matches an integer only if it is written as that integer prints."""

    def pair(own: str, other: str) -> str:
        types = {contract.tables[table].columns[own].type, contract.tables[link.table].columns[other].type}
        cast = "::VARCHAR" if len(types) > 1 else ""
        return f"{alias}.{quote(own)}{cast} = {other_alias}.{quote(other)}{cast}"

    return " AND ".join(map(pair, link.columns, link.other_columns))
