"""Retracting single events, undoing that, and keeping them retracted when their file is read again."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, column_list, connect
from snapshot_builder.engine.event_log import FILE, LINE, EventFile, EventLog, all_rows, counted_rows
from snapshot_builder.ingest.event_ids import Count, IdLedger
from snapshot_builder.ingest.intent import checked_reason
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Rejected, command, listing
from snapshot_builder.spec.model import quote
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Arrival, Delivery, Record, Recount, Reinstatement, Retraction, Span
from snapshot_builder.store.store import Store


def retract_event(store: Store, contract: Contract, source: str | None, event_id: str, reason: str) -> None:
    """Take back one event. The same content never counts again; a corrected form of it can be delivered."""
    names = [contract.one_source(source)] if source else list(contract.sources)
    reason = checked_reason(reason)
    with store.writing() as (store, scratch), connect(scratch, store.disk.root) as database:

        def decide(history: History) -> tuple[list[Record], None]:
            found = []
            for log in (
                EventLog(store, contract, name) for name in names if contract.sources[name].as_stored.id
            ):
                deliveries = history.deliveries_of(log.name)
                has_id = f"{quote(str(log.source.id))}::VARCHAR = ?"
                event = _select(log, database, list(map(counted_rows, deliveries)), has_id, event_id)
                found += [(log, event, deliveries[index]) for index in event[FILE].to_pylist()]
            if len(found) != 1:
                raise _not_one_event(event_id, [log.name for log, _, _ in found], history)
            log, event, holder = found[0]
            record = _retraction(log, scratch, event, holder, reason)
            return [record, *recount(log, database, scratch, history.supposing([record]), [holder])], None

        store.objects.add_json(contract.stored_form)
        store.commit(decide)


def undo_retraction(store: Store, contract: Contract, source: str | None, event_id: str, reason: str) -> None:
    """Let the event that was last retracted under this id count again."""
    with store.writing() as (store, scratch), connect(scratch, store.disk.root) as database:

        def decide(history: History) -> tuple[list[Record], None]:
            found = [
                r for r in history.retractions if str(r.event_id) == event_id and source in (None, r.source)
            ]
            if len({each.source for each in found}) != 1:
                raise Invalid(
                    "unknown_event", f"Name one retracted event; {event_id!r} is none, or needs --source."
                )
            last = found[-1]
            record = Reinstatement(retraction=last, reason=checked_reason(reason))
            log = EventLog(store, contract, contract.one_source(last.source))
            holders = [delivery for delivery in history.deliveries_of(last.source) if delivery.skipped]
            return [record, *recount(log, database, scratch, history.supposing([record]), holders)], None

        store.commit(decide)


def carried_over(
    log: EventLog, database: Database, scratch: Path, history: History, files: Sequence[Arrival]
) -> list[Retraction]:
    """Retract again, as today's contract reads them, the retracted events of files that are read again."""
    by_digest = {arrival.sha256: arrival for arrival in files}
    renewed = []
    for old in history.retractions_of(log.name):
        if (holder := by_digest.get(old.file_sha256)) is None or old.contract == log.contract.digest:
            continue
        event = _select(log, database, [all_rows(holder)], f"{LINE} = ?::BIGINT", str(old.line))
        ids = [str(each) for each in event[log.source.id].to_pylist()] if log.source.id else []
        if len(ids) != 1 and str(old.event_id) not in ids:
            raise Rejected(
                "retraction_lost",
                f"The retracted event {old.event_id} is on line {old.line} of {holder.name}, where today's contract "
                f"finds no event with one id. Remove that line, or run: {command('retract', old.event_id, '--undo')}",
            )
        same = event.slice(0 if len(ids) == 1 else ids.index(str(old.event_id)), 1)
        renewed.append(
            _retraction(log, scratch, same, holder, old.reason).model_copy(update={"renews": old.event})
        )
    return renewed


def recount(
    log: EventLog, database: Database, scratch: Path, history: History, changed: Sequence[Delivery]
) -> list[Recount]:
    """Work out again which rows of some deliveries count, after a correction."""
    ids = {delivery.id for delivery in changed}
    results = IdLedger(log, database, scratch).count(
        [(delivery, True) for delivery in changed],
        [delivery for delivery in history.deliveries_of(log.name) if delivery.id not in ids],
        history.retractions_of(log.name),
    )
    recounts = []
    for delivery, result in zip(changed, results, strict=True):
        if not isinstance(result, Count):
            raise Rejected("conflicting_event", f"Another form of this event counts now. {result.mend}")
        if result != (delivery.skipped, delivery.counted_span):
            recounts.append(Recount(delivery=delivery.id, **result._asdict()))
    return recounts


def _select(
    log: EventLog, database: Database, files: Sequence[EventFile], condition: str, value: str
) -> pa.Table:
    sql = f"SELECT {column_list(log.source.fields)}, {LINE}, {FILE} FROM ({log.select(files)}) WHERE {condition}"
    return database.sql(sql, params=[value.encode(errors="replace").decode()]).to_arrow_table()


def _retraction(log: EventLog, scratch: Path, event: pa.Table, holder: Arrival, reason: str) -> Retraction:
    (row,) = event.to_pylist()
    return Retraction(
        source=log.name,
        event_id=row[log.source.id],
        occurred_at=Span.of_utc(row[log.source.time], row[log.source.time]).first,
        contract=log.contract.digest,
        event=parquet.store_table(log.store.objects, scratch, event.drop_columns(FILE), []),
        file_sha256=holder.sha256,
        line=row[LINE],
        reason=reason,
    )


def _not_one_event(event_id: str, sources: list[str], history: History) -> Invalid:
    if sources:
        return Invalid("ambiguous_event", f"{listing(sources)} all have an event {event_id!r}. Add --source.")
    if any(str(retraction.event_id) == event_id for retraction in history.retractions):
        return Invalid(
            "unknown_event", f"The event {event_id!r} is retracted already. --undo would take that back."
        )
    return Invalid(
        "unknown_event",
        f"No accepted event has the id {event_id!r}. To take back a whole file, run: "
        f"{command('retract', '--delivery', 'FILE')}",
    )
