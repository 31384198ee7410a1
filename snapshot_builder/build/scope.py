"""SQL that gives each row of a table its scope values, from its own columns, parents or children."""

from collections.abc import Sequence

from snapshot_builder.build.links import matching
from snapshot_builder.engine.database import column_list
from snapshot_builder.engine.table_files import COPY, scope_columns
from snapshot_builder.spec.contract import Contract, Link
from snapshot_builder.spec.model import quote


def with_scope(contract: Contract, table: str) -> str:
    """Select a table's stored columns."""
    columns = scope_columns(contract, table)
    sql = _joined(contract, table, list(columns))
    if not contract.is_shared(table):
        return sql
    order = f"PARTITION BY {column_list(contract.tables[table].key)} ORDER BY {column_list(columns.values())}"
    return f"SELECT *, row_number() OVER ({order}) - 1 AS {COPY} FROM ({sql})"


def _joined(contract: Contract, table: str, dimensions: Sequence[str]) -> str:
    # Dimensions that share a link come through one join, so a row never pairs values of different children.
    links: dict[Link, list[str]] = {}
    for dimension in dimensions:
        if link := contract.link(table, dimension):
            links.setdefault(link, []).append(dimension)
    own_names, joins = scope_columns(contract, table), []
    values: dict[str, str] = {}
    for number, (link, linked) in enumerate(links.items()):
        alias, other_names = f"link{number}", scope_columns(contract, link.table)
        values |= {each: f"{alias}.{quote(other_names[each])} AS {quote(own_names[each])}" for each in linked}
        needed = dict.fromkeys([*link.other_columns, *(other_names[each] for each in linked)])
        repeats = link.to_many or any(contract.is_shared(link.table, each) for each in linked)
        joins.append(
            f"LEFT JOIN (SELECT {'DISTINCT' if repeats else ''} {column_list(needed)} "
            f"FROM ({_joined(contract, link.table, linked)}){_only_unique(contract, table, link)}) AS {alias} "
            f"ON {matching(contract, table, 'own', link, alias)}"
        )
    outputs = ["own.*", *(values[dimension] for dimension in dimensions if dimension in values)]
    return f"SELECT {', '.join(outputs)} FROM {quote(table)} AS own {' '.join(joins)}"


def _only_unique(contract: Contract, table: str, link: Link) -> str:
    """Once a reference has lapsed, a row can match several parents. It then takes the scope of none."""
    references = contract.tables[table].references.values()
    if not any(each.inferred and each.to and contract.link_to_parent(each) == link for each in references):
        return ""
    names = column_list(link.other_columns)
    return (
        f" SEMI JOIN (SELECT {names} FROM {quote(link.table)} GROUP BY {names} HAVING count(*) = 1) "
        f"USING ({names})"
    )
