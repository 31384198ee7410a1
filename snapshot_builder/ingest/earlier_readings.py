"""Knowing rows again that were stored under another `format` or `zone`, and so hold other values."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import FILE, EventFile, EventLog, all_rows, counted_rows, retracted_row
from snapshot_builder.spec.model import literal, quote
from snapshot_builder.store.records import Arrival, Delivery, Retraction, Span

R = TypeVar("R", Delivery, Retraction)


def read_otherwise(today: EventLog, then: EventLog) -> set[str]:
    """Name the stored fields that the same text would give another value today."""
    before, now = (log.contract.sources[log.name].fields for log in (then, today))
    changed = {name for name in before.keys() & now.keys() if before[name].reading != now[name].reading}
    # A row's several times are all stored in one field.
    return changed | ({str(then.source.time)} if changed - then.source.fields.keys() else set())


class EarlierReadings:
    def __init__(
        self,
        log: EventLog,
        database: Database,
        deliveries: Sequence[Delivery],
        retractions: Sequence[Retraction],
    ) -> None:
        self._log = log
        self._database = database
        self._deliveries = deliveries
        self._retractions = retractions

    def sharing_rows(self, new: Arrival) -> Iterator[Delivery]:
        """Yield the deliveries that a file shares a row with, if it is read as they were."""
        log, time = self._log, str(self._log.source.time)
        for then, changed, deliveries in self._misread:
            identity = log.source.entity or log.source.fields
            values = [quote(n) for n in identity if n in then.source.fields and n not in {*changed, time}]
            selected = ", ".join([*values, f"{_time_as_read(log, then)} AS {quote(time)}"])
            rows = f"SELECT {selected} FROM ({log.select([all_rows(new)])})"
            span = span_as_read(self._database, log, then, new)
            if near := [each for each in deliveries if span and each.span and each.span.overlaps(span)]:
                stored = log.select(list(map(all_rows, near)))
                equal = " AND ".join(f"old.{n} IS NOT DISTINCT FROM new.{n}" for n in (*values, quote(time)))
                sql = f"SELECT DISTINCT {FILE} FROM ({stored}) AS old SEMI JOIN ({rows}) AS new ON {equal} ORDER BY 1"
                yield from (near[index] for (index,) in self._database.execute(sql).fetchall())

    def retracted_ids(self, new: Arrival) -> list[object]:
        """List the retracted events that a file has in a form that may differ only by how it is read."""
        log, id, found = self._log, quote(str(self._log.source.id)), list[object]()
        for then, changed, retractions in self._retracted:
            if not any(_within(each.event_id, new) for each in retractions):
                continue
            same = [n for n in then.source.fields if n in log.source.fields and n not in changed]
            rows, gone = log.select([all_rows(new)]), log.select(list(map(retracted_row, retractions)))
            shared = column_list(n for n in then.source.fields if n in log.source.fields)
            kept = column_list(dict.fromkeys([str(log.source.id), *same]))
            differing = f"SELECT {shared} FROM ({rows}) EXCEPT SELECT {shared} FROM ({gone})"
            sql = f"SELECT {kept} FROM ({differing}) INTERSECT SELECT {kept} FROM ({gone})"
            found += [row[0] for row in self._database.execute(sql).fetchall()]
        if not found:
            return []
        # Where a corrected form counts, the file either repeats it or conflicts with it.
        counted = [counted_rows(each) for each in self._deliveries if log.can_read(all_rows(each))]
        sql = f"SELECT {id} FROM ({log.select(counted)}) WHERE list_contains(?, {id})"
        corrected = {row[0] for row in self._database.execute(sql, [found]).fetchall()}
        return [each for each in found if each not in corrected]

    @cached_property
    def _misread(self) -> list[tuple[EventLog, set[str], list[Delivery]]]:
        return list(self._by_reading(self._deliveries, all_rows))

    @cached_property
    def _retracted(self) -> list[tuple[EventLog, set[str], list[Retraction]]]:
        return list(self._by_reading(self._retractions, retracted_row))

    def _by_reading(
        self, records: Sequence[R], file_of: Callable[[R], EventFile]
    ) -> Iterator[tuple[EventLog, set[str], list[R]]]:
        """Yield each contract that read fields in another way, with those fields and its records."""
        for digest in dict.fromkeys(each.contract for each in records):
            if digest != self._log.contract.digest and (
                changed := read_otherwise(self._log, then := self._log.under(digest))
            ):
                alike = [each for each in records if each.contract == digest]
                if self._log.can_read(file_of(alike[0])):
                    yield then, changed, alike


def span_as_read(database: Database, today: EventLog, earlier: EventLog, new: Arrival) -> Span | None:
    """Return the span that a file would have had under an earlier contract."""
    times = f"SELECT {_time_as_read(today, earlier)} AS time FROM ({today.select([all_rows(new)])})"
    first, last = one_row(database, f"SELECT min(time), max(time) FROM ({times})")
    return Span.of_utc(first, last) if first else None


def _time_as_read(today: EventLog, earlier: EventLog) -> str:
    """Write a time as its file had it, and read that text as before. It is NULL if it could not be read."""
    now, then = (log.source.fields[str(log.source.time)] for log in (today, earlier))
    wall = f"timezone({literal(now.zone or 'UTC')}, timezone('UTC', {quote(str(today.source.time))}))"
    if now.has_local_times and then.has_local_times and now.format != then.format:
        wall = f"try_strptime(strftime({wall}, {literal(str(now.format))}), {literal(str(then.format))})"
    return f"timezone('UTC', timezone({literal(then.zone or 'UTC')}, {wall}))"


def _within(event_id: Any, file: Arrival) -> bool:
    return bool(file.id_range and file.id_range[0] <= event_id <= file.id_range[1])
