"""The wrong-answer rule about rows whose parents the grant hides."""

from collections.abc import Iterator

from query_runtime.catalog import Catalog
from query_runtime.guard.checked import Finding
from query_runtime.guard.keys import holding_column, table_keys
from query_runtime.guard.tree import Node, Select, Source, Statement, conjuncts, sources_of
from query_runtime.guard.values import alternatives, item_pairs
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.tables import Reference

# For a child and a parent source, the pairs of their columns that a join makes equal.
_Equalities = dict[tuple[Source, Source], set[tuple[str, str]]]


def scope_gap(statement: Statement) -> Iterator[Finding]:
    """An inner join to a parent that the caller cannot see drops a child that the caller can."""
    catalog = statement.catalog
    limited = [
        dimension
        for dimension in catalog.contract.scope
        if any(grant[dimension] != EVERYTHING for grant in catalog.access.grants)
    ]
    for select in statement.selects if limited else ():
        for (child, parent), pairs in _equalities(statement, select).items():
            for name, reference in child.table.references.items() if child.table else ():
                if reference.table != parent.table_name:
                    continue
                joined = zip(reference.columns, catalog.contract.parent_columns(reference), strict=True)
                held = table_keys(catalog, parent.table_name).held
                if not all(pair in pairs or pair[1] in held for pair in joined):
                    continue
                if any(_may_hide(catalog, child, name, reference, pairs, each) for each in limited):
                    yield (
                        f"The join of {statement.text.excerpt(child.first, child.first)} to "
                        f"{statement.text.excerpt(parent.first, parent.first)} drops the rows of "
                        f"{child.table_name} whose row in {parent.table_name} is outside your grant. "
                        f"Keep them: FROM {child.table_name} LEFT JOIN {parent.table_name}. "
                        "If you want only pairs within one scope, join on the scope's column too."
                    )


def _equalities(statement: Statement, select: Select) -> _Equalities:
    """Collect the equalities that a child's row must meet to stay in the result."""
    found: _Equalities = {}
    if not select.joins:
        return found
    places: list[tuple[list[Node], list[Source]]] = [(select.where, [])]
    for join in select.joins:
        kept = {"inner": (), "left": (join.left,), "right": (join.right,)}.get(join.kind, (join,))
        places.append((join.conditions, [source for side in kept for source in sources_of(side)]))
        statement.budget.spend(len(select.sources))
    # The rows of a table that a LEFT JOIN adds are optional by the author's choice.
    optional = {each for join in select.joins if join.kind == "left" for each in sources_of(join.right)}
    optional |= {each for join in select.joins if join.kind == "right" for each in sources_of(join.left)}
    for conditions, preserved in places:
        for condition in conjuncts(conditions):
            for left, right in item_pairs(statement, *condition.args) if condition.op in ("=", "is") else ():
                for child, parent in (
                    (left.unaliased(), right.unaliased()),
                    (right.unaliased(), left.unaliased()),
                ):
                    if child.source not in preserved and not (preserved and child.source in optional):
                        _note(statement, found, child, parent)
    return found


def _note(statement: Statement, found: _Equalities, child: Node, parent: Node) -> None:
    parents = alternatives(statement, parent)
    for one in alternatives(statement, child):
        statement.budget.spend(len(parents))
        for other in parents:
            if one.source and other.source and one.source is not other.source:
                found.setdefault((one.source, other.source), set()).add((one.name, other.name))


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
