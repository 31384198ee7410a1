"""Everything that must hold before a snapshot is published, each as SQL that returns offending rows."""

from collections.abc import Iterator
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from snapshot_builder.build.links import matching
from snapshot_builder.engine.database import column_list
from snapshot_builder.engine.mixed import STORAGE_CLASSES
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.model import literal, quote
from snapshot_builder.spec.tables import Column, Table


class Check(NamedTuple):
    name: str
    description: str
    sql: str
    # Set for business rules on a table. Types, keys and references can never be waived.
    waivable_on: str | None = None
    # The tables that a built-in check reads. A business rule's are found by parsing it.
    reads: tuple[str, ...] = ()
    # For a reference, the columns that it compares, each with its table.
    compares: tuple[tuple[str, str], ...] = ()
    # For an inferred reference, its table and name. Offending rows make it lapse.
    lapses: tuple[str, str] | None = None


def checks_of(contract: Contract) -> Iterator[Check]:
    for name, table in contract.tables.items():
        yield values_check(name, table)
        if table.key:
            yield _key(name, table)
        for reference_name, reference in table.references.items():
            if not reference.guess:
                yield _reference(contract, name, reference_name)
    for name, rule in contract.rules.items():
        sql = rule.sql or f"SELECT * FROM {quote(str(rule.table))} WHERE NOT ({rule.check}\n)"
        yield Check(name, rule.description, sql, rule.table)


def values_check(name: str, table: Table) -> Check:
    cases = " ".join(
        f"WHEN {condition} THEN {literal(f'{column_name} {problem}')}"
        for column_name, column in table.columns.items()
        for condition, problem in _column_conditions(quote(column_name), column)
    )
    return Check(
        f"{name}.values",
        f"Every value in {name} fits its column.",
        rows_with_problem(cases, quote(name)),
        reads=(name,),
    )


def rows_with_problem(cases: str, relation: str) -> str:
    """Select the rows for which one of some WHEN ... THEN cases names a problem."""
    problem = f"CASE WHEN false THEN NULL {cases} END"
    return f"SELECT * FROM (SELECT {problem} AS _problem, * FROM {relation}) WHERE _problem IS NOT NULL"


def _column_conditions(name: str, column: Column) -> Iterator[tuple[str, str]]:
    if not column.may_be_null:
        yield f"{name} IS NULL", "is NULL, and the column has no `null_means`"
    if column.values is not None:
        allowed = ", ".join(literal(value) if column.type == "text" else value for value in column.values)
        yield f"{name} NOT IN ({allowed})", "is not one of the column's `values`"
    if column.type == "real":
        yield f"isnan({name})", "is not a number"
    if column.type == "any":
        yield f"isnan({name}['real'])", "is not a number"
        filled = " + ".join(f"({name}['{each}'] IS NOT NULL)::INTEGER" for each in STORAGE_CLASSES)
        yield f"{name} IS NOT NULL AND {filled} <> 1", "does not hold exactly one value"
    if column.type in ("date", "timestamp", "timestamp_us"):
        yield (
            f"NOT ({name} >= DATE '1000-01-01' AND {name} < DATE '10000-01-01')",
            "is outside the years 1000 to 9999",
        )
    if column.type == "timestamp":
        yield (
            f"epoch_us({name}) % 1000000 <> 0",
            "has a fraction of a second; use date_trunc('second', ...) or the type timestamp_us",
        )


def _as_compared(name: str, table: Table, columns: tuple[str, ...]) -> str:
    """Name a relation of some columns in which values are equal if an extract's collation finds them so."""
    # SQLite's NOCASE folds ASCII letters alone.
    forms = {
        "nocase": f"translate({{}}, '{ascii_uppercase}', '{ascii_lowercase}')",
        "rtrim": "rtrim({}, ' ')",
    }
    collations = {column: table.columns[column].collation for column in columns}
    if not any(collations.values()):
        return quote(name)
    values = (
        f"{forms[collation].format(quote(column))} AS {quote(column)}" if collation else quote(column)
        for column, collation in collations.items()
    )
    return f"(SELECT {', '.join(values)} FROM {quote(name)})"


def _key(name: str, table: Table) -> Check:
    names, rows = column_list(table.key), _as_compared(name, table, table.key)
    return Check(
        f"{name}.key",
        f"No two rows of {name} have the same key.",
        f"SELECT {names}, count(*) AS _rows FROM {rows} GROUP BY {names} HAVING count(*) > 1",
        reads=(name,),
    )


def _reference(contract: Contract, table: str, name: str) -> Check:
    reference = contract.tables[table].references[name]
    targets = contract.parent_columns(reference)
    child, parent = quote(table), quote(reference.table)
    filled = " AND ".join(f"child.{quote(column)} IS NOT NULL" for column in reference.columns)
    own = column_list(reference.columns, "child")
    matched = matching(contract, table, "child", contract.link_to_parent(reference), "parent")
    parts = [
        f"SELECT DISTINCT {literal(f'no such row in {reference.table}')} AS _problem, {own} FROM {child} AS child "
        f"ANTI JOIN {parent} AS parent ON {matched} WHERE {filled}"
    ]
    if reference.cardinality == "one_to_one":
        children = _as_compared(table, contract.tables[table], reference.columns)
        parts.append(
            f"SELECT 'several rows refer to it', {own} FROM {children} AS child WHERE {filled} "
            f"GROUP BY {own} HAVING count(*) > 1"
        )
    if set(targets) != set(contract.tables[reference.table].key):
        known = " AND ".join(f"{quote(column)} IS NOT NULL" for column in targets)
        parents = _as_compared(reference.table, contract.tables[reference.table], targets)
        parts.append(
            f"SELECT {literal(f'several such rows in {reference.table}')}, {column_list(targets)} FROM {parents} "
            f"WHERE {known} GROUP BY {column_list(targets)} HAVING count(*) > 1"
        )
    cardinality = reference.cardinality.replace("_", " ")
    description = f"Rows of {table} refer to rows of {reference.table}, {cardinality}."
    return Check(
        f"{table}.references.{name}",
        description,
        " UNION ALL ".join(parts),
        reads=(table, reference.table),
        compares=(
            *((table, each) for each in reference.columns),
            *((reference.table, each) for each in targets),
        ),
        lapses=(table, name) if reference.inferred else None,
    )
