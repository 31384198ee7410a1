"""The SQL functions that read a UTC timestamp on the business's own calendar."""

from contextlib import suppress
from datetime import date, datetime, timedelta, tzinfo

from query_runtime.sandbox.protocol import Failure


class BusinessCalendar:
    """Each method named in `CALENDAR_FUNCTIONS` runs once per row, and gives NULL for NULL."""

    def __init__(self, zone: tzinfo, week_starts: int) -> None:
        self._zone = zone
        self._days_into_week = [timedelta(days=(weekday - week_starts) % 7) for weekday in range(7)]

    def local_date(self, timestamp: object) -> str | None:
        return None if timestamp is None else self._local(timestamp, "local_date").date().isoformat()

    def local_month(self, timestamp: object) -> str | None:
        return None if timestamp is None else self._local(timestamp, "local_month").date().isoformat()[:7]

    def local_year(self, timestamp: object) -> int | None:
        return None if timestamp is None else self._local(timestamp, "local_year").year

    def local_time(self, timestamp: object) -> str | None:
        return None if timestamp is None else self._local(timestamp, "local_time").time().isoformat()[:8]

    def local_datetime(self, timestamp: object) -> str | None:
        return None if timestamp is None else self._local(timestamp, "local_datetime").isoformat(" ")[:19]

    def local_week(self, timestamp: object) -> str | None:
        if timestamp is None:
            return None
        day = self._local(timestamp, "local_week").date()
        try:
            return (day - self._days_into_week[day.weekday()]).isoformat()
        except OverflowError:
            raise _out_of_range("local_week", timestamp) from None

    def utc_start(self, day: object) -> str | None:
        """Resolve midnight as `spec.time.start_of_day` does, which a worker cannot import."""
        if day is None:
            return None
        try:
            if type(day) is str and len(day) == 10 and day[4::3] == "--":
                midnight = datetime.combine(date.fromisoformat(day), datetime.min.time())
                return (midnight - (self._zone.utcoffset(midnight) or timedelta())).isoformat() + "Z"
        except OverflowError:
            raise _out_of_range("utc_start", day) from None
        except ValueError:
            pass
        raise Failure(
            "bad_date",
            f"utc_start() needs a date such as '2026-09-08', but got {day!r:.60}. "
            "For the start of a timestamp's day, write utc_start(local_date(...)).",
        )

    def utc_at(self, local: object) -> str | None:
        """A time that occurs twice is the first, and one that is skipped moves on by the gap."""
        if local is None:
            return None
        try:
            if type(local) is str and len(local) == 19 and local[4::3] in ("-- ::", "--T::"):
                clock = datetime.fromisoformat(local)
                return (clock - (self._zone.utcoffset(clock) or timedelta())).isoformat() + "Z"
        except OverflowError:
            raise _out_of_range("utc_at", local) from None
        except ValueError:
            pass
        raise Failure(
            "bad_timestamp",
            f"utc_at() needs a local time such as '2026-09-08 09:00:00', but got {local!r:.60}. "
            "For a date, write utc_start(date).",
        )

    def _local(self, timestamp: object, function: str) -> datetime:
        try:
            # fromisoformat reads many other forms. In ours, every third character from the fifth is fixed.
            if type(timestamp) is str and (
                (len(timestamp) == 20 and timestamp[4::3] == "--T::Z")
                or (len(timestamp) == 27 and timestamp[4:20:3] == "--T::." and timestamp[26] == "Z")
            ):
                return datetime.fromisoformat(timestamp).astimezone(self._zone)
        except OverflowError:
            raise _out_of_range(function, timestamp) from None
        except ValueError:
            pass
        raise Failure(
            "bad_timestamp",
            f"{function}() needs a UTC timestamp such as '2026-09-08T01:00:00Z', but got {timestamp!r:.60}. "
            "Pass a timestamp column as it is, and a date as utc_start(date).",
        )


class WallClock(BusinessCalendar):
    """The same for ISO text, where a time without a zone is already local. Only the guard knows which text that is."""

    def _local(self, timestamp: object, function: str) -> datetime:
        with suppress(ValueError, OverflowError):
            if type(timestamp) is str and timestamp[4:8:3] == "--":
                read = datetime.fromisoformat(timestamp)
                return read.astimezone(self._zone) if read.tzinfo else read
        raise Failure(
            "bad_timestamp",
            f"{function}() needs a time such as '2026-09-08 01:00:00', but got {timestamp!r:.60}. "
            "Leave that value out with CASE or NULLIF.",
        )


def _out_of_range(function: str, value: object) -> Failure:
    return Failure(
        "bad_timestamp",
        f"{function}({value!r}) falls outside the years 1 to 9999. Leave that value out with CASE or NULLIF.",
    )
