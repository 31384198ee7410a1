"""Dealing events into shards by entity, so that joins and groups stay small however long the log is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.database import Database, column_list
from snapshot_builder.engine.parquet import draft_path
from snapshot_builder.engine.threads import map_ahead
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.model import RESERVED_PREFIX

# Fewer shards' worth fits in a frugal database, and dealing it would cost as much as it saves.
FEWEST_SHARDS = 20
SHARD_ROWS = 600_000
_SHARD_STORED_BYTES = 24 * 2**20
# Every pile has a batch for every shard, so beyond this the shards grow instead of their number.
MOST_SHARDS = 1024
_SHARD = f"{RESERVED_PREFIX}_shard"


class Events(NamedTuple):
    """A SELECT of one source's events, and the files that it reads."""

    sql: str
    files: Sequence[StoredFile]


def shard_count(files: Iterable[StoredFile]) -> int:
    """Say into how many shards some event files should go: 1 if they are best folded whole."""
    count = shards_worth(files)
    return 1 if count < FEWEST_SHARDS else min(count, MOST_SHARDS)


def shards_worth(files: Iterable[StoredFile]) -> int:
    return ceil(sum(max(file.rows / SHARD_ROWS, file.size_bytes / _SHARD_STORED_BYTES) for file in files))


@dataclass(frozen=True)
class DealtEvents:
    """One source's events in piles: scratch files that each hold one batch for every shard."""

    schema: pa.Schema
    piles: list[Path]

    def of_shard(self, shard: int) -> pa.Table:
        def batch(pile: Path) -> pa.RecordBatch:
            with pa.OSFile(str(pile)) as file:
                options = pa.ipc.IpcReadOptions(use_threads=False)
                return pa.ipc.open_file(file, options=options).get_batch(shard)

        return pa.Table.from_batches(map(batch, self.piles), self.schema)


def deal(
    database: Database, events: Events, entity: Sequence[str], shards: int, scratch: Path
) -> DealtEvents:
    pile_rows = ceil(sum(file.rows for file in events.files) / (shards_worth(events.files) or 1)) or 1
    # By the hash's upper half, because a build's steps have shared the events out by its lower end.
    batches = database.sql(
        f"SELECT *, ((hash({column_list(entity)}) >> 32) % {shards})::SMALLINT AS {_SHARD} FROM ({events.sql})"
    ).to_arrow_reader(pile_rows)
    schema = batches.schema.remove(len(batches.schema) - 1)
    return DealtEvents(schema, list(map_ahead(partial(_write_pile, shards, scratch), batches)))


def _write_pile(shards: int, scratch: Path, batch: pa.RecordBatch) -> Path:
    counts = {each["values"]: each["counts"] for each in pc.value_counts(batch[_SHARD]).to_pylist()}
    by_shard = batch.drop_columns(_SHARD).take(pc.sort_indices(batch[_SHARD]))
    path, start = draft_path(scratch, "arrow"), 0
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_file(str(path), by_shard.schema, options=options) as pile:
        for shard in range(shards):
            pile.write_batch(by_shard.slice(start, counts.get(shard, 0)))
            start += counts.get(shard, 0)
    return path
