"""Folding the events before a cutoff into checked, stored tables."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

import duckdb

from snapshot_builder.build.checks import Check, values_check
from snapshot_builder.build.column_types import too_large_rows
from snapshot_builder.build.compiled import Compiled, compiled
from snapshot_builder.build.findings import Finding, refusal, run_check, run_contract_sql
from snapshot_builder.build.layers import LayerWriter
from snapshot_builder.build.past.knowledge import Knowledge
from snapshot_builder.build.past.winding import Winder
from snapshot_builder.build.recipe import Recipe, Stage
from snapshot_builder.build.scope import with_scope
from snapshot_builder.build.sharded_stage import (
    Folded,
    fold_shards,
    gathered_offenders,
    gathered_rows,
    gathered_ties,
)
from snapshot_builder.build.shards import shard_count
from snapshot_builder.build.source_relations import SourceRelations
from snapshot_builder.build.sql.lineage import named_columns, rule_columns
from snapshot_builder.build.sql.syntax import Select
from snapshot_builder.build.sql_runner import SqlRunner, refuse_ties
from snapshot_builder.build.touched import find_touched, is_touched, touch, touch_none
from snapshot_builder.build.waivers import Waivable, with_scopes
from snapshot_builder.build.working_set import Picked, WorkingSet
from snapshot_builder.build.workspace import workspace
from snapshot_builder.engine.database import Database, frugally
from snapshot_builder.engine.event_log import EventLog
from snapshot_builder.engine.table_files import TableFiles, declared_rows
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Rejected
from snapshot_builder.spec.grants import Columns
from snapshot_builder.spec.manifest import FORMAT, Fingerprint, Manifest, StoredTable, WaivedRow
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.subjects import MARKER_PATTERN
from snapshot_builder.store.dump_choice import choose_dumps
from snapshot_builder.store.history import History
from snapshot_builder.store.store import Store


@dataclass
class Fold:
    """One run over one state of the journal. With a `base`, only the entities that differ from it are folded."""

    store: Store
    contract: Contract
    history: History
    cutoff: datetime
    # Where the rows that break a rule are written.
    offenders_folder: Path
    base: Manifest | None = None
    # By a stage's index, its shards as workers have folded them.
    prefolded: Mapping[int, Sequence[Folded]] = field(default_factory=dict)
    format: int = FORMAT
    # Set for a snapshot that an erasure has changed: its business rules judged the rows as they were.
    is_erased: bool = False
    # By table, further columns that may be NULL. Those that the journal's erasures name always may.
    emptied: Mapping[str, Collection[str]] = field(default_factory=dict)
    # What the folds of several cutoffs share.
    working_set: WorkingSet | None = None
    tables: dict[str, StoredTable] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    waived: list[WaivedRow] = field(default_factory=list)
    rule_columns: dict[str, Columns] = field(default_factory=dict)
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    known: Knowledge = field(init=False)
    compiled: Compiled = field(init=False)

    def __post_init__(self) -> None:
        self.known = Knowledge(self.contract, choose_dumps(self.contract, self.history, self.cutoff))
        self.compiled = compiled(self.contract)

    def run(self) -> Self:
        """Fill `tables` and `findings`, or raise if any check fails."""
        frugally(self._run)
        return self

    def as_base(self) -> Manifest:
        """Return as much of a manifest as another fold needs to start from this one."""
        return Manifest.model_construct(  # type: ignore[call-arg]
            cutoff=self.cutoff,
            journal_position=self.history.position,
            tables=self.tables,
            waived=tuple(self.waived),
        )

    def _run(self, frugal: bool) -> None:
        self.tables, self.findings, self.waived = {}, [], []
        recipe, self.fingerprints = self._recipe()
        rules: dict[str, Select] = {}
        for number, stage in enumerate([*recipe.per_entity, recipe.whole]):
            rules |= {check.name: select for check, select in stage.checks}
            if not (stage.tables or stage.checks):
                continue
            if number in self.prefolded:
                with self._workspace(frugal) as (database, scratch):
                    self._gather(stage, self.prefolded[number], database, scratch)
            elif not (self.base and self._fold_touched(stage, self.base, frugal)):
                with self._workspace(frugal) as (database, scratch):
                    self._fold_all(stage, database, scratch, frugal)
        for finding in self.findings:
            if finding.waived:
                self.rule_columns[finding.rule] = rule_columns(
                    self.contract, finding.rule, rules[finding.rule], self.fingerprints
                )
                with self._workspace() as (database, _):
                    files = self._files_of(str(self.contract.rules[finding.rule].table))
                    self.waived += with_scopes(database, self.contract, finding.rule, finding.waived, files)

    def rehearse(self) -> Recipe:
        """Run every table and rule on no events, to find faults in the SQL. Nothing is stored."""
        with self._workspace() as (database, _):
            recipe = self.compiled.declared
            for name in self.contract.sources:
                self._sources(database).expose(name)
            stages = [*recipe.per_entity, recipe.whole]
            runner = SqlRunner(database, self.contract, self.format, self.compiled.prepared)
            for name, select in (table for stage in stages for table in stage.tables.items()):
                self._create_table(runner, name, select)
            for check, select in (check for stage in stages for check in stage.checks):
                run_contract_sql(database, f"DESCRIBE {select.sql}", f"the rule {check.name}")
                runner.offenders(check, select)
        return recipe

    def still_broken(self, earlier: Sequence[Finding]) -> list[str]:
        """Name the rules that the entities in some findings break at this cutoff too. Only those are folded."""
        for stage in self._recipe()[0].per_entity:
            rows = (row for finding in earlier if finding.stops_the_build for row in finding.sample)
            keys = (stage.entity_of(table, row) for row in rows for table in (None, *stage.tables))
            entities = set(map(tuple, filter(None, keys)))
            # A waiver on another stage's table cannot be judged without that table.
            if not entities or any(
                check.waivable_on not in (None, *stage.tables) for check, _ in stage.checks
            ):
                continue
            # A column that only has the name of a part of the key may not convert.
            with suppress(Rejected, duckdb.DataError), self._workspace() as (database, scratch):
                touch_none(database, EventLog(self.store, self.contract, stage.sources[0]))
                for entity in entities:
                    touch(database, entity)
                for name in stage.sources_read(self.contract):
                    self._sources(database).expose(name, only_touched=True)
                self.offenders_folder = scratch
                self._run_sql(stage, database)
        return [finding.rule for finding in self.findings if finding.stops_the_build]

    def _recipe(self) -> tuple[Recipe, dict[str, Fingerprint]]:
        erased = (each.replaced.emptied for each in self.store.journal.history().erasures)
        return self.compiled.recipe(self.known, [self.emptied, *erased])

    def _workspace(self, frugal: bool = False) -> AbstractContextManager[tuple[Database, Path]]:
        return workspace(self.store, self.contract, self.cutoff, frugal=frugal)

    def _sources(self, database: Database) -> SourceRelations:
        return SourceRelations(database, self.store, self.contract, self.history, self.cutoff, self.format)

    def _fold_all(self, stage: Stage, database: Database, scratch: Path, frugal: bool) -> None:
        if stage.entity and (folded := self._in_shards(stage, database, scratch, frugal)):
            self._gather(stage, folded, database, scratch)
            return
        for name in stage.sources_read(self.contract):
            self._sources(database).expose(name)
        self._run_sql(stage, database)
        for name in stage.tables:
            writer = LayerWriter(self.store.objects, self.contract, name, database, scratch)
            self.tables[name] = writer.write_whole(with_scope(self.contract, name))

    def _fold_touched(self, stage: Stage, base: Manifest, frugal: bool) -> bool:
        """Return False, with nothing done, if everything should be folded instead."""
        if not stage.entity:
            return False
        shared = self.working_set
        if not (shared and frugal and shared.serves(self.contract, stage, self.history, self.cutoff)):
            shared = None
        space = (
            shared.workspace(self.store, self.contract, self.cutoff) if shared else self._workspace(frugal)
        )
        with space as (database, scratch):
            logs = [EventLog(self.store, self.contract, name) for name in stage.sources]
            picked = shared.picked(database, stage, logs, self.history, base.waived) if shared else None
            if not self._find_touched(database, stage, logs, base, picked):
                return False
            picked = picked if picked and picked.note_touched(database) else None
            for name in stage.sources_read(self.contract):
                if picked:
                    self._sources(database).expose_picked(name, picked.touched(picked.events[name]))
                else:
                    self._sources(database).expose(name, only_touched=True)
            self._run_sql(stage, database)
            for name in stage.tables:
                old = TableFiles(self.store.objects, self.contract, name, base.tables[name])
                entity = stage.entity_columns[name]
                superseded = (
                    picked.touched_rows(database, name, old, entity)
                    if picked
                    else f"FROM ({old.stored_rows()}) WHERE {is_touched(entity)}"
                )
                writer = LayerWriter(self.store.objects, self.contract, name, database, scratch)
                self.tables[name] = writer.write_changes(old, superseded)
        return True

    def _run_sql(self, stage: Stage, database: Database) -> None:
        self._expose_earlier_tables(stage, database)
        runner = SqlRunner(database, self.contract, self.format, self.compiled.prepared)
        winder = Winder(database, self.known, self.cutoff, self.offenders_folder)
        for name, select in stage.tables.items():
            winder.create_table(name, select, partial(self._create_table, runner))
        self._judge(stage, database, runner.offenders)
        refuse_ties(runner.ties)

    def _in_shards(self, stage: Stage, database: Database, scratch: Path, frugal: bool) -> list[Folded]:
        """Return nothing if the stage should run in one piece."""
        sources, names = self._sources(database), stage.sources_read(self.contract)
        shards = shard_count(
            d.events for name in names for d in self.history.deliveries_before(name, self.cutoff)
        )
        # If the SQL fails on some value, the refusal of a run in one piece can name every row that has one.
        with suppress(Rejected):
            if shards > 1:
                return fold_shards(
                    stage, sources, {n: sources.events(n) for n in names}, shards, scratch, frugal=frugal
                )
        return []

    def _gather(self, stage: Stage, folded: Sequence[Folded], database: Database, scratch: Path) -> None:
        gathered = {name: gathered_rows(folded, name) for name in stage.tables}
        self._expose_earlier_tables(stage, database)
        for name, rows in gathered.items():
            database.execute(f"CREATE VIEW {quote(name)} AS {declared_rows(self.contract, name, rows)}")
        self._judge(stage, database, lambda check, _: gathered_offenders(database, folded, check.name))
        refuse_ties(gathered_ties(database, folded))
        for name, rows in gathered.items():
            writer = LayerWriter(self.store.objects, self.contract, name, database, scratch)
            self.tables[name] = writer.write_whole(rows)

    def _expose_earlier_tables(self, stage: Stage, database: Database) -> None:
        for name in self.tables.keys() & {*stage.reads, *(check.waivable_on for check, _ in stage.checks)}:
            database.execute(f"CREATE VIEW {quote(name)} AS {self._files_of(name).rows()}")

    def _judge(
        self, stage: Stage, database: Database, offenders_of: Callable[[Check, Select], str | None]
    ) -> None:
        """Note each check's finding, from SQL for its offending rows, and raise if any is not waived."""
        for check, select in stage.checks:
            if not self.known.can_run(check, select) or (
                self.is_erased and check.name in self.contract.rules
            ):
                self.findings.append(Finding(rule=check.name, description=check.description, ran=False))
                continue
            sql = offenders_of(check, select)
            self.findings.append(
                run_check(
                    database,
                    check,
                    self._unless_erased(check, select, sql),
                    self.offenders_folder,
                    self._waivable(stage, check, select),
                )
                if sql
                else Finding(rule=check.name, description=check.description)
            )
        if any(finding.stops_the_build for finding in self.findings):
            raise refusal(self.findings, self.known.wound_back)

    def _unless_erased(self, check: Check, select: Select, offenders: str) -> str:
        """A `check` on an erased text can no more be false than one on NULL."""
        rule = self.contract.rules.get(check.name)
        if not (self.history.erasures and rule and rule.check and rule.table):
            return offenders
        names = named_columns(self.contract, rule.table, select, is_check=True)
        kept = (f"regexp_matches({quote(name)}::VARCHAR, '{MARKER_PATTERN}') IS NOT TRUE" for name in names)
        return f"SELECT * FROM ({offenders}) WHERE {' AND '.join(['true', *kept])}"

    def _waivable(self, stage: Stage, check: Check, select: Select) -> Waivable | None:
        if not (table := check.waivable_on) or not (key := self.contract.tables[table].key):
            return None
        is_check = self.contract.rules[check.name].check is not None
        is_built = table in stage.tables or table in self.tables
        columns = (*key, *named_columns(self.contract, table, select, is_check=is_check)) if is_built else ()
        # A waiver of format 1 covers any values, so it holds only where such a snapshot is folded again.
        waivers = [each for each in self.history.waivers if each.values is not None or self.format == 1]
        return Waivable(
            check.name, table, key, columns, is_check, replace(self.history, waivers=waivers), self.cutoff
        )

    def _find_touched(
        self, database: Database, stage: Stage, logs: list[EventLog], base: Manifest, picked: Picked | None
    ) -> bool:
        between = picked.events_between(*sorted((base.cutoff, self.cutoff))) if picked else {}
        if not find_touched(database, logs, self.history, base, self.cutoff, between):
            return False
        # Rows that were waived are folded again, so that the manifest lists all that still offend.
        for row in base.waived:
            if any(check.name == row.rule for check, _ in stage.checks):
                if not (entity := stage.entity_of(row.table, row.key)):
                    return False
                touch(database, entity)
        return True

    def _files_of(self, table: str) -> TableFiles:
        return TableFiles(self.store.objects, self.contract, table, self.tables[table])

    def _create_table(self, runner: SqlRunner, name: str, select: Select) -> None:
        table = self.contract.tables[name]
        try:
            runner.create_table(name, select)
        except Rejected:
            # If the cast to 64 bits failed, the rows can be named.
            too_large = too_large_rows(table, select.sql)
            finding = run_check(runner.database, values_check(name, table), too_large, self.offenders_folder)
            if finding.offending:
                raise refusal([*self.findings, finding]) from None
            raise
