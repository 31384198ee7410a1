"""What the journal needs to know of a file's events, gathered batch by batch."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.spec.sources import Source
from snapshot_builder.spec.time import to_local
from snapshot_builder.store.arrivals import Span


@dataclass
class Tally:
    rows: int = 0
    broken_rows: int = 0
    times: list[datetime] = field(default_factory=list)
    ids: list[Any] = field(default_factory=list)
    ids_may_repeat: bool = False
    entity_bounds: dict[str, list[Any]] = field(default_factory=dict)
    days: Counter[date] = field(default_factory=Counter)
    # Whether every row was read and has its time, so that the span says which cutoffs it could affect.
    span_is_sure: bool = True

    def add(self, events: pa.Table, source: Source, zone: str) -> None:
        """`source` is as stored."""
        self.rows += events.num_rows
        for name in dict.fromkeys((*source.entity, *source.partition)):
            if name in source.fields and source.fields[name].type in ("text", "integer"):
                self.entity_bounds.setdefault(name, []).extend(_bounds(events[name]))
        if source.time:
            times = events[source.time]
            self.span_is_sure &= not times.null_count
            self.times += _bounds(times)
            self.days += _count_by_day(times.drop_null(), zone)
        if source.id and len(ids := events[source.id].drop_null()):
            ascending = pc.all(pc.less(ids[:-1], ids[1:]), min_count=0).as_py()
            bounds = [ids[0].as_py(), ids[-1].as_py()] if ascending else _bounds(ids)
            after_earlier_batches = not self.ids or max(self.ids) < bounds[0]
            distinct = ascending or pc.count_distinct(ids).as_py() == len(ids)
            self.ids_may_repeat |= not (after_earlier_batches and distinct)
            self.ids += bounds

    def summary(self) -> dict[str, Any]:
        """Return the fields of a `Parsed` that describe the events."""
        return {
            "span": Span.of_utc(min(self.times), max(self.times)) if self.times else None,
            "id_range": (min(self.ids), max(self.ids)) if self.ids else None,
            "entity_ranges": {
                name: (min(seen), max(seen)) for name, seen in self.entity_bounds.items() if seen
            },
            "events_by_day": dict(sorted(self.days.items())),
        }


def _count_by_day(instants: pa.ChunkedArray, zone: str) -> Counter[date]:
    # Local days begin on quarter hours of UTC in every zone in use.
    quarters = pc.value_counts(pc.floor_temporal(instants, 15, "minute").cast(pa.int64()))
    counts: Counter[date] = Counter()
    for quarter, count in zip(quarters.field(0).to_pylist(), quarters.field(1).to_pylist(), strict=True):
        counts[_day_of(quarter, zone)] += count
    return counts


@lru_cache(maxsize=2**16)
def _day_of(microseconds: int, zone: str) -> date:
    return to_local(datetime.fromtimestamp(microseconds // 10**6, UTC), zone).date()


def _bounds(column: pa.ChunkedArray) -> list[Any]:
    return [bound for bound in pc.min_max(column).as_py().values() if bound is not None]
