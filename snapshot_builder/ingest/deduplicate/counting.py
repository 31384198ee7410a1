"""Which rows of a source's files count. That follows from their events, the retracted lines and the contract."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database
from snapshot_builder.engine.event_log import (
    FILE,
    ROW,
    EventFile,
    EventLog,
    all_rows,
    counted_rows,
    retracted_row,
)
from snapshot_builder.ingest.deduplicate import appended
from snapshot_builder.ingest.deduplicate.ids import IdLedger, overlap_groups
from snapshot_builder.ingest.deduplicate.ledger import Conflict, start_skips
from snapshot_builder.ingest.deduplicate.partitions import PartitionLedger, may_share
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.model import quote
from snapshot_builder.store.arrivals import Arrival, Delivery, Span
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Recount
from snapshot_builder.store.succession import descendants


@dataclass
class Count:
    """Which rows of a file do not count, and the span of those that do."""

    skipped: StoredFile | None
    counted_span: Span | None
    # By the number of a retraction, the lines and parts that repeat its event.
    retracted: dict[int, list[tuple[int, str | None]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Counting:
    log: EventLog
    database: Database
    scratch: Path

    def of_new_files(
        self,
        history: History,
        new: Sequence[Arrival],
        may_repeat: Sequence[bool],
        replaced: Sequence[Delivery],
    ) -> list[Count | Conflict]:
        """Judge files in order. `may_repeat` says for each whether an id may come twice within it."""
        results: list[Count | Conflict] = [Count(None, each.span) for each in new]
        if self.log.source.id:
            found = self._by_id(history, new, may_repeat, replaced)
        elif self.log.source.partition:
            found = self._by_partition(history, new, replaced)
        else:
            found = self._appended(history, new, replaced)
        for index, result in found:
            results[index] = result
        return results

    def recount(self, history: History, event_id: object = None) -> tuple[list[Recount], Conflict | None]:
        """Count every delivery anew. Also return the first conflict, or the first for one id."""
        log, deliveries = self.log, history.deliveries_of(self.log.name)
        files = list(map(all_rows, deliveries))
        lines = [line for each in history.retractions_of(log.name) for line in each.lines or ()]
        start_skips(log, self.database, files, lines)
        conflict = None
        if log.source.id:
            ids = IdLedger(log, self.database, files, 0)
            ids.prefer_counted([each.skipped for each in deliveries])
            conflict = ids.first_conflict(event_id)
            ids.skip_repeats()
        elif log.source.partition:
            partitions = PartitionLedger(log, self.database, files, 0)
            conflict = partitions.first_conflict(
                [i for i, d in enumerate(deliveries) if d.id in history.overwriting]
            )
            partitions.skip_repeats()
        counts, recounts = self._counts(files, 0), []
        for index, each in enumerate(deliveries):
            count = counts.get(index, Count(None, each.span))
            if (count.skipped, count.counted_span) != (each.skipped, each.counted_span):
                differs = bool(log.source.partition)
                recounts.append(
                    Recount(
                        delivery=each.id,
                        skipped=count.skipped,
                        counted_span=count.counted_span,
                        differs=differs,
                    )
                )
        return recounts, conflict and conflict[1]

    def _by_id(
        self,
        history: History,
        new: Sequence[Arrival],
        may_repeat: Sequence[bool],
        replaced: Sequence[Delivery],
    ) -> Iterator[tuple[int, Count | Conflict]]:
        log, live = self.log, history.deliveries_of(self.log.name)
        retractions = [r for r in history.retractions_of(log.name) if log.can_read(retracted_row(history, r))]
        # Only files whose id ranges overlap can share an id.
        others = [*((r.event_id,) * 2 for r in retractions), *(delivery.id_range for delivery in live)]
        groups = overlap_groups([*(each.id_range for each in new), *others])
        sizes, with_new = Counter(groups), set(groups[: len(new)])
        suspects = [index for index in range(len(new)) if may_repeat[index] or sizes[groups[index]] > 1]
        is_near = iter([group in with_new for group in groups[len(new) :]])
        retractions, live = [r for r in retractions if next(is_near)], [d for d in live if next(is_near)]
        if not suspects:
            return
        former = [each for each in map(counted_rows, replaced) if retractions and log.can_read(each)]
        known = [*(retracted_row(history, each) for each in retractions), *former, *map(counted_rows, live)]
        files = [*known, *(all_rows(new[index]) for index in suspects)]
        gone = {each.delivery[0] for each in former}
        lines = [line for each in retractions for line in each.lines or () if line.delivery in gone]
        start_skips(log, self.database, files, lines)
        ledger = IdLedger(log, self.database, files, len(known))
        hits = ledger.take_retracted(len(retractions), len(former))
        conflicts = dict(ledger.refuse_conflicts())
        ledger.skip_repeats()
        counts = self._counts(files, len(known))
        for retraction, file, line, part in hits:
            counts[file].retracted.setdefault(retractions[retraction].number, []).append((line, part))
        yield from ((suspects[file - len(known)], each) for file, each in (counts | conflicts).items())

    def _by_partition(
        self, history: History, new: Sequence[Arrival], replaced: Sequence[Delivery]
    ) -> Iterator[tuple[int, Count | Conflict]]:
        live = [each for each in history.deliveries_of(self.log.name) if each.counted]
        known = [
            counted_rows(d) for d, near in zip(live, may_share(self.log, new, live), strict=True) if near
        ]
        if len(files := [*known, *map(all_rows, new)]) < 2:
            return
        start_skips(self.log, self.database, files, [])
        ledger = PartitionLedger(self.log, self.database, files, len(known))
        conflicts = dict(ledger.refuse_conflicts(list(map(all_rows, replaced))))
        ledger.skip_repeats()
        counts = self._counts(files, len(known))
        yield from ((file - len(known), each) for file, each in (counts | conflicts).items())

    def _appended(
        self, history: History, new: Sequence[Arrival], replaced: Sequence[Delivery]
    ) -> Iterator[tuple[int, Count | Conflict]]:
        """A retracted line stays so in the file that replaces its own."""
        log, named = self.log, {each.id for each in replaced}
        former = {
            each.id: all_rows(each)
            for each in replaced
            if named.isdisjoint(descendants(history, each.id)) and log.can_read(all_rows(each))
        }
        retractions = [
            each
            for each in history.retractions_of(log.name)
            if former.keys() & {line.delivery for line in each.lines or ()}
            and log.can_read(retracted_row(history, each))
        ]
        if not (retractions and new):
            return
        known = [*(retracted_row(history, each) for each in retractions), *former.values()]
        files = [*known, *map(all_rows, new)]
        start_skips(log, self.database, files, [])
        hits = appended.take_retracted(log, self.database, files, len(retractions), len(former))
        counts = self._counts(files, len(known))
        for retraction, file, line in hits:
            counts[file].retracted[retractions[retraction].number] = [(line, None)]
        yield from ((file - len(known), each) for file, each in counts.items())

    def _counts(self, files: Sequence[EventFile], first: int) -> dict[int, Count]:
        """Store the skipped rows of each file that has any, from `first` on."""
        database, time = self.database, quote(str(self.log.source.time))
        found = database.sql(
            f"SELECT file, list(row ORDER BY row) AS rows FROM skips WHERE file >= {first} GROUP BY 1 ORDER BY 1"
        ).to_arrow_table()
        if not (indexes := found["file"].to_pylist()):
            return {}
        rows = self.log.select([files[index] for index in indexes])
        spans = database.execute(f"""
            SELECT file, min(time), max(time)
            FROM (SELECT {indexes}[{FILE} + 1] AS file, {ROW} AS row, {time} AS time FROM ({rows}))
            ANTI JOIN skips USING (file, row) GROUP BY 1""").fetchall()
        counted = {file: Span.of_utc(earliest, latest) for file, earliest, latest in spans}
        objects = self.log.store.objects
        return {
            file: Count(
                parquet.store_table(objects, self.scratch, pa.table({"row": skipped.values}), []),
                counted.get(file),
            )
            for file, skipped in zip(indexes, found["rows"], strict=True)
        }
