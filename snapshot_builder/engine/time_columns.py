"""SQL that places the values of a time column before or after an instant, where they settle that."""

from bisect import bisect_left
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self

from snapshot_builder.engine.database import Database, timestamp
from snapshot_builder.spec import time
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.model import quote

_CLOCK = r"[ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?"
_ISO_TIME = rf"[1-9]\d\d\d-\d\d(-\d\d({_CLOCK}(Z|[+-]\d\d(:?\d\d)?)?)?)?"
_HAS_OFFSET = "(ends_with({0}, 'Z') OR contains({0}, '+') OR contains({0}[11:], '-'))"


@dataclass(frozen=True)
class TimeColumn:
    """Each condition is NULL or false for a NULL. Instants are whole seconds."""

    # The column as SQL, and its type in DuckDB.
    value: str
    type: str
    # That of dates, and of text without an offset.
    zone: str

    @classmethod
    def of(cls, database: Database, relation: str, contract: Contract, table: str, name: str) -> Self:
        """`relation` has the table's column under its own name, typed or as it was dumped."""
        ((_, type, *_),) = database.execute(f"DESCRIBE SELECT {quote(name)} FROM {relation}").fetchall()
        is_utc = (contract.tables[table].columns[name].form or "").endswith("Z")
        zone, value = "UTC" if is_utc else contract.time_zone, quote(name)
        if type.startswith("STRUCT"):
            value = f"coalesce({value}['text'], {value}::VARCHAR)"
        elif type not in ("TIMESTAMP", "DATE", "VARCHAR"):
            value = f"{value}::VARCHAR"
        return cls(value, type, zone)

    def is_no_time(self) -> str:
        if self.type in ("TIMESTAMP", "DATE"):
            return "false"
        whole = f"if(strlen({self.value}) = 7, {self.value} || '-01', {self.value})"
        return (
            f"({self.value} IS NOT NULL AND (NOT regexp_full_match({self.value}, '{_ISO_TIME}') "
            f"OR try_cast({whole} AS TIMESTAMP) IS NULL))"
        )

    def is_before(self, instant: datetime) -> str:
        """This holds only for values that are times, and that are not `is_unsettled`."""
        wall, value = time.to_local(instant, self.zone).replace(tzinfo=None), self.value
        if self.type == "TIMESTAMP":
            return f"{value} < {timestamp(instant)}"
        if self.type == "DATE":
            return f"{value} < DATE '{wall.date()}'"
        return f"""CASE WHEN strlen({value}) = 7 THEN {value} < '{wall:%Y-%m}'
            WHEN strlen({value}) = 10 THEN {value} < '{wall.date()}'
            WHEN {_HAS_OFFSET.format(value)} THEN try_cast({value} AS TIMESTAMPTZ)::TIMESTAMP < {timestamp(instant)}
            ELSE try_cast({value} AS TIMESTAMP) < TIMESTAMP '{wall}' END"""

    def is_from(self, instant: datetime, *, days_from: datetime) -> str:
        """A time that is certainly not before an instant or, if it has no time of day, not before `days_from`."""
        is_day = {"TIMESTAMP": "false", "DATE": "true"}.get(self.type, f"strlen({self.value}) <= 10")
        day, clock = (f"{self.is_before(each)} OR {self.is_unsettled(each)}" for each in (days_from, instant))
        return (
            f"if(if({is_day}, {day}, {clock}), false, {self.value} IS NOT NULL AND NOT {self.is_no_time()})"
        )

    def is_unsettled(self, instant: datetime) -> str:
        """A day or month that holds the instant, or a local time that the clocks put on both sides of it."""
        day, value = time.to_local(instant, self.zone).date(), self.value

        def is_within(first: date) -> bool:
            return time.start_of_day(first, self.zone) < instant

        if self.type == "TIMESTAMP":
            return "false"
        if self.type == "DATE":
            return f"{value} = DATE '{day}'" if is_within(day) else "false"
        cases = [f"{value} = '{day}'"] if is_within(day) else []
        cases += [f"{value} = '{day:%Y-%m}'"] if is_within(day.replace(day=1)) else []
        if span := _doubtful_wall_times(instant, self.zone):
            wall = f"try_cast({value} AS TIMESTAMP)"
            cases.append(
                f"strlen({value}) > 10 AND NOT {_HAS_OFFSET.format(value)} "
                f"AND {wall} >= TIMESTAMP '{span[0]}' AND {wall} < TIMESTAMP '{span[1]}'"
            )
        return f"({' OR '.join(cases) or 'false'})"


def _doubtful_wall_times(instant: datetime, zone: str) -> tuple[datetime, datetime] | None:
    """Bound the repeated or skipped local times that are before the instant by one offset and not by the other."""

    def offset(moment: datetime) -> timedelta:
        return time.to_local(moment, zone).utcoffset() or timedelta()

    start = instant - time.ONE_DAY
    old, new = offset(start), offset(instant + time.ONE_DAY)
    if old == new:
        return None
    seconds = bisect_left(range(2 * 86_400), True, key=lambda n: offset(start + timedelta(seconds=n)) != old)
    earlier, later = sorted(
        each.replace(tzinfo=None) for each in (instant, start + timedelta(seconds=seconds))
    )
    first, end = later + min(old, new), earlier + max(old, new)
    return (first, end) if first < end else None
