"""Running a stage shard by shard. Its tables and checks are local, so the shards' rows add up to the whole."""

from dataclasses import dataclass, field
from pathlib import Path

from snapshot_builder.build.findings import count_offenders
from snapshot_builder.build.recipe import Stage
from snapshot_builder.build.scope import with_scope
from snapshot_builder.build.shards import DealtEvents, deal, shard_count
from snapshot_builder.build.source_relations import SourceRelations
from snapshot_builder.build.workspace import create_table, workspace
from snapshot_builder.engine.database import Database, read_parquet
from snapshot_builder.engine.parquet import draft_path
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.spec.model import RESERVED_PREFIX, literal

_ATTACHED, _GATHERED = (f"{RESERVED_PREFIX}_{name}" for name in ("attached", "gathered"))


@dataclass
class _Folded:
    """One shard's files, by the name of their table or check."""

    tables: dict[str, Path] = field(default_factory=dict)
    offenders: dict[str, Path] = field(default_factory=dict)


class ShardedStage:
    def __init__(self, stage: Stage, sources: SourceRelations, scratch: Path, *, frugal: bool) -> None:
        self._stage = stage
        self._sources = sources
        self._scratch = scratch
        self._frugal = frugal
        self._files = {name: sources.event_files(name) for name in stage.sources_read(sources.contract)}
        self.shards = shard_count(file for files in self._files.values() for file in files)
        self._folded: list[_Folded] = []

    def run(self) -> None:
        sources, entity = self._sources, self._stage.entity
        dealt = {
            name: deal(sources.database, sources.events(name), entity, files, self.shards, self._scratch)
            for name, files in self._files.items()
        }
        self._folded = in_parallel(lambda shard: self._fold(shard, dealt), range(self.shards))
        for pile in (pile for events in dealt.values() for pile in events.piles):
            pile.unlink()

    def stored_rows(self, table: str) -> str:
        """Select a table's stored columns from all shards."""
        return f"FROM {read_parquet(shard.tables[table] for shard in self._folded)}"

    def offenders(self, check: str) -> str | None:
        """Select the rows that break a check, if there are any. The SELECT lasts until the next call."""
        paths = [shard.offenders[check] for shard in self._folded if check in shard.offenders]
        for path in paths:
            start = (
                f"CREATE OR REPLACE TABLE {_GATHERED} AS" if path is paths[0] else f"INSERT INTO {_GATHERED}"
            )
            _with_attached(self._sources.database, path, f"{start} FROM {_ATTACHED}.offenders")
        return f"FROM {_GATHERED}" if paths else None

    def _fold(self, shard: int, dealt: dict[str, DealtEvents]) -> _Folded:
        sources, folded = self._sources, _Folded()
        contract = sources.contract
        room = workspace(sources.store, contract, sources.cutoff, frugal=self._frugal, one_of_many=True)
        with room as (database, _):
            for name, events in dealt.items():
                sources.within(database).expose_shard(name, events.of_shard(shard))
            for name, select in self._stage.tables.items():
                create_table(database, contract, name, select.sql)
            for name in self._stage.tables:
                folded.tables[name] = path = draft_path(self._scratch)
                database.execute(f"COPY ({with_scope(contract, name)}) TO {literal(str(path))}")
            for check, select in self._stage.checks:
                if count_offenders(database, check, select.sql):
                    # A rule may return any of DuckDB's types, and only its own files keep them all.
                    folded.offenders[check.name] = path = draft_path(self._scratch, "duckdb")
                    _with_attached(database, path, f"CREATE TABLE {_ATTACHED}.offenders AS {select.sql}")
        return folded


def _with_attached(database: Database, path: Path, sql: str) -> None:
    database.execute(f"ATTACH {literal(str(path))} AS {_ATTACHED}; {sql}; DETACH {_ATTACHED}")
