"""Which periods of a source's calendar have been declared: by a file's path or partitions, or by the operator."""

from collections.abc import Iterator
from datetime import date
from functools import lru_cache

from snapshot_builder.spec import paths, time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.sources import Calendar
from snapshot_builder.store.arrivals import Delivery
from snapshot_builder.store.history import TICK, History


def missing_periods(contract: Contract, history: History, name: str, last_day: date) -> list[date]:
    if (calendar := contract.sources[name].calendar) is None:
        return []
    source = contract.sources[name]
    holds_whole = calendar.every in source.partition and source.is_period(calendar.every)
    declared = _declared(history, name, calendar, contract.time_zone, holds_whole)
    return [period for period in calendar.periods(calendar.first, last_day) if period not in declared]


@lru_cache(maxsize=8)
def _declared(history: History, source: str, calendar: Calendar, zone: str, holds_whole: bool) -> set[date]:
    checked = (
        time.to_local(history.checked_through - TICK, zone).date() if history.checked_through else date.min
    )
    own = {
        id: each
        for id, each in (history.withdrawn | history.deliveries).items()
        if each.source == source and history.stands(id)
    }
    stated = [days for name, days in history.empty_days if name == source]
    stated += [each.days for each in history.coverage if each.delivery in own]
    declared = {period for days in stated for period in calendar.periods(*days)}
    for delivery in own.values():
        held = set(map(calendar.period_of, delivery.events_by_day))
        declared.update(_named(calendar, delivery, held))
        if delivery.id in history.deliveries and (
            holds_whole or int(delivery.id[1:]) <= history.last_of_format_1
        ):
            declared.update(period for period in held if holds_whole or period <= checked)
    return declared


def _named(calendar: Calendar, delivery: Delivery, held: set[date]) -> Iterator[date]:
    """A file with rows, but none of that period, is named for something else, such as the day of its export."""
    day = paths.date_in(delivery.path or delivery.name, or_month=calendar.every == "month")
    if day and (calendar.period_of(day) in held or not held):
        yield calendar.period_of(day)
