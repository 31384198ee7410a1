"""Comparisons with a column of which all values are known: from the contract, or from the grant."""

from collections.abc import Collection, Iterator
from operator import methodcaller
from string import ascii_lowercase, ascii_uppercase

from query_runtime.guard.analysis.collations import BINARY, comparing_collation
from query_runtime.guard.analysis.lineage import alternatives, compared_pairs
from query_runtime.guard.checked import ListedFilter, as_listed
from query_runtime.guard.tree import Node, Statement

# SQLite changes the case of ASCII letters only, and trims only spaces.
_CLEANERS = {
    "lower": methodcaller("translate", str.maketrans(ascii_uppercase, ascii_lowercase)),
    "upper": methodcaller("translate", str.maketrans(ascii_lowercase, ascii_uppercase)),
    "trim": methodcaller("strip", " "),
    "ltrim": methodcaller("lstrip", " "),
    "rtrim": methodcaller("rstrip", " "),
}


def listed_filters(statement: Statement) -> Iterator[ListedFilter]:
    for comparison, left, right in compared_pairs(statement):
        if comparison.op not in ("=", "is", "in"):
            continue
        for subject, value in ((left, right), (right, left)):
            if value.op not in ("literal", "parameter") or comparing_collation(subject, value) != BINARY:
                continue
            if found := listed_values(statement, subject):
                yield ListedFilter(*found, value.name or None, value.value)


def listed_values(statement: Statement, node: Node) -> tuple[str, Collection[str], bool] | None:
    """Name an expression and all that it can be, if it is a column with known values, be it trimmed or recased."""
    cleaners, choices = [], alternatives(statement, node)
    while (
        len(choices) == 1
        and choices[0].op == "call"
        and choices[0].name in _CLEANERS
        and len(choices[0].args) == 1
    ):
        cleaners.append(choices[0].name)
        choices = alternatives(statement, choices[0].args[0])
    origin, *others = sorted(choices, key=lambda each: each.op == "literal")
    if any(each.op != "literal" for each in others) or not (
        origin.source and origin.source.table and origin.column
    ):
        return None
    catalog = statement.catalog
    dimension = catalog.scope_holders.get((origin.source.table_name, origin.name), "")
    granted = catalog.granted_values.get(dimension)
    # The contract's list would name other users' values. A mere reference to a dimension is not limited by it.
    if granted and origin.source.table.reach(dimension).column != origin.name:
        return None
    if not (values := granted or origin.column.values):
        return None
    if others:
        values = dict.fromkeys([*values, *(as_listed(each.value) for each in others)], "")
    label, listed = origin.label, values if isinstance(values, frozenset) else tuple(values)
    for name in reversed(cleaners):
        statement.budget.spend(1 + len(listed) // 10)
        label, listed = f"{name}({label})", tuple(dict.fromkeys(map(_CLEANERS[name], listed)))
    return label, listed, bool(granted)
