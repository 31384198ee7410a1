"""What becomes of one file, and the journal's record of a refusal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import Literal

from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.land.staging import Staged, size_of
from snapshot_builder.ingest.readers.batches import Fault
from snapshot_builder.ingest.settlement import body_sha256
from snapshot_builder.spec.sources import Source
from snapshot_builder.store.arrivals import Arrival, Dump, Rejection
from snapshot_builder.store.history import TICK, History

Status = Literal["accepted", "duplicate", "retracted", "rejected", "dismissed"]


@dataclass(eq=False)
class Verdict:
    staged: Staged
    status: Status
    # What the journal knows the file as: its own record, or that of the same content.
    record: Arrival | Dump
    faults: FaultLog
    # Times of earlier events that the file may have meant to correct.
    touches: list[datetime] = field(default_factory=list)
    settles: list[Rejection] = field(default_factory=list)
    replaces: Sequence[Arrival | Dump] = ()
    # The deliveries of which it replaces only some partitions, each with the others in words.
    overwrites: list[tuple[Arrival | Dump, str]] = field(default_factory=list)
    as_of: datetime | None = None
    is_part: bool = False

    def refuse(self, rule: str, mend: str) -> None:
        self.status, self.record = "rejected", self.staged.arrival
        self.faults.add([Fault(rule, None, None, None, mend)])


def record_rejections(verdicts: Sequence[Verdict], history: History, source: Source) -> Iterator[Rejection]:
    """Give each refused file its record. One that is already waiting, or was dismissed, is recorded once."""

    def identity(file: Arrival, as_of: datetime | None) -> tuple[object, ...]:
        return file.source, file.sha256, as_of, source.place_of(file.path)

    numbers = count(history.last_ids["r"] + 1)
    known = {
        identity(rejection, rejection.as_of): rejection
        for rejection in history.rejections.values()
        if rejection.id in history.open_rejections or rejection.id in history.dismissed
    }
    for verdict in verdicts:
        if verdict.status == "rejected" and isinstance(arrival := verdict.record, Arrival):
            key = identity(arrival, verdict.as_of)
            if key not in known:
                known[key] = _rejection(verdict, arrival, f"r{next(numbers)}")
                yield known[key]
            verdict.record = known[key]


def _rejection(verdict: Verdict, arrival: Arrival, id: str) -> Rejection:
    tally = verdict.staged.tally
    earliest = min([arrival.span.first, *verdict.touches]) if arrival.span and tally.span_is_sure else None
    return Rejection(
        **arrival.model_dump(include=Arrival.model_fields.keys() - {"id", "cells", "events_by_day"}),
        id=id,
        rules=dict(verdict.faults.counts),
        lines=arrival.events.rows + tally.broken_rows,
        size_bytes=size_of(verdict.staged.path),
        body_sha256=body_sha256(verdict.staged.path),
        blocks_after=verdict.as_of - TICK if verdict.as_of else earliest,
        as_of=verdict.as_of,
        is_part=verdict.is_part,
    )
