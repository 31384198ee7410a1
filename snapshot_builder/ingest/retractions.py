"""Retracting single events, and undoing that."""

from collections.abc import Sequence
from pathlib import Path

from snapshot_builder.engine.database import Database, connect
from snapshot_builder.engine.event_log import FILE, EventLog, all_rows, counted_rows, retracted_row
from snapshot_builder.ingest.event_ids import Count, IdLedger
from snapshot_builder.ingest.intent import checked_reason
from snapshot_builder.ingest.retracted_forms import RetractedForms
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Rejected, command, listing
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Delivery, Record, Recount, Reinstatement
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
                event = RetractedForms(log, database, scratch).with_id(
                    list(map(counted_rows, deliveries)), event_id
                )
                found += [(log, deliveries[index]) for index in event[FILE].to_pylist()]
            if len(found) != 1:
                raise _not_one_event(event_id, [log.name for log, _ in found], history)
            log, holder = found[0]
            forms = RetractedForms(log, database, scratch)
            entry = [*forms.reconciled(history), forms.retract(holder, event_id, reason)]
            return [*entry, *recount(log, database, scratch, history.supposing(entry), [holder])], None

        store.objects.add_json(contract.stored_form)
        store.commit(decide)


def undo_retraction(
    store: Store, contract: Contract, source: str | None, event_id: str, reason: str, form: int | None
) -> None:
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
            entry: list[Record] = [Reinstatement(retraction=undone, reason=checked_reason(reason))]
            log = EventLog(store, contract, contract.one_source(undone.source))
            holders = [delivery for delivery in history.deliveries_of(undone.source) if delivery.skipped]
            if not all(map(log.can_read, [retracted_row(undone), *map(all_rows, holders)])):
                log = log.under(holders[-1].contract if holders else undone.contract)
            entry += RetractedForms(log, database, scratch).reconciled(history.supposing(entry))
            try:
                return [*entry, *recount(log, database, scratch, history.supposing(entry), holders)], None
            except Rejected as error:
                if error.code != "conflicting_event":
                    raise
                raise Rejected(
                    error.code,
                    f"Another form of {event_id!r} counts now. Retract that, then undo this one with "
                    f"--form {found.index(undone) + 1}.",
                ) from None

        store.commit(decide)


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
