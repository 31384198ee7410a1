"""Folding the events before a cutoff into checked, stored tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from snapshot_builder.build.checks import values_check
from snapshot_builder.build.column_types import too_large_rows, typed_select
from snapshot_builder.build.findings import Finding, refusal, run_check, run_contract_sql
from snapshot_builder.build.layers import LayerWriter
from snapshot_builder.build.recipe import Recipe, Stage, compile_recipe
from snapshot_builder.build.source_relations import SourceRelations
from snapshot_builder.build.syntax import Select
from snapshot_builder.build.touched import find_touched, is_touched
from snapshot_builder.engine.database import Database, connect, timestamp
from snapshot_builder.engine.event_log import EventLog
from snapshot_builder.engine.table_files import TableFiles
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Rejected
from snapshot_builder.spec.manifest import Manifest, StoredTable
from snapshot_builder.spec.model import literal, quote
from snapshot_builder.store.history import History
from snapshot_builder.store.store import Store


@dataclass
class Fold:
    """One run over one state of the journal. With a `base`, only the entities that differ from it are folded."""

    store: Store
    contract: Contract
    history: History
    cutoff: datetime
    base: Manifest | None
    # Where the rows that break a rule are written.
    offenders_folder: Path
    tables: dict[str, StoredTable] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    def run(self) -> None:
        """Fill `tables` and `findings`, or raise if any check fails."""
        with self._workspace() as (database, _):
            recipe = compile_recipe(self.contract, database)
        for stage in [*recipe.per_entity, recipe.whole]:
            if stage.tables or stage.checks:
                with self._workspace() as (database, scratch):
                    self._run_stage(stage, database, scratch)

    def rehearse(self) -> Recipe:
        """Run every table and rule on no events, to find faults in the SQL. Nothing is stored."""
        with self._workspace() as (database, _):
            recipe = compile_recipe(self.contract, database)
            for name in self.contract.sources:
                self._sources(database).expose(name)
            stages = [*recipe.per_entity, recipe.whole]
            for name, select in (table for stage in stages for table in stage.tables.items()):
                self._create_table(database, name, select)
            for check, select in (check for stage in stages for check in stage.checks):
                run_contract_sql(database, f"DESCRIBE {select.sql}", f"the rule {check.name}")
        return recipe

    @contextmanager
    def _workspace(self) -> Iterator[tuple[Database, Path]]:
        with self.store.disk.scratch() as scratch, connect(scratch, self.store.disk.root) as database:
            zone = literal(self.contract.time_zone)
            database.execute(f"""
                CREATE MACRO cutoff() AS {timestamp(self.cutoff)};
                CREATE MACRO local_date(instant) AS timezone({zone}, timezone('UTC', instant))::DATE""")
            yield database, scratch

    def _sources(self, database: Database) -> SourceRelations:
        return SourceRelations(database, self.store, self.contract, self.history, self.cutoff)

    def _run_stage(self, stage: Stage, database: Database, scratch: Path) -> None:
        logs = [EventLog(self.store, self.contract, name) for name in stage.sources]
        base = self.base
        if not (base and stage.entity and find_touched(database, logs, self.history, base, self.cutoff)):
            base = None
        reads = {
            name
            for select in [*stage.tables.values(), *(s for _, s in stage.checks)]
            for name in select.reads
        }
        for name in stage.sources:
            if any(read.partition(".")[0] == self.contract.relation_of(name) for read in reads):
                self._sources(database).expose(name, only_touched=base is not None)
        for name, stored in self.tables.items() if not stage.entity else ():
            rows = TableFiles(self.store.objects, self.contract, name, stored).rows()
            database.execute(f"CREATE VIEW {quote(name)} AS {rows}")
        for name, select in stage.tables.items():
            self._create_table(database, name, select)
        self.findings += [
            run_check(database, check, s.sql, self.offenders_folder) for check, s in stage.checks
        ]
        if any(finding.offending for finding in self.findings):
            raise refusal(self.findings)
        for name in stage.tables:
            writer = LayerWriter(self.store.objects, self.contract, name, database, scratch)
            if base is None:
                self.tables[name] = writer.write_whole()
            else:
                old = TableFiles(self.store.objects, self.contract, name, base.tables[name])
                self.tables[name] = writer.write_changes(old, is_touched(stage.entity_columns[name]))

    def _create_table(self, database: Database, name: str, select: Select) -> None:
        table = self.contract.tables[name]
        typed = typed_select(database, name, table, select.sql)
        try:
            run_contract_sql(database, f"CREATE TABLE {quote(name)} AS {typed}", f"the table {name}")
        except Rejected:
            # If the cast to 64 bits failed, the rows can be named.
            too_large = too_large_rows(table, select.sql)
            finding = run_check(database, values_check(name, table), too_large, self.offenders_folder)
            if finding.offending:
                raise refusal([*self.findings, finding]) from None
            raise
