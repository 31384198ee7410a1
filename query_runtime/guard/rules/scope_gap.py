"""The wrong-answer rule about rows whose parents the grant hides."""

from collections.abc import Iterator

from query_runtime.catalog import Catalog
from query_runtime.guard.analysis.keys import holding_column, table_keys
from query_runtime.guard.analysis.lineage import alternatives
from query_runtime.guard.analysis.matches import Loss, matches
from query_runtime.guard.checked import Finding
from query_runtime.guard.tree import Source, Statement
from query_runtime.results import Notice
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.tables import Reference

# For a child and a parent source: the pairs of their columns that must be equal, and what a mismatch costs.
_Equalities = dict[tuple[Source, Source], dict[tuple[str, str], Loss]]


def scope_gap(statement: Statement) -> Iterator[Finding]:
    """Matching rows with a parent that the caller cannot see drops children that the caller can."""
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
                yield _finding(statement, child, parent, loss)


def _finding(statement: Statement, child: Source, parent: Source, loss: Loss) -> Finding:
    match = (
        f"Matching {statement.text.excerpt(child.first, child.first)} with "
        f"{statement.text.excerpt(parent.first, parent.first)}"
    )
    rows = f"the rows of {child.table_name} whose row in {parent.table_name} is outside your grant"
    rewrite = f"FROM {child.table_name} LEFT JOIN {parent.table_name}"
    if loss is Loss.PERHAPS_MEANT:
        return Notice(code="scope_gap", message=f"{match} finds no match for {rows}. To see them: {rewrite}.")
    return (
        f"{match} drops {rows}. Keep them: {rewrite}, with any condition on {parent.table_name} in ON. "
        "If you want only pairs within one scope, match on the scope's column too."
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
