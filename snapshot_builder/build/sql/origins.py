"""Where a table's rows and columns come from, for catalogs to show. No build relies on it."""

from collections.abc import Iterator
from contextlib import suppress

from snapshot_builder.build.sql.syntax import parse_select
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid


def relations_read(contract: Contract) -> dict[str, set[str]]:
    """Map each table to the tables and inputs that its SQL reads. SQL that is faulty may read any input."""
    found = {}
    for name, table in contract.tables.items():
        if table.source and not table.sql:
            found[name] = {_own_input(contract, name, table.source)}
            continue
        found[name] = set(contract.inputs)
        with suppress(Invalid):
            found[name] = set(parse_select(table.sql, [*contract.tables, *contract.inputs], name).reads)
    return found


def columns_read(contract: Contract, name: str) -> dict[str, list[tuple[str, str]]]:
    """Map a table's columns to the relations and columns that their values come from, as far as sqlglot can tell."""
    table = contract.tables[name]
    if table.source and not table.sql:
        return {column: [(_own_input(contract, name, table.source), column)] for column in table.columns}
    from sqlglot import exp
    from sqlglot.errors import SqlglotError
    from sqlglot.lineage import Node, lineage

    columns = {other: list(each.columns) for other, each in contract.tables.items()} | {
        contract.relation_of(source): list(each.sql_fields)
        for source, each in contract.sources.items()
        if not each.is_database
    }
    # sqlglot folds names to lower case.
    known = {(r.lower(), c.lower()): (r, c) for r, names in columns.items() for c in names}

    def origins(root: Node) -> Iterator[tuple[str, str]]:
        for node in root.walk():
            if isinstance(node.expression, exp.Table):
                key = node.expression.name.lower(), node.name.rpartition(".")[2].strip('"').lower()
                if key in known:
                    yield known[key]

    schema = {relation: dict.fromkeys(names, "unknown") for relation, names in columns.items() if names}
    try:
        roots = lineage(None, table.sql, schema=schema, dialect="duckdb")
    except (SqlglotError, RecursionError):
        return {}
    return {
        each: sorted(set(origins(roots[each.lower()]))) for each in table.columns if each.lower() in roots
    }


def _own_input(contract: Contract, table: str, source: str) -> str:
    return contract.relation_of(source) + (f".{table}" if contract.sources[source].is_database else "")
