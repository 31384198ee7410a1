"""Folding only the erased entities again, and replacing their rows where they lie.

Over a year of snapshots an entity has few different sets of events. Each set is folded twice, as it was and as it is
now, which pairs every stored row with its successor. A part is then rewritten once for all snapshots that share it.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from functools import reduce
from itertools import count
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.build.compiled import compiled
from snapshot_builder.build.layers import store_part
from snapshot_builder.build.plan import libraries
from snapshot_builder.build.recipe import Stage
from snapshot_builder.build.scope import with_scope
from snapshot_builder.build.sql.syntax import nodes
from snapshot_builder.build.sql_runner import SqlRunner
from snapshot_builder.build.workspace import workspace
from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, column_list
from snapshot_builder.engine.event_log import FILE, ROW, EventFile, EventLog, counted_rows
from snapshot_builder.engine.table_files import scope_columns, stored_columns
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.ingest.land.erasing import Rewriter
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import FORMAT, Manifest, Part
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.spec.sources import ROW_ID
from snapshot_builder.store.history import History
from snapshot_builder.store.store import Store

Row = tuple[Any, ...]
# An event: its source, the index of its file, and its row there.
_Event = tuple[str, int, int]
# Beyond these, folding the snapshots one after another is quicker.
_MOST_ENTITIES, _MOST_SIGHTINGS = 50_000, 30_000_000
_ENTITIES, _CHOSEN = f"{RESERVED_PREFIX}_entities", f"{RESERVED_PREFIX}_chosen"


class NotPatchable(Exception):
    """It is not proved that only some cells of these entities' rows change."""


def _require(condition: object) -> None:
    if not condition:
        raise NotPatchable


