"""What a contract's SQL reads, from its syntax trees."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from snapshot_builder.build.recipe import Recipe
from snapshot_builder.build.sql.locality import Carried, Shape, local_shape
from snapshot_builder.build.sql.syntax import Select, nodes
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.fingerprints import fingerprints
from snapshot_builder.spec.grants import Columns, holds
from snapshot_builder.spec.manifest import Fingerprint


class Carriers(NamedTuple):
    """Each row of a table comes only from the events that have its values of some fields."""

    table: str
    columns: tuple[str, ...]
    fields: tuple[str, ...]


def table_fingerprints(
    contract: Contract, recipe: Recipe, wound_back: Collection[str] = ()
) -> dict[str, Fingerprint]:
    return fingerprints(contract, {name: select.reads for name, select in recipe.selects.items()}, wound_back)


def named_columns(contract: Contract, table: str, sql: Select, *, is_check: bool) -> tuple[str, ...]:
    """List the columns of a table that a rule may read. A check is its WHERE clause alone."""
    found = list(nodes(sql.tree["where_clause"] if is_check else sql.tree))
    names = {part.lower() for node in found for part in node.get("column_names", ())}
    is_whole_row = any(node.get("class") in ("STAR", "POSITIONAL_REFERENCE") for node in found) or any(
        node.get("column_name_alias") or node.get("using_columns") or node.get("ref_type") == "NATURAL"
        for node in found
    )
    rows = {
        table.lower(),
        *(node.get("alias", "").lower() for node in found if node.get("type") == "BASE_TABLE"),
    }
    is_whole_row |= any(
        len(path := node.get("column_names", ())) == 1 and path[0].lower() in rows for node in found
    )
    return tuple(name for name in contract.tables[table].columns if is_whole_row or name.lower() in names)


def rule_columns(contract: Contract, name: str, sql: Select, recorded: Mapping[str, Fingerprint]) -> Columns:
    """List the columns of which a breach of a rule may tell something."""
    rule = contract.rules[name]
    columns = {
        table: named_columns(contract, table, sql, is_check=rule.check is not None)
        for table in sorted({str(rule.table), *sql.reads} & contract.tables.keys())
    }
    # A source's field can have gone into any column of a table that is made from it.
    inputs = {contract.inputs[each] for each in sql.reads if each in contract.inputs}
    made = (table for table, fingerprint in recorded.items() if inputs & fingerprint.inputs.keys())
    return columns | {table: tuple(contract.tables[table].columns) for table in made}


def carriers(contract: Contract, recipe: Recipe, source: str, usable: Columns) -> Iterator[Carriers]:
    """Prove, for each table, which of a source's fields its rows keep apart and carry in usable columns."""
    selects, declared = recipe.selects, contract.sources[source]
    # A change may leave out all but its key.
    singles = [(name,) for name in declared.sql_fields if declared.kind == "events"]
    proved: dict[str, dict[str, str]] = {}
    for key in filter(None, [declared.entity, *singles]):
        relation = contract.relation_of(source).lower()
        shapes = {relation: _shape({name: name for name in declared.sql_fields}, key)}
        fed = {relation}
        # Sources with the same entity can be joined on it.
        for other, alike in contract.sources.items():
            if key == declared.entity == alike.entity:
                shapes[contract.relation_of(other).lower()] = _shape({n: n for n in alike.sql_fields}, key)
        for table, select in selects.items():
            fed |= {table.lower()} if fed & {name.lower() for name in select.reads} else set()
            output, columns = (
                dict(local_shape(select.tree, shapes, len(key)) or ()),
                contract.tables[table].columns,
            )
            held = {
                name: key[carried.part]
                for name, column in columns.items()
                if (carried := output.get(name.lower()))
                and carried.always
                and column.type == declared.sql_fields[key[carried.part]].type
            }
            if {*held.values()} == {*key}:
                shapes[table.lower()] = _shape({name: held.get(name) for name in columns}, key)
                if table.lower() in fed and table in usable and holds(usable, {table: tuple(held)}):
                    proved.setdefault(table, {}).update(held)
    return (Carriers(table, tuple(held), tuple(held.values())) for table, held in proved.items())


def _shape(fields_by_column: Mapping[str, str | None], key: tuple[str, ...]) -> Shape:
    return [
        (n.lower(), Carried(key.index(f)) if f and f in key else None) for n, f in fields_by_column.items()
    ]
