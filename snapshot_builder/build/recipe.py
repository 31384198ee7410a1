"""A contract compiled for building: tables in order, and what can be done entity by entity."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from snapshot_builder.build.checks import Check, checks_of
from snapshot_builder.build.sql.locality import Carried, Shape, local_shape
from snapshot_builder.build.sql.syntax import Select, parse_select
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.reconstruction import appears_with


@dataclass
class Stage:
    """Tables and checks that run together: on some entities if there is an entity key, else on everything."""

    entity: tuple[str, ...]
    sources: list[str]
    # Each table's SELECT, in an order in which they can be built.
    tables: dict[str, Select] = field(default_factory=dict)
    # For each table, its columns that hold the entity key.
    entity_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    checks: list[tuple[Check, Select]] = field(default_factory=list)

    @property
    def reads(self) -> set[str]:
        selects = [*self.tables.values(), *(select for _, select in self.checks)]
        return {name for select in selects for name in select.reads}

    def entity_of(self, table: str | None, row: Mapping[str, object]) -> list[object] | None:
        """Find the entity key in a row of one of the tables or, with no table, under its fields' names."""
        columns = self.entity_columns.get(table) if table else self.entity
        return [row[name] for name in columns] if columns and row.keys() >= set(columns) else None

    def sources_read(self, contract: Contract) -> list[str]:
        relations = {read.partition(".")[0] for read in self.reads}
        return [name for name in self.sources if contract.relation_of(name) in relations]


@dataclass
class Recipe:
    # One stage for each entity key that sources have.
    per_entity: list[Stage]
    # What may mix entities. It runs last, and can read the tables of the other stages.
    whole: Stage

    @property
    def selects(self) -> dict[str, Select]:
        """Every table's SELECT, in an order in which they can be built."""
        return {name: each for stage in (*self.per_entity, self.whole) for name, each in stage.tables.items()}


def compile_recipe(contract: Contract) -> Recipe:
    relations = [*contract.tables, *contract.inputs]
    selects = {
        name: parse_select(contract.table_sql(name), relations, f"the table {name}")
        for name in contract.tables
    }
    tables = {name: selects[name] for name in _build_order(contract, selects)}
    entity_stages = list(_entity_stages(contract))

    def select_of(check: Check) -> Select:
        # Only entity stages look at a built-in check's tree, and a large database has thousands to parse.
        if check.reads and not entity_stages:
            return Select(check.sql, {}, frozenset(check.reads))
        return parse_select(check.sql, relations, f"the rule {check.name}")

    checks = [(check, select_of(check)) for check in checks_of(contract)]
    stages = []
    for stage in entity_stages:
        shapes = _claim_tables(stage, contract, tables)
        # A lapse is published, so it is judged on all rows: those that a build does not touch may offend.
        stage.checks = [pair for pair in checks if not pair[0].lapses and _is_local(pair[1], shapes, stage)]
        tables = {name: select for name, select in tables.items() if name not in stage.tables}
        checks = [pair for pair in checks if pair not in stage.checks]
        if stage.tables or stage.checks:
            stages.append(stage)
    return Recipe(stages, Stage((), list(contract.sources), tables, checks=checks))


def _build_order(contract: Contract, selects: Mapping[str, Select]) -> list[str]:
    graph = {name: sorted(select.reads & selects.keys()) for name, select in selects.items()}
    for name, table in contract.tables.items():
        graph[name] += [parent.table] if (parent := appears_with(table)) else []
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise Invalid("bad_contract", f"Tables read each other in a circle ({circle}). Break it.") from None


def _entity_stages(contract: Contract) -> Iterator[Stage]:
    keys: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for name, source in contract.sources.items():
        if source.entity:
            keys.setdefault(tuple((part, source.fields[part].type) for part in source.entity), []).append(
                name
            )
    for key, sources in keys.items():
        yield Stage(tuple(part for part, _ in key), sources)


def _is_local(select: Select, shapes: Mapping[str, Shape], stage: Stage) -> bool:
    return local_shape(select.tree, shapes, len(stage.entity)) is not None


def _claim_tables(stage: Stage, contract: Contract, tables: Mapping[str, Select]) -> dict[str, Shape]:
    """Give the stage every table whose rows and scope both depend on one entity at a time."""
    candidates = dict(tables)
    while True:
        shapes: dict[str, Shape] = {
            contract.relation_of(name).lower(): _shape(list(contract.sources[name].sql_fields), stage.entity)
            for name in stage.sources
        }
        stage.entity_columns = {}
        for name, select in candidates.items():
            if columns := _entity_columns(contract, name, select, shapes, stage):
                stage.entity_columns[name] = columns
                shapes[name.lower()] = _shape(list(contract.tables[name].columns), columns)
        # Losing a table can cost the tables that read it or take their scope from it, so go round again.
        sound = [name for name in stage.entity_columns if _scope_is_local(contract, name, stage)]
        if len(sound) == len(stage.entity_columns):
            stage.tables = {name: candidates[name] for name in sound}
            return shapes
        candidates = {name: candidates[name] for name in sound}


def _shape(columns: list[str], entity: tuple[str, ...]) -> Shape:
    return [(name.lower(), Carried(entity.index(name)) if name in entity else None) for name in columns]


def _entity_columns(
    contract: Contract, name: str, select: Select, shapes: Mapping[str, Shape], stage: Stage
) -> tuple[str, ...] | None:
    output = dict(local_shape(select.tree, shapes, len(stage.entity)) or ())
    fields, declared = contract.sources[stage.sources[0]].fields, contract.tables[name].columns
    found = []
    for part, field_name in enumerate(stage.entity):
        found += [
            column_name
            for column_name, column in declared.items()
            if output.get(column_name.lower()) == Carried(part) and column.type == fields[field_name].type
        ][:1]
    return tuple(found) if len(found) == len(stage.entity) else None


def _scope_is_local(contract: Contract, name: str, stage: Stage) -> bool:
    for dimension in contract.scope:
        if link := contract.link(name, dimension):
            if link.table not in stage.entity_columns:
                return False
            needed = zip(stage.entity_columns[name], stage.entity_columns[link.table], strict=True)
            if not set(needed) <= set(zip(link.columns, link.other_columns, strict=True)):
                return False
    return True
