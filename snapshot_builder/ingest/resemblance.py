"""Comparing whole files, which is all that can be done where events have no ids."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import count

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import EventLog, all_rows
from snapshot_builder.ingest.earlier_readings import read_otherwise, span_as_read
from snapshot_builder.spec.model import quote
from snapshot_builder.store.records import Arrival, Span

# The most by which correcting a time zone can move a file's times.
_WIDEST_OFFSET = timedelta(hours=14)


class Resemblance:
    def __init__(self, log: EventLog, database: Database) -> None:
        self._log = log
        self._database = database
        self._time = quote(str(log.source.time))

    def same_rows(self, one: Arrival, other: Arrival) -> bool:
        """Whether two files hold the same rows, each as often, however they were saved."""
        if one.events == other.events:
            return True
        comparable = one.span and (one.events.rows, one.span) == (other.events.rows, other.span)
        return (
            bool(comparable)
            and self._readable(other)
            and self._all_within(one, other, list(self._log.source.fields))
        )

    def overlap(self, new: Arrival, earlier: Arrival) -> bool:
        """Whether a file that differs from an earlier one may still be a form of it."""
        if not new.span or not earlier.span:
            return False
        if new.name.casefold() == earlier.name.casefold():
            return True
        if (
            new.span.first > earlier.span.last + _WIDEST_OFFSET
            or earlier.span.first > new.span.last + _WIDEST_OFFSET
        ):
            return False
        source, fields = self._log.source, self._log.fields_of(all_rows(earlier))
        shift = new.span.first - earlier.span.first
        shifted = new.events.rows == earlier.events.rows > 1 and new.span.last - earlier.span.last == shift
        if shifted and self._all_within(
            new, earlier, [name for name in fields if name != source.time] or fields
        ):
            return True
        margin = timedelta(minutes=1)
        if new.span.first >= earlier.span.last + margin or earlier.span.first >= new.span.last + margin:
            return False
        # A corrected row keeps its entity and time, even if every other value changed.
        return self._shares_rows_or_most_times(
            new, earlier, source.entity or [n for n in fields if n != source.time]
        )

    def brings_back(self, new: Arrival, gone: Arrival, live: Sequence[Arrival]) -> bool:
        """Whether a file holds events of a withdrawn delivery that no live one holds."""
        own = self._log.under(gone.contract)
        changed = read_otherwise(self._log, own)
        fields = column_list(
            n for n in own.source.fields if n in self._log.source.fields and n not in changed
        )
        margin = _WIDEST_OFFSET if changed else timedelta()
        if not (fields and new.span and gone.span):
            return False
        span = Span(first=gone.span.first - margin, last=gone.span.last + margin)
        # Days and months that were read the wrong way round move a file far.
        moved = span_as_read(self._database, self._log, own, new) if own.source.time in changed else None
        is_near = new.span.overlaps(span) or (moved and moved.overlaps(span))
        if not is_near or not (changed or self._readable(gone)):
            return False
        near = [
            all_rows(each)
            for each in live
            if each.span
            and (each.span.overlaps(span) or each.span.overlaps(new.span))
            and self._readable(each)
        ]
        return self._holds(
            f"EXISTS ((SELECT {fields} FROM ({self._rows(new)}) "
            f"INTERSECT SELECT {fields} FROM ({own.select([all_rows(gone)])})) "
            f"EXCEPT SELECT {fields} FROM ({self._log.select(near)}))"
        )

    def _shares_rows_or_most_times(self, new: Arrival, earlier: Arrival, identity: Sequence[str]) -> bool:
        # A spreadsheet drops seconds and leading zeros when it saves.
        whole_minutes = " OR ".join(
            f"(SELECT bool_and({self._time} = date_trunc('minute', {self._time})) FROM ({self._rows(each)}))"
            for each in (new, earlier)
        )
        time = f"date_trunc('minute', {self._time})" if self._holds(whole_minutes) else self._time
        values = ", ".join([*(f"ltrim(lower({quote(name)}::VARCHAR), '0')" for name in identity), time])
        rows = [f"SELECT {values} FROM ({self._rows(each)})" for each in (new, earlier)]
        if self._holds(f"EXISTS ({' INTERSECT '.join(rows)})") or new.span == earlier.span:
            return True
        times = [f"SELECT DISTINCT {time} FROM ({self._rows(each)})" for each in (new, earlier)]
        shared, own = (f"(SELECT count(*) FROM ({sql}))" for sql in (" INTERSECT ".join(times), times[0]))
        return not self._log.source.entity and self._holds(f"{shared} * 2 > {own}")

    def _all_within(self, one: Arrival, other: Arrival, fields: Sequence[str]) -> bool:
        selects = (f"SELECT {column_list(fields)} FROM ({self._rows(each)})" for each in (one, other))
        return self._holds(f"NOT EXISTS ({' EXCEPT ALL '.join(selects)})")

    def _readable(self, arrival: Arrival) -> bool:
        return self._log.can_read(all_rows(arrival))

    def _holds(self, condition: str) -> bool:
        return bool(one_row(self._database, f"SELECT {condition}")[0])

    def _rows(self, arrival: Arrival) -> str:
        return self._log.select([all_rows(arrival)])


class Neighbours:
    """Finds the files that a new one could resemble at all, so that thousands need not be compared in pairs."""

    def __init__(self, arrivals: Iterable[Arrival]) -> None:
        self._by_trait: dict[object, list[tuple[int, Arrival]]] = {}
        self._numbers = count()
        for arrival in arrivals:
            self.add(arrival)

    def add(self, arrival: Arrival) -> None:
        entry = (next(self._numbers), arrival)
        for trait in _traits(arrival):
            self._by_trait.setdefault(trait, []).append(entry)

    def of(self, new: Arrival) -> list[Arrival]:
        found = dict(entry for trait in _traits(new) for entry in self._by_trait.get(trait, ()))
        return [found[number] for number in sorted(found)]


def _traits(arrival: Arrival) -> list[object]:
    span = arrival.span
    weeks = range((span.first.toordinal() - 1) // 7, (span.last.toordinal() + 1) // 7 + 1) if span else ()
    return [arrival.sha256, arrival.name.casefold(), *weeks]
