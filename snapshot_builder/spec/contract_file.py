"""Loading a project's contract, and the checks that span its parts."""

import re
from collections.abc import Iterator
from pathlib import Path

from snapshot_builder.spec.contract import SERVER_PARAMETERS, Contract, authorized_relation
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.history_checks import history_conflicts, history_problems
from snapshot_builder.spec.problems import Problem, name_clashes, unknown_names
from snapshot_builder.spec.source_checks import source_problems
from snapshot_builder.spec.subject_checks import subject_problems
from snapshot_builder.spec.tables import TEXT_TO_INTEGER, Rule, Table
from snapshot_builder.spec.yaml_file import YamlFile, read_text

CONTRACT_FILE = "dataset.yaml"
# A database source becomes a schema in DuckDB, which has these already.
_TAKEN_SCHEMAS = ("main", "memory", "system", "temp", "information_schema", "pg_catalog")


def load_contract(folder: Path) -> Contract:
    """Read `dataset.yaml`, and take in the SQL files of its tables and rules."""
    file = YamlFile(folder / CONTRACT_FILE, "bad_contract")
    contract = file.validate(Contract)
    # Each stage relies on the names that the stages before it have checked.
    stages = (_names, source_problems, _tables, _rules, _reaches, _scope_paths)
    for stage in (*stages, history_problems, history_conflicts, subject_problems):
        file.check(stage(contract))

    def with_sql(kind: str, name: str, item: Table | Rule) -> Table | Rule:
        if item.sql or (item.check if isinstance(item, Rule) else item.source) is not None:
            return item
        path = folder / kind / f"{name}.sql"
        if not path.is_file():
            raise file.error([Problem((kind, name), f"It has no SQL. Write {path}, or add `sql`.")])
        return item.model_copy(update={"sql": read_text(path, "bad_contract").strip()})

    return contract.model_copy(
        update={
            "tables": {name: with_sql("tables", name, table) for name, table in contract.tables.items()},
            "rules": {name: with_sql("rules", name, rule) for name, rule in contract.rules.items()},
        }
    )


def _names(contract: Contract) -> Iterator[Problem]:
    yield from name_clashes(("scope",), [*SERVER_PARAMETERS, *contract.scope])
    relations = [
        *map(authorized_relation, dict.fromkeys(contract.scope)),
        *(
            name
            for name in contract.sources
            if name not in contract.tables or contract.tables[name].source != name
        ),
        *contract.tables,
    ]
    yield from name_clashes(("tables",), relations)
    for name, source in contract.sources.items():
        yield from name_clashes(("sources", name, "fields"), source.fields)
        if source.is_database and name.lower() in _TAKEN_SCHEMAS:
            yield Problem(("sources", name), "SQL reserves this name. Call the database db, for example.")
    for name, table in contract.tables.items():
        yield from name_clashes(("tables", name, "columns"), table.columns)


def _tables(contract: Contract) -> Iterator[Problem]:
    for name, table in contract.tables.items():
        keys = ("tables", name)
        if table.source is not None:
            whole_rows = [name for name, source in contract.sources.items() if source.kind != "events"]
            yield from unknown_names((*keys, "source"), [table.source], whole_rows, "changes or dumps source")
        from_database = table.source in contract.sources and contract.sources[table.source].is_database
        if not from_database and (table.original or any(c.original for c in table.columns.values())):
            yield Problem(keys, "`original` is for a table whose `source` is a database. Remove it.")
        for setting, columns in [("key", table.key), *(("indexes", index) for index in table.indexes)]:
            yield from unknown_names((*keys, setting), columns, table.columns, "column")
            yield from name_clashes((*keys, setting), columns)
        for column_name, column in table.columns.items():
            at = (*keys, "columns", column_name)
            if column_name in table.key and column.may_be_null:
                yield Problem(at, "A key column cannot be NULL. Remove `nullable` and `null_means`.")
            if column_name in table.key and column.type == "any":
                yield Problem(at, "A key column has one type. Give it one, or remove the `key`.")
            integers = column.values or () if column.type == "integer" else ()
            if not all(re.fullmatch(r"-?[0-9]{1,18}", value) for value in integers):
                yield Problem((*at, "values"), "The values of an integer column must be integers.")
        for reference_name in table.references:
            yield from _reference(contract, name, reference_name)


