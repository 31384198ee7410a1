"""Which periods of a source's calendar have been delivered."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from statistics import median

from snapshot_builder.spec.sources import Calendar
from snapshot_builder.store.records import Delivery

# Fewer events than this share of the usual are taken for stragglers from a file that has not come.
_LEAST_SHARE_OF_USUAL = 0.1
_NEIGHBOURS = 7


def undelivered(
    calendar: Calendar, deliveries: Iterable[Delivery], periods: list[date]
) -> Iterator[tuple[date, int]]:
    """Yield each of the periods that has not been delivered, with the number of events that it has."""
    named: set[date] = set()
    counts: Counter[date] = Counter()
    all_events: Counter[date] = Counter()
    for delivery in deliveries:
        own: Counter[date] = Counter()
        for day, count in delivery.events_by_day.items():
            own[calendar.period_of(day)] += count
        all_events.update(own)
        digits = "".join(filter(str.isdigit, delivery.name))
        in_name = [period for period in own if f"{period:%Y%m%d}" in digits]
        # A file named for the period of most of its events is that period's file, whatever else it holds.
        if len(in_name) == 1 and own[in_name[0]] * 2 >= own.total():
            named.update(in_name)
        else:
            counts.update(own)
    known = sorted(all_events)
    places = {period: place for place, period in enumerate(known)}
    for period in periods:
        if period not in named:
            place = places.get(period, 0)
            others = known[max(0, place - _NEIGHBOURS) : place] + known[place + 1 : place + 1 + _NEIGHBOURS]
            usual = median(all_events[other] for other in others) if others else 0
            if not counts[period] or counts[period] < usual * _LEAST_SHARE_OF_USUAL:
                yield period, all_events[period]
