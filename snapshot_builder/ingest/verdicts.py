"""What becomes of one file, and the journal's record of a refusal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from typing import Literal

from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.settlement import SKETCHED_LINES, sketch
from snapshot_builder.ingest.staging import Staged
from snapshot_builder.store.history import TICK, History
from snapshot_builder.store.records import Arrival, Dump, Rejection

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
    as_of: datetime | None = None


def record_rejections(verdicts: Sequence[Verdict], history: History) -> Iterator[Rejection]:
    """Give each refused file its record. One that is already waiting, or was dismissed, is recorded once."""
    numbers = count(history.last_ids["r"] + 1)
    known = {
        (rejection.source, rejection.sha256, rejection.as_of): rejection
        for rejection in history.rejections.values()
        if rejection.id in history.open_rejections or rejection.id in history.dismissed
    }
    for verdict in verdicts:
        if verdict.status == "rejected" and isinstance(arrival := verdict.record, Arrival):
            key = (arrival.source, arrival.sha256, verdict.as_of)
            if key not in known:
                known[key] = _rejection(verdict, arrival, f"r{next(numbers)}")
                yield known[key]
            verdict.record = known[key]


def _rejection(verdict: Verdict, arrival: Arrival, id: str) -> Rejection:
    tally = verdict.staged.tally
    earliest = min([arrival.span.first, *verdict.touches]) if arrival.span and tally.span_is_sure else None
    return Rejection(
        **arrival.model_dump(include=Arrival.model_fields.keys() - {"id"}),
        id=id,
        rules=dict(verdict.faults.counts),
        lines=arrival.events.rows + tally.broken_rows,
        sketch=tuple(sketch(verdict.staged.path)[:SKETCHED_LINES]),
        blocks_after=verdict.as_of - TICK if verdict.as_of else earliest,
        as_of=verdict.as_of,
    )
