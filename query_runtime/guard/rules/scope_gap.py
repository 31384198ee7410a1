"""Matching rows with a parent that the caller cannot see drops children that the caller can.

Refused: SELECT name, sum(days) FROM rentals JOIN customers USING (customer_id) GROUP BY 1
Instead: SELECT name, sum(days) FROM rentals LEFT JOIN customers USING (customer_id) GROUP BY 1
"""

from collections.abc import Iterator

from query_runtime.catalog import Catalog
from query_runtime.guard.analysis.keys import holding_column, table_keys
from query_runtime.guard.analysis.lineage import alternatives
from query_runtime.guard.analysis.matches import Loss, matches
from query_runtime.guard.findings import Finding, TableTest
from query_runtime.guard.tree import Source, Statement
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.tables import Reference

# For a child and a parent source: the pairs of their columns that must be equal, and what a mismatch costs.
_Equalities = dict[tuple[Source, Source], dict[tuple[str, str], Loss]]


def scope_gap(statement: Statement) -> Iterator[Finding]:
    catalog = statement.catalog
    limited = [
        dimension
        for dimension in catalog.contract.scope
        if any(grant[dimension] != EVERYTHING for grant in catalog.access.grants)
    ]
    if not limited or sum(len(select.sources) for select in statement.selects) < 2:
        return
    for (child, parent), pairs in _equalities(statement).items():
        for name, reference in child.table.references.items() if child.table else ():
            if reference.table != parent.table_name:
                continue
            joined = list(zip(reference.columns, catalog.contract.parent_columns(reference), strict=True))
            held = table_keys(catalog, parent.table_name).held
            if not all(pair in pairs or pair[1] in held for pair in joined):
                continue
            loss = max(pairs.get(pair, Loss.NONE) for pair in joined)
            if loss and any(_may_hide(catalog, child, name, reference, set(pairs), each) for each in limited):
                message = _message(statement, child, parent)
                matched = [pair for pair in joined if pair in pairs]
                yield (
                    message
                    if loss is Loss.DROPPED
                    else TableTest(_orphans(catalog, child, parent, matched), message)
                )


def _orphans(catalog: Catalog, child: Source, parent: Source, pairs: list[tuple[str, str]]) -> str:
    own, theirs = ([quote(pair[side]) for pair in pairs] for side in (0, 1))
    filled = " AND ".join(f"{each} IS NOT NULL" for each in own)
    return (
        f"SELECT {', '.join(own)} FROM {catalog.sql_name(child.table_name)} WHERE {filled} "
        f"EXCEPT SELECT {', '.join(theirs)} FROM {catalog.sql_name(parent.table_name)}"
    )


def _message(statement: Statement, child: Source, parent: Source) -> str:
    return (
        f"Matching {statement.text.excerpt(child.first, child.first)} with "
        f"{statement.text.excerpt(parent.first, parent.first)} loses the rows of {child.table_name} whose row in "
        f"{parent.table_name} is outside your grant. Keep them: FROM {child.table_name} LEFT JOIN {parent.table_name}, "
        f"with any condition on {parent.table_name} in ON. If you want only pairs within one scope, match on the "
        "scope's column too."
    )


def _equalities(statement: Statement) -> _Equalities:
    found: _Equalities = {}
    for child, parent, loss in matches(statement):
        parents = alternatives(statement, parent)
        for one in alternatives(statement, child):
            statement.budget.spend(len(parents))
            for other in parents:
                if one.source and other.source and one.source is not other.source:
                    pairs = found.setdefault((one.source, other.source), {})
                    pairs[one.name, other.name] = max(loss, pairs.get((one.name, other.name), loss))
    return found


def _may_hide(
    catalog: Catalog,
    child: Source,
    name: str,
    reference: Reference,
    pairs: set[tuple[str, str]],
    dimension: str,
) -> bool:
    contract, child_name = catalog.contract, child.table_name
    reach = contract.tables[reference.table].reach(dimension)
    if reach.public or reach.children == f"{child_name}.{name}":
        return False
    if contract.tables[child_name].reach(dimension).parent == name:
        return False
    pairs = pairs | set(zip(reference.columns, contract.parent_columns(reference), strict=True))
    holders = tuple(holding_column(contract, table, dimension) for table in (child_name, reference.table))
    if holders in pairs:
        return False
    # Both may take the value from one row of a third table.
    links = contract.link(child_name, dimension), contract.link(reference.table, dimension)
    if (
        links[0]
        and links[1]
        and (links[0].table, links[0].other_columns) == (links[1].table, links[1].other_columns)
    ):
        return not pairs.issuperset(zip(links[0].columns, links[1].columns, strict=True))
    return True
