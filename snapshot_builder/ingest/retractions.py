"""Retracting single events, and undoing that. A retraction points at the lines that delivered its event."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import column_list, connect, one_row
from snapshot_builder.engine.event_log import (
    FILE,
    LINE,
    OFFENDS,
    ROW,
    EventFile,
    EventLog,
    all_rows,
    counted_rows,
    retracted_row,
)
from snapshot_builder.ingest.deduplicate.counting import Counting
from snapshot_builder.ingest.intent import checked_reason
from snapshot_builder.spec.errors import Invalid, Rejected, command, listing
from snapshot_builder.spec.model import quote
from snapshot_builder.store.arrivals import Delivery, Span
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Line, Record, Reinstatement, RetractedLines, Retraction
from snapshot_builder.store.store import Store

PART = "_stillframe_part"


def log_as_read(store: Store, history: History, source: str) -> EventLog:
    """Corrections work on the events as they stand, even while an edit of the contract awaits a decision."""
    return EventLog(store, store.contract(history.read_by[source]), source)


def retract_event(store: Store, sources: Sequence[str], event_id: str, reason: str) -> None:
    """Take back one event, named by its id or, in a source that appends, as DELIVERY:LINE."""
    reason = checked_reason(reason)
    with store.writing() as (store, scratch), connect(scratch, store.disk.root) as database:

        def decide(history: History) -> tuple[list[Record], None]:
            logs = (log_as_read(store, history, name) for name in sources if history.deliveries_of(name))
            found = [
                (counting, *place)
                for counting in (Counting(log, database, scratch) for log in logs)
                for place in _counted(counting, history, event_id)
            ]
            if len(found) != 1:
                raise _not_one_event(event_id, [counting.log.name for counting, _, _ in found], history)
            counting, holder, first = found[0]
            entry: list[Record] = [*lines_of_format_1(counting, history)]
            taken = {line for each in history.supposing(entry).retractions for line in each.lines or ()}
            repeats = [
                each
                for each in history.deliveries_of(holder.source)
                if each.skipped and counting.log.source.id
            ]
            lines = [
                first,
                *(line for line, _ in _with_id(counting, list(map(all_rows, repeats)), [event_id])),
            ]
            own = Counting(counting.log.under(holder.contract), database, scratch)
            row = _select(
                own, [all_rows(holder)], f"{LINE} = ? AND {own.log.part} IS NOT DISTINCT FROM ?", *first[1:]
            )
            entry.append(
                Retraction(
                    source=holder.source,
                    lines=tuple(dict.fromkeys(line for line in lines if line not in taken)),
                    reason=reason,
                    **stored_event(own, row, event_id),
                )
            )
            return [*entry, *counting.recount(history.supposing(entry))[0]], None

        store.commit(decide)


def undo_retraction(store: Store, source: str | None, event_id: str, reason: str, form: int | None) -> None:
    """Let a retracted event count again. Of several forms under one id, the first is 1; by default the last."""
    with store.writing() as (store, scratch), connect(scratch, store.disk.root) as database:

        def decide(history: History) -> tuple[list[Record], None]:
            found = [
                r for r in history.retractions if str(r.event_id) == event_id and source in (None, r.source)
            ]
            if len({each.source for each in found}) != 1:
                raise Invalid(
                    "unknown_event", f"Name one retracted event; {event_id!r} is none, or needs --source."
                )
            if form is not None and not 1 <= form <= len(found):
                reasons = listing(f"{at} ({each.reason})" for at, each in enumerate(found, 1))
                raise Invalid("unknown_event", f"The retracted forms of {event_id!r} are: {reasons}.")
            undone = found[(form or 0) - 1]
            counting = Counting(log_as_read(store, history, undone.source), database, scratch)
            _require_sound(counting, history, undone)
            entry: list[Record] = [Reinstatement(retraction=undone, reason=checked_reason(reason))]
            entry += lines_of_format_1(counting, history.supposing(entry))
            recounts, conflict = counting.recount(history.supposing(entry), event_id)
            if conflict and counting.log.source.id:
                raise Rejected(
                    conflict.rule,
                    f"Another form of {event_id!r} counts now. Retract that, then undo this one with "
                    f"--form {found.index(undone) + 1}.",
                )
            return [*entry, *recounts], None

        store.commit(decide)


def _require_sound(counting: Counting, history: History, retraction: Retraction) -> None:
    for line in (each for each in retraction.lines or () if history.counts(each.delivery)):
        file = history.file(line.delivery)
        rows = counting.log.select([all_rows(file)], extra=[OFFENDS])
        if one_row(
            counting.database, f"SELECT bool_or({OFFENDS}) FROM ({rows}) WHERE {LINE} = {line.number}"
        )[0]:
            raise Rejected(
                "field_changed",
                f"Today's contract refuses line {line.number} of {file.name}, so it cannot count again. Undo that "
                "edit, or give the source an override for that file.",
            )


def stored_event(counting: Counting, row: pa.Table, otherwise: object) -> dict[str, Any]:
    """Store one event, and return what a retraction keeps of it. Without ids it is known as `otherwise`."""
    log, (values,) = counting.log, row.to_pylist()
    event, time = row.select([*log.source.fields, LINE]), values[log.source.time]
    return {
        "event_id": values.get(log.source.id, otherwise),
        "occurred_at": Span.of_utc(time, time).first,
        "contract": log.contract.digest,
        "event": parquet.store_table(log.store.objects, counting.scratch, event, []),
    }


def lines_of_format_1(counting: Counting, history: History) -> Iterator[RetractedLines]:
    """Format 1 knew a retracted event by its content. Find the lines that it kept from counting."""
    log = counting.log
    if not (waiting := [each for each in history.retractions_of(log.name) if each.lines is None]):
        return
    wanted, skipped = [str(each.event_id) for each in waiting], dict[str, list[tuple[Line, dict[str, Any]]]]()
    for delivery in (each for each in history.deliveries_of(log.name) if each.skipped):
        own = Counting(log.under(delivery.contract), counting.database, counting.scratch)
        counted = {line for line, _ in _with_id(own, [counted_rows(delivery)], wanted)}
        for line, row in _with_id(own, [all_rows(delivery)], wanted):
            if line not in counted:
                skipped.setdefault(str(row[str(own.log.source.id)]), []).append((line, row))
    for each in waiting:
        (event,) = parquet.read_table(log.store.objects, retracted_row(history, each).events).to_pylist()
        lines = [
            line
            for line, row in skipped.get(str(each.event_id), ())
            if (history.file(line.delivery).sha256, line.number) == (each.file_sha256, each.line)
            or all(row[name] == event[name] for name in (row.keys() & event.keys()) - {LINE})
        ]
        yield RetractedLines(retraction=each.number, lines=tuple(lines))


def _counted(counting: Counting, history: History, event_id: str) -> Iterator[tuple[Delivery, Line]]:
    source, deliveries = counting.log.source, history.deliveries_of(counting.log.name)
    if source.id:
        found = _with_id(counting, list(map(counted_rows, deliveries)), [event_id])
        yield from ((history.deliveries[line.delivery], line) for line, _ in found)
        return
    id, _, number = event_id.partition(":")
    for each in deliveries if number.isdecimal() and not source.partition else ():
        if each.id == id and _select(counting, [counted_rows(each)], f"{LINE}::VARCHAR = ?", number).num_rows:
            yield each, Line(id, int(number))


def _with_id(
    counting: Counting, files: Sequence[EventFile], ids: Sequence[str]
) -> list[tuple[Line, dict[str, Any]]]:
    if not files or not (id := counting.log.source.id):
        return []
    wanted = [each.encode(errors="replace").decode() for each in ids]
    rows = _select(counting, files, f"list_contains(?, {quote(str(id))}::VARCHAR)", wanted).to_pylist()
    return [(Line(files[row.pop(FILE)].delivery[0], row[LINE], row.pop(PART)), row) for row in rows]


def _select(counting: Counting, files: Sequence[EventFile], condition: str, *values: object) -> pa.Table:
    log = counting.log
    sql = (
        f"SELECT {column_list(log.source.fields)}, {LINE}, {FILE}, {log.part} AS {PART} FROM ({log.select(files)}) "
        f"WHERE {condition} ORDER BY {FILE}, {ROW}"
    )
    return counting.database.sql(sql, params=list(values)).to_arrow_table()


def _not_one_event(event_id: str, sources: list[str], history: History) -> Invalid:
    if sources:
        return Invalid("ambiguous_event", f"{listing(sources)} all have an event {event_id!r}. Add --source.")
    if any(str(retraction.event_id) == event_id for retraction in history.retractions):
        return Invalid(
            "unknown_event", f"The event {event_id!r} is retracted already. --undo would take that back."
        )
    return Invalid(
        "unknown_event",
        f"No accepted event has the id {event_id!r}. In a source that appends, name a delivery and a line, as in "
        "d3:17. In one that replaces partitions, deliver the partition without that row. "
        f"To take back a whole file, run: {command('retract', '--delivery', 'FILE')}",
    )