def _reference(contract: Contract, table_name: str, name: str) -> Iterator[Problem]:
    keys, table = ("tables", table_name, "references", name), contract.tables[table_name]
    reference = table.references[name]
    yield from unknown_names((*keys, "table"), [reference.table], contract.tables, "table")
    yield from unknown_names((*keys, "columns"), reference.columns, table.columns, "column")
    if (parent := contract.tables.get(reference.table)) is None:
        return
    targets = contract.parent_columns(reference)
    yield from unknown_names((*keys, "to"), reference.to, parent.columns, "column")
    if len(targets) != len(reference.columns):
        yield Problem(keys, f"Give one column for each of {reference.table}'s key ({listing(targets)}).")
    elif targets != reference.columns and set(targets) == set(reference.columns) and not reference.to:
        yield Problem((*keys, "columns"), f"List them in the order of the parent's key: {listing(targets)}.")
    for own, other in zip(reference.columns, targets, strict=False):
        types = table.columns.get(own), parent.columns.get(other)
        if not (types[0] and types[1]) or reference.guess:
            continue
        if (types[0].type, types[1].type) == TEXT_TO_INTEGER:
            continue
        if types[0].type != types[1].type:
            yield Problem(keys, f"{own!r} and {reference.table}'s {other!r} must have the same type.")
        elif types[0].type == "any":
            yield Problem(keys, f"A reference needs one type, and {own!r} is any. Give it one.")
        elif types[0].collation not in (None, types[1].collation):
            # Else a join could match one row to several parents that differ only in case.
            yield Problem(keys, f"Give {reference.table}'s {other!r} the `collation` of {own!r}.")


def _rules(contract: Contract) -> Iterator[Problem]:
    for name, rule in contract.rules.items():
        if rule.table:
            yield from unknown_names(("rules", name, "table"), [rule.table], contract.tables, "table")


def _reaches(contract: Contract) -> Iterator[Problem]:
    for name, table in contract.tables.items():
        if isinstance(table.scope, str):
            continue
        keys = ("tables", name, "scope")
        yield from unknown_names(keys, table.scope, contract.scope, "scope dimension")
        for dimension in contract.scope:
            if dimension not in table.scope:
                yield Problem(
                    keys,
                    f"Say how {dimension} reaches this table: a column's name, {{parent: REFERENCE}}, "
                    "{children: TABLE.REFERENCE}, public or restricted.",
                )
        for dimension, reach in table.scope.items():
            at = (*keys, dimension)
            if reach.column:
                yield from unknown_names(at, [reach.column], table.columns, "column")
            if reach.parent:
                confirmed = [name for name, reference in table.references.items() if not reference.guess]
                yield from unknown_names(at, [reach.parent], confirmed, "confirmed reference")
            if reach.children:
                inbound = [
                    f"{child_name}.{reference_name}"
                    for child_name, child in contract.tables.items()
                    for reference_name, reference in child.references.items()
                    if reference.table == name and not reference.guess
                ]
                yield from unknown_names(at, [reach.children], inbound, "confirmed reference to this table")


def _scope_paths(contract: Contract) -> Iterator[Problem]:
    for dimension in contract.scope:
        for name, table in contract.tables.items():
            at, path = ("tables", name, "scope", dimension), [name]
            while (link := contract.link(path[-1], dimension)) and link.table not in path:
                path.append(link.table)
            column, expected = table.reach(dimension).column, contract.dimension_types[dimension]
            if link:
                yield Problem(at, f"This goes in a circle ({' -> '.join(path)}). End it at a column.")
            elif len(path) > 1 and not contract.tables[path[-1]].reach(dimension).column:
                yield Problem(at, f"{path[-1]} has no {dimension} to pass on. Write public or restricted.")
            elif column and table.columns[column].type != expected:
                yield Problem(
                    at, f"A dimension is text or integer in every table. Make {column!r} {expected}."
                )
            elif contract.is_shared(name, dimension) and not table.key:
                yield Problem(at, "A table whose scope comes through children needs a `key`.")
