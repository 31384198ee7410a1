"""Whether the sources have delivered everything that a cutoff needs."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from itertools import count

from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import MissingData, command, listing
from snapshot_builder.spec.manifest import Completeness
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.history import History


def require_ready(contract: Contract, history: History, cutoff: datetime) -> dict[str, Completeness]:
    """Return how far each source is complete, or raise with what is missing and how to supply it."""
    _require_no_rejections(contract, history, cutoff)
    completeness = {name: _require_complete(contract, history, name, cutoff) for name in contract.sources}
    for name in contract.sources:
        _require_calendar(contract, history, name, cutoff)
    return completeness


def first_day(contract: Contract, history: History) -> date:
    """Return the first daily cutoff to build: as stated, else the day of the first event, else today."""
    starts = (d.counted_span.first for d in history.deliveries.values() if d.counted_span)
    return contract.first_cutoff or time.to_local(min(starts, default=time.now()), contract.time_zone).date()


def due_cutoffs(contract: Contract, history: History) -> Iterator[datetime]:
    """Yield the daily cutoffs that have no snapshot yet and could have one, oldest first."""
    published = {publication.cutoff for publication in history.publications.values()}
    first = first_day(contract, history)
    for number in count():
        cutoff = contract.cutoff_on(first + timedelta(days=number))
        if cutoff in published:
            continue
        try:
            require_ready(contract, history, cutoff)
        except MissingData:
            # What one cutoff lacks, all later ones lack too.
            return
        yield cutoff


def complete_through(history: History, source: str) -> datetime | None:
    known = (history.stated_complete.get(source), _latest_event(history, source))
    return max(filter(None, known), default=None)


def _latest_event(history: History, source: str) -> datetime | None:
    return max((d.counted_span.last for d in history.deliveries_of(source) if d.counted_span), default=None)


def _source_option(contract: Contract, name: str) -> list[str]:
    return ["--source", name] if len(contract.sources) > 1 else []


def _require_no_rejections(contract: Contract, history: History, cutoff: datetime) -> None:
    if blocking := [r for r in history.rejections_blocking(cutoff) if r.source in contract.sources]:
        files = listing(f"{rejection.name} ({listing(rejection.rules)})" for rejection in blocking)
        raise MissingData(
            "rejected_file",
            f"The data before {utc_text(cutoff)} may be incomplete, because a file was refused: {files}. "
            f"Ingest a corrected file or, if its events are not wanted, run: {command('dismiss', blocking[0].name)}",
        )


def _require_complete(contract: Contract, history: History, name: str, cutoff: datetime) -> Completeness:
    stated, through = history.stated_complete.get(name), complete_through(history, name)
    if stated and stated >= cutoff:
        return Completeness(through=stated, basis="stated")
    if through and through >= cutoff:
        return Completeness(through=through, basis="inferred")
    state = f"is complete only through {utc_text(through)}" if through else "has delivered nothing"
    statement = " ".join(
        ["stillframe ingest --complete-through", utc_text(cutoff), *_source_option(contract, name)]
    )
    raise MissingData(
        "source_incomplete",
        f"The source {name} {state}, so it is not known to be complete at the cutoff {utc_text(cutoff)}. "
        + (
            "That cutoff is in the future."
            if cutoff > time.now()
            else f"Ingest the later files or, if nothing more happened before then, run: {statement}"
        ),
    )


def _require_calendar(contract: Contract, history: History, name: str, cutoff: datetime) -> None:
    calendar = contract.sources[name].calendar
    if calendar is None:
        return
    ranges = [days for delivery in history.deliveries_of(name) for days in delivery.days]
    ranges += [days for source, days in history.empty_days if source == name]
    covered: set[date] = {period for first, last in ranges for period in calendar.periods(first, last)}
    last_day = time.to_local(cutoff - timedelta(microseconds=1), contract.time_zone).date()
    if missing := [period for period in calendar.periods(calendar.first, last_day) if period not in covered]:
        raise MissingData(
            "missing_period",
            f"The source {name} is incomplete: it delivers every {calendar.every}, but nothing came for "
            f"{listing(missing)}. Ingest what is missing or, if nothing happened then, run: "
            f"{command('declare-empty', missing[0], *_source_option(contract, name))}",
        )