@dataclass
class Patcher:
    store: Store
    contract: Contract
    rewriter: Rewriter
    scratch: Path
    # All that may hold the entities under this contract, each with the history that it was built from.
    snapshots: Sequence[tuple[Manifest, History]]

    # By table: the columns of its entity, and each stored row with the one that takes its place.
    _entity_columns: dict[str, tuple[str, ...]] = field(default_factory=dict)
    _successors: dict[str, dict[Row, Row]] = field(default_factory=lambda: defaultdict(dict))
    emptied: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    def patched(self, wanted: Sequence[Manifest]) -> list[Manifest]:
        """Return these manifests with new parts, or raise NotPatchable."""
        today = (FORMAT, libraries())
        for manifest, _ in self.snapshots:
            _require((manifest.format, manifest.libraries) == today)
            _require(not manifest.wound_back and not manifest.unknown.tables)
        self._pair_rows()
        tables = [dict(each.tables) for each in wanted]
        for name in self._successors:
            old = list({part.sha256: part for each in tables for part in each[name].parts}.values())
            new = self._patched_parts(name, old)
            for each in tables:
                parts = (
                    p.model_copy(update=new[p.sha256]) if p.sha256 in new else p for p in each[name].parts
                )
                each[name] = each[name].model_copy(update={"parts": tuple(parts)})
        return [each.model_copy(update={"tables": own}) for each, own in zip(wanted, tables, strict=True)]

    def _pair_rows(self) -> None:
        contract, cutoff = self.contract, self.snapshots[0][0].cutoff
        changed = {name for name, _ in self.rewriter.entities} & set(contract.inputs.values())
        recipe = compiled(contract).declared
        for stage in (
            each for each in recipe.per_entity if changed.intersection(each.sources_read(contract))
        ):
            with workspace(self.store, contract, cutoff, one_of_many=True) as (database, _):
                self._pair_stage(database, stage)
        for name in [
            name for name, pairs in self._successors.items() if all(a == b for a, b in pairs.items())
        ]:
            del self._successors[name]
        relations = {relation for relation, name in contract.inputs.items() if name in changed}
        _require(
            all(
                each.reads.isdisjoint({*relations, *self._successors})
                for each in recipe.whole.tables.values()
            )
        )

    def _pair_stage(self, database: Database, stage: Stage) -> None:
        logs = [EventLog(self.store, self.contract, name) for name in stage.sources_read(self.contract)]
        _require(all(log.declared.kind == "events" for log in logs))
        trees = (each.tree for each in stage.tables.values())
        _require(
            not any(node.get("function_name", "").lower() == "cutoff" for t in trees for node in nodes(t))
        )
        found = [
            (entity, keys) for (name, entity), keys in self.rewriter.entities.items() if name in stage.sources
        ]
        _require(all(entity == stage.entity for entity, _ in found))
        _require(len({each.schema for _, keys in found for each in keys}) == 1)
        entities = pa.concat_tables(each for _, keys in found for each in keys)
        database.register(_ENTITIES, entities := entities.group_by(list(stage.entity)).aggregate([]))
        _require(len(entities) <= _MOST_ENTITIES)
        self._entity_columns |= stage.entity_columns
        versions = self._versions(database, logs)
        for number in count():
            if not (events := [event for own in versions if number < len(own) for event in own[number]]):
                return
            names = ["source", "file", "row"]
            database.register(_CHOSEN, pa.table(list(map(list, zip(*events, strict=True))), names))
            old, new = (self._folded(database, stage, logs, side) for side in ("old", "new"))
            for name in stage.tables:
                self._pair(name, old[name], new[name])

    def _versions(self, database: Database, logs: Sequence[EventLog]) -> list[list[tuple[_Event, ...]]]:
        """Load the entities' events, and list for each entity the different sets of them that snapshots have."""
        seen: list[dict[Row, list[_Event]]] = [defaultdict(list) for _ in self.snapshots]
        for log in logs:
            files: dict[tuple[object, ...], tuple[int, EventFile]] = {}
            # A delivery is the same object in every history, until a correction changes it.
            places: dict[int, int] = {}
            for _, history in self.snapshots:
                for each in history.deliveries_of(log.name):
                    if id(each) not in places:
                        key = (each.id, each.contract, each.events, each.skipped)
                        places[id(each)] = files.setdefault(key, (len(files), counted_rows(each)))[0]
            by_file = self._load(database, log, [file for _, file in files.values()])
            _require(sum(map(len, by_file.values())) * len(self.snapshots) <= _MOST_SIGHTINGS)
            for own, (manifest, history) in zip(seen, self.snapshots, strict=True):
                cutoff = manifest.cutoff.astimezone(UTC).replace(tzinfo=None)
                for each in history.deliveries_before(log.name, manifest.cutoff):
                    for event, time, entity in by_file.get(places[id(each)], ()):
                        if time < cutoff:
                            own[entity].append(event)
        versions: dict[Row, dict[tuple[_Event, ...], None]] = defaultdict(dict)
        for entity, events in (pair for own in seen for pair in own.items()):
            versions[entity][tuple(events)] = None
        return list(map(list, versions.values()))

    def _load(self, database: Database, log: EventLog, files: list[EventFile]) -> Mapping[int, list[Any]]:
        entity, replaced = column_list(log.source.entity), self.rewriter.files
        old, new = (quote(f"{RESERVED_PREFIX}_{side}_{log.name}") for side in ("old", "new"))
        _require(all(map(log.can_read, files)))
        changed = [at for at, each in enumerate(files) if each.events.sha256 in replaced]
        erased = [files[at]._replace(events=replaced[files[at].events.sha256]) for at in changed]
        own = f"({entity}) IN (SELECT {entity} FROM {_ENTITIES})"
        database.execute(f"""
            CREATE TABLE {old} AS FROM ({log.select(files)}) WHERE {own};
            CREATE TABLE {new} AS FROM {old} WHERE NOT list_contains({changed}::BIGINT[], {FILE}) UNION ALL
            SELECT * REPLACE (({changed}::BIGINT[])[{FILE} + 1] AS {FILE}) FROM ({log.select(erased)}) WHERE {own}""")
        by_file = defaultdict(list)
        for file, row, time, *key in database.execute(
            f"SELECT {FILE}, {ROW}, {quote(str(log.source.time))}, {entity} FROM {old} ORDER BY 1, 2"
        ).fetchall():
            by_file[file].append(((log.name, file, row), time, tuple(key)))
        return by_file

    def _folded(
        self, database: Database, stage: Stage, logs: Sequence[EventLog], side: str
    ) -> dict[str, list[Row]]:
        for log in logs:
            database.execute(f"""
                CREATE OR REPLACE TABLE {quote(self.contract.relation_of(log.name))} AS
                SELECT {column_list(name for name in log.source.fields if name != ROW_ID)}
                FROM {quote(f"{RESERVED_PREFIX}_{side}_{log.name}")}
                WHERE ({FILE}, {ROW}) IN (SELECT file, row FROM {_CHOSEN} WHERE source = '{log.name}')""")
        runner = SqlRunner(database, self.contract, FORMAT)
        for name, select in stage.tables.items():
            database.execute(f"DROP TABLE IF EXISTS {quote(name)}")
            runner.create_table(name, select)
        _require(not runner.ties)
        selects = {
            name: f"SELECT {column_list(stored_columns(self.contract, name))} FROM ({with_scope(self.contract, name)})"
            for name in stage.tables
        }
        return {
            name: list(_rows(database.sql(f"{sql} ORDER BY ALL").to_arrow_table()))
            for name, sql in selects.items()
        }

    def _pair(self, name: str, old: list[Row], new: list[Row]) -> None:
        """Rows are paired by the columns that must not change, among which is the key."""
        table, columns = self.contract.tables[name], list(stored_columns(self.contract, name))
        free = self._free_columns(name)
        fixed = itemgetter(*(at for at, each in enumerate(columns) if each not in free))
        by_fixed = {fixed(row): row for row in new}
        _require(Counter(map(fixed, old)) == Counter(map(fixed, new)) and len(by_fixed) == len(set(new)))
        for row in old:
            successor = by_fixed[fixed(row)]
            _require(self._successors[name].setdefault(row, successor) == successor)
            for column, before, after in zip(columns, row, successor, strict=True):
                if after is None and before is not None and not table.columns[column].may_be_null:
                    self.emptied[name].add(column)

    def _free_columns(self, name: str) -> set[str]:
        """Name the columns on which no order, bound, scope or check rests."""
        tables, table = self.contract.tables, self.contract.tables[name]
        bound = {
            *(table.key or table.columns),
            *self._entity_columns[name],
            *scope_columns(self.contract, name).values(),
        }
        bound.update(column for each in table.references.values() for column in each.columns)
        bound.update(
            c for other in tables.values() for r in other.references.values() if r.table == name for c in r.to
        )
        kinds = ("text", "date", "boolean", "blob")
        return {n for n, each in table.columns.items() if each.type in kinds and not each.values} - bound

    def _patched_parts(self, name: str, parts: Sequence[Part]) -> dict[str, dict[str, Any]]:
        """Return the new file of each part that changes. Rows that no longer hold are replaced too."""
        successors, columns = self._successors[name], list(stored_columns(self.contract, name))
        entity = [columns.index(each) for each in self._entity_columns[name]]
        entities = {tuple(row[at] for at in entity) for row in successors}
        scope = [columns.index(each) for each in scope_columns(self.contract, name).values()]
        scopes = sorted({_order(row[at] for at in scope) for row in successors})
        sets = {at: list({row[at] for row in successors}) for at in entity}

        def patched(part: Part) -> dict[str, Any] | None:
            if bisect_left(scopes, _order(part.first_scope)) >= bisect_right(scopes, _order(part.last_scope)):
                return None
            table = parquet.read_table(self.store.objects, part)
            near = reduce(
                pc.and_, (pc.is_in(table[at], pa.array(own, table[at].type)) for at, own in sets.items())
            )
            old = list(_rows(table.filter(near)))
            _require(all(row in successors or tuple(row[at] for at in entity) not in entities for row in old))
            if (new := [successors.get(row, row) for row in old]) == old:
                return None
            for at, (was, now) in enumerate(zip(zip(*old, strict=True), zip(*new, strict=True), strict=True)):
                if was != now:
                    values = pc.replace_with_mask(
                        table[at].combine_chunks(), near.combine_chunks(), pa.array(now, table[at].type)
                    )
                    table = table.set_column(at, columns[at], values)
            return dict(store_part(self.store.objects, self.scratch, self.contract, name, table))

        return {part.sha256: new for part, new in zip(parts, in_parallel(patched, parts), strict=True) if new}


def _rows(table: pa.Table) -> Iterator[Row]:
    _require(not any(pa.types.is_struct(each.type) for each in table.schema))
    return zip(*(each.to_pylist() for each in table.columns), strict=True)


def _order(scope: Iterable[Any]) -> Row:
    """NULL sorts last."""
    return tuple((1,) if value is None else (0, value) for value in scope)
