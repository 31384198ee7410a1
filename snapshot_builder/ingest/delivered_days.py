"""Which days of a source's calendar a file delivers."""

from collections import Counter
from datetime import UTC, date

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.spec.sources import Calendar
from snapshot_builder.spec.time import ONE_DAY, to_local

# A file with this share of its events in one period is that period's file; the rest came late.
_DOMINANT_SHARE = 0.9


def count_by_day(instants: pa.ChunkedArray, zone: str) -> Counter[date]:
    # Local days begin on quarter hours of UTC in every zone in use.
    quarters = pc.value_counts(pc.floor_temporal(instants.drop_null(), 15, "minute"))
    counts: Counter[date] = Counter()
    for start, count in zip(quarters.field(0).to_pylist(), quarters.field(1).to_pylist(), strict=True):
        counts[to_local(start.replace(tzinfo=UTC), zone).date()] += count
    return counts


def delivered_days(
    counts: Counter[date], file_name: str, calendar: Calendar | None
) -> tuple[tuple[date, date], ...]:
    """Return the days as ranges. A late event in another day's file does not deliver its own day."""
    period_of = calendar.period_of if calendar else lambda day: day
    periods: Counter[date] = Counter()
    for day, count in counts.items():
        periods[period_of(day)] += count
    days = sorted(counts)
    for busiest, count in periods.most_common(1):
        digits = "".join(filter(str.isdigit, file_name))
        named = [period for period in periods if f"{period:%Y%m%d}" in digits] == [busiest]
        if count >= periods.total() * (0.5 if named else _DOMINANT_SHARE):
            days = [day for day in days if period_of(day) == busiest]
    ranges: list[tuple[date, date]] = []
    for day in days:
        ranges.append((ranges.pop()[0] if ranges and ranges[-1][1] + ONE_DAY == day else day, day))
    return tuple(ranges)
