"""A dump in several files is retracted whole. Some of its parts must not come back alone, and pass for all of it."""

from collections.abc import Sequence
from datetime import datetime

from snapshot_builder.ingest.intent import Intent, replacing
from snapshot_builder.ingest.verdicts import Verdict
from snapshot_builder.spec.errors import command, listing
from snapshot_builder.spec.sources import Source
from snapshot_builder.store.arrivals import Arrival, Dump
from snapshot_builder.store.history import TICK, History
from snapshot_builder.store.records import Withdrawal


def retracted_parts(history: History, source: str, as_of: datetime) -> list[Dump]:
    """List the files of the last dump for a time, if it was retracted and none has come since."""
    own = [each for each in history.changes if (each.source, each.earliest) == (source, as_of - TICK)]
    last = [each.record for each in own if each.position == own[-1].position]
    gone = [each.delivery for each in last if isinstance(each, Withdrawal) and not each.replaced_by]
    return [history.withdrawn_dumps[id] for id in gone if id in history.withdrawn_dumps]


def refuse_remnants(
    verdicts: Sequence[Verdict],
    name: str,
    source: Source,
    history: History,
    intent: Intent,
    replaced: Sequence[Dump],
) -> None:
    """Refuse files that renew some parts of a retracted dump, unless the others come too or are named."""

    def place(file: Arrival | Dump) -> tuple[object, ...]:
        return file.name, source.place_of(file.path)

    times = {each.as_of for each in history.withdrawn_dumps.values() if each.source == name}
    for as_of in times.intersection(verdict.as_of for verdict in verdicts) - {old.as_of for old in replaced}:
        parts, own = retracted_parts(history, name, as_of), [v for v in verdicts if v.as_of == as_of]
        old_bytes, old_places = {each.sha256 for each in parts}, set(map(place, parts))
        new = [v for v in own if intent.replaces or v.staged.arrival.sha256 not in old_bytes]
        renewed = {place(verdict.staged.arrival) for verdict in new}
        absent = [
            each
            for each in parts
            if place(each) not in renewed and not {each.id, each.name} & {*intent.replaces}
        ]
        is_that_dump = any(
            v.staged.arrival.sha256 in old_bytes or place(v.staged.arrival) in old_places for v in own
        )
        for verdict in new if parts[1:] and absent and is_that_dump else ():
            if verdict.status == "accepted":
                verdict.refuse(
                    "partial_dump",
                    "It belongs to a dump that was retracted, and would count without "
                    f"{listing(each.name for each in absent)}. Give all the files of the new dump: "
                    f"{command('ingest', 'FILES', *replacing(each.id for each in parts))}",
                )
