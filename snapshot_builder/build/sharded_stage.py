"""Running a stage shard by shard. Its tables and checks are local, so the shards' rows add up to the whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from snapshot_builder.build.compiled import compiled
from snapshot_builder.build.findings import count_offenders
from snapshot_builder.build.recipe import Stage
from snapshot_builder.build.scope import with_scope
from snapshot_builder.build.shards import Events, deal
from snapshot_builder.build.source_relations import SourceRelations
from snapshot_builder.build.sql_runner import SqlRunner
from snapshot_builder.build.workspace import workspace
from snapshot_builder.engine.database import Database, read_parquet
from snapshot_builder.engine.parquet import draft_path
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.spec.model import RESERVED_PREFIX, literal

_ATTACHED, _GATHERED, _TIES = (f"{RESERVED_PREFIX}_{name}" for name in ("attached", "gathered", "ties"))


@dataclass
class Folded:
    """One shard's files, by the name of their table or check."""

    tables: dict[str, Path] = field(default_factory=dict)
    offenders: dict[str, Path] = field(default_factory=dict)


def fold_shards(
    stage: Stage,
    sources: SourceRelations,
    events: Mapping[str, Events],
    shards: int,
    scratch: Path,
    *,
    frugal: bool,
) -> list[Folded]:
    """Deal the events of each source into shards, and fold one on each core."""
    contract = sources.contract
    dealt = {
        name: deal(sources.database, each, stage.entity, shards, scratch) for name, each in events.items()
    }

    def fold(shard: int) -> Folded:
        folded = Folded()
        with workspace(sources.store, contract, sources.cutoff, frugal=frugal, one_of_many=True) as (
            database,
            _,
        ):
            for name, piles in dealt.items():
                sources.within(database).expose_shard(name, piles.of_shard(shard))
            runner = SqlRunner(database, contract, sources.format, compiled(contract).prepared)
            for name, select in stage.tables.items():
                runner.create_table(name, select)
            for name in stage.tables:
                folded.tables[name] = path = draft_path(scratch)
                database.execute(f"COPY ({with_scope(contract, name)}) TO {literal(str(path))}")
            found = {}
            for check, select in stage.checks:
                if count_offenders(database, check, sql := runner.offenders(check, select)):
                    found[check.name] = sql
            if runner.ties:
                found[_TIES] = f"SELECT {literal(runner.ties[0])} AS tie"
            for name, sql in found.items():
                # A rule may return any of DuckDB's types, and only its own files keep them all.
                folded.offenders[name] = path = draft_path(scratch, "duckdb")
                _with_attached(database, path, f"CREATE TABLE {_ATTACHED}.offenders AS {sql}")
        return folded

    all_folded = in_parallel(fold, range(shards))
    for pile in (pile for each in dealt.values() for pile in each.piles):
        pile.unlink()
    return all_folded


def gathered_rows(folded: Sequence[Folded], table: str) -> str:
    """Select a table's stored columns from all shards."""
    return f"FROM {read_parquet(shard.tables[table] for shard in folded)}"


def gathered_offenders(database: Database, folded: Sequence[Folded], check: str) -> str | None:
    """Select the rows that break a check, if there are any. The SELECT lasts until the next call."""
    paths = [shard.offenders[check] for shard in folded if check in shard.offenders]
    for index, path in enumerate(paths):
        start = f"INSERT INTO {_GATHERED}" if index else f"CREATE OR REPLACE TABLE {_GATHERED} AS"
        _with_attached(database, path, f"{start} FROM {_ATTACHED}.offenders", "READ_ONLY, ")
    return f"FROM {_GATHERED}" if paths else None


def gathered_ties(database: Database, folded: Sequence[Folded]) -> list[str]:
    """Return what the shards' runners found."""
    sql = gathered_offenders(database, folded, _TIES)
    return [tie for (tie,) in database.execute(f"{sql} ORDER BY ALL").fetchall()] if sql else []


def _with_attached(database: Database, path: Path, sql: str, options: str = "") -> None:
    database.execute(
        f"ATTACH {literal(str(path))} AS {_ATTACHED} ({options}TYPE duckdb); {sql}; DETACH {_ATTACHED}"
    )
