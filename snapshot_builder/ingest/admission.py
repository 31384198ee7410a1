"""Deciding, against the journal, what becomes of each checked file of one source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database
from snapshot_builder.engine.event_log import LINE, OFFENDS, EventLog
from snapshot_builder.ingest.batches import Fault
from snapshot_builder.ingest.event_ids import Conflict, Count, IdLedger
from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.resemblance import Resemblance
from snapshot_builder.ingest.settlement import is_settled
from snapshot_builder.ingest.staging import Staged
from snapshot_builder.spec.errors import command
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Arrival, Delivery, Record, Rejection, Settlement

Status = Literal["accepted", "duplicate", "retracted", "rejected"]


@dataclass(eq=False)
class Verdict:
    staged: Staged
    status: Status
    # What the journal knows the file as: its own record, or that of the same content.
    record: Arrival
    faults: FaultLog
    # Times of earlier events that the file may have meant to correct.
    touches: list[datetime] = field(default_factory=list)
    settles: list[Rejection] = field(default_factory=list)


class Admission:
    def __init__(self, log: EventLog, database: Database, scratch: Path, history: History) -> None:
        self._log = log
        self._database = database
        self._scratch = scratch
        self._history = history
        self._resemblance = Resemblance(log, database)

    def judge(self, files: Sequence[Staged], *, declared: bool) -> tuple[list[Record], list[Verdict]]:
        """Judge files in order. `declared` means the operator said that they replace or add."""
        verdicts: list[Verdict] = []
        accepted: list[Arrival] = list(self._history.deliveries_of(self._log.name))
        for staged in files:
            verdicts.append(self._compare_files(staged, accepted, declared))
            if verdicts[-1].status == "accepted":
                accepted.append(staged.arrival)
        records = self._number(verdicts, self._count([v for v in verdicts if v.status == "accepted"]))
        return [*records, *self._settle(verdicts)], verdicts

    def _compare_files(self, staged: Staged, accepted: Sequence[Arrival], declared: bool) -> Verdict:
        source, new = self._log.source, staged.arrival
        if staged.faults.counts:
            return Verdict(staged, "rejected", new, staged.faults)
        faults = FaultLog(source, parquet.draft_path(self._scratch, "csv"))
        for earlier in accepted:
            if earlier.sha256 == new.sha256 or (not source.id and self._resemblance.same_rows(new, earlier)):
                return Verdict(staged, "duplicate", earlier, faults)
        if declared:
            return Verdict(staged, "accepted", new, faults)
        for gone in self._history.withdrawn.values():
            if gone.source == new.source and self._resemblance.same_rows(new, gone):
                return Verdict(staged, "retracted", gone, faults)
        for earlier in accepted if not source.id else ():
            if earlier.span and (how := self._resemblance.overlap(new, earlier)):
                target = earlier.id or earlier.name
                mend = (
                    f"Its events have no ids, and it {how} the delivery {earlier.name}, but is not the same. "
                    f"If it takes that one's place, run: {command('ingest', staged.path, '--replaces', target)}"
                    f"\nIf all its rows are further events, run: {command('ingest', staged.path, '--adds')}"
                )
                faults.add([Fault("replaces_or_adds", None, None, None, mend)])
                return Verdict(staged, "rejected", new, faults, [earlier.span.first])
        return Verdict(staged, "accepted", new, faults)

    def _count(self, verdicts: Sequence[Verdict]) -> dict[Verdict, Count]:
        source = self._log.source
        if not source.id:
            return {verdict: Count(None, verdict.record.span) for verdict in verdicts}
        results = IdLedger(self._log, self._database, self._scratch).count(
            [(verdict.record, verdict.staged.ids_may_repeat) for verdict in verdicts],
            self._history.deliveries_of(self._log.name),
            self._history.retractions_of(self._log.name),
        )
        for verdict, result in zip(verdicts, results, strict=True):
            if isinstance(result, Conflict):
                rows = {name: result.rows[name].cast(pa.string()) for name in source.fields}
                verdict.faults.add_rows("conflicting_event", source.id, result.mend, result.rows[LINE], rows)
                verdict.status, verdict.touches = "rejected", [result.span.first]
                verdict.record = self._with_offenders(verdict.record, result.rows[LINE])
        return {v: result for v, result in zip(verdicts, results, strict=True) if isinstance(result, Count)}

    def _with_offenders(self, arrival: Arrival, lines: pa.ChunkedArray) -> Arrival:
        objects = self._log.store.objects
        table = parquet.read_table(objects, arrival.events).drop_columns(OFFENDS)
        table = table.append_column(OFFENDS, pc.is_in(table[LINE], lines.combine_chunks()))
        return arrival.model_copy(update={"events": parquet.store_table(objects, self._scratch, table, [])})

    def _number(self, verdicts: Sequence[Verdict], counts: dict[Verdict, Count]) -> list[Record]:
        history = self._history
        delivery_numbers = count(history.next_delivery_number)
        rejection_numbers = count(len(history.rejections) + 1)
        # A file that is already waiting, or was dismissed, is refused again but recorded once.
        refused = {
            rejection.sha256: rejection
            for rejection in history.rejections.values()
            if rejection.source == self._log.name
            and (rejection.id in history.open_rejections or rejection.id in history.dismissed)
        }
        by_draft: dict[int, Verdict] = {}
        records: list[Record] = []
        for verdict in verdicts:
            staged, draft = verdict.staged, verdict.record
            if verdict.status == "accepted":
                numbered = dict(draft) | {"id": f"d{next(delivery_numbers)}"}
                verdict.record = Delivery(**numbered, days=staged.days, **counts[verdict]._asdict())
                records.append(verdict.record)
            elif verdict.status == "rejected":
                if draft.sha256 not in refused:
                    refused[draft.sha256] = self._rejection(verdict, f"r{next(rejection_numbers)}")
                    records.append(refused[draft.sha256])
                verdict.record = refused[draft.sha256]
            elif twin := by_draft.get(id(draft)):
                verdict.record = twin.record
                if twin.status == "rejected":
                    verdict.status, verdict.faults = twin.status, twin.faults
            by_draft.setdefault(id(staged.arrival), verdict)
        return records

    def _rejection(self, verdict: Verdict, id: str) -> Rejection:
        arrival, counts = verdict.record, verdict.faults.counts
        sure = arrival.span and verdict.staged.span_is_sure
        return Rejection(
            **dict(arrival) | {"id": id},
            rules=dict(counts),
            lines=arrival.events.rows + verdict.staged.broken_rows,
            blocks_after=min([arrival.span.first, *verdict.touches]) if arrival.span and sure else None,
        )

    def _settle(self, verdicts: Sequence[Verdict]) -> Iterator[Settlement]:
        history, name = self._history, self._log.name
        # For each open rejection, the index of the first file of this batch that comes after it.
        waiting = {r.id: (r, 0) for r in history.open_rejections.values() if r.source == name}
        for index, verdict in enumerate(verdicts):
            if isinstance(verdict.record, Rejection) and verdict.record.id not in history.dismissed:
                waiting[verdict.record.id] = (verdict.record, index + 1)
        for rejection, start in waiting.values():
            after = [verdict for verdict in verdicts[start:] if verdict.status != "rejected"]
            if not after:
                continue
            later = [v.record.model_copy(update={"name": v.staged.arrival.name}) for v in after]
            earlier = [v.record for v in verdicts[:start] if v.status == "accepted"]
            for delivery in history.deliveries_of(name):
                (later if history.came_after(delivery, rejection) else earlier).append(delivery)
            if is_settled(rejection, later, earlier, self._log, self._database):
                after[-1].settles.append(rejection)
                yield Settlement(rejection=rejection.id)
