"""Deciding whether the events of a rejected file have since arrived in accepted ones."""

import gzip
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import OFFENDS, EventLog, all_rows
from snapshot_builder.spec.model import quote
from snapshot_builder.store.records import Arrival, Rejection

_SKETCHED_BYTES = 2**18
SKETCHED_LINES = 64


def sketch(path: Path) -> list[int]:
    """Hash the letters and digits of a file's first lines, but not the very first.

    Mending a header, a separator, a quote or an encoding leaves most of these as they were. They are short
    enough to say nothing about a masked or dropped value.
    """
    head = b""
    with (
        suppress(OSError, EOFError, zlib.error),
        (gzip.open if path.suffix == ".gz" else open)(path, "rb") as stream,
    ):
        while len(head) < _SKETCHED_BYTES and (more := stream.read1(_SKETCHED_BYTES)):
            head += more
    lines = re.sub(rb"[^A-Za-z0-9\r\n]", b"", head).split()
    return [zlib.crc32(line) >> 12 for line in lines[1 : 4 * SKETCHED_LINES]]


class Settler:
    def __init__(self, log: EventLog, database: Database, rejection: Rejection) -> None:
        self._log = log
        self._database = database
        self._rejection = rejection

    def is_settled(
        self, now: Sequence[tuple[Path, Arrival]], later: Sequence[Arrival], earlier: Sequence[Arrival]
    ) -> bool:
        """`now` are this ingest's files after the rejection; `later` and `earlier` are other deliveries."""
        log, rejection, arrivals = self._log, self._rejection, [arrival for _, arrival in now]
        if any(arrival.sha256 == rejection.sha256 for arrival in arrivals):
            return True
        if not rejection.events.rows or not log.can_read(all_rows(rejection)):
            return any(self._has_its_lines(path, arrival) for path, arrival in now)
        rejected = log.select([all_rows(rejection)], extra=[OFFENDS])
        if log.source.id and self._holds(f"count({quote(log.source.id)}) > 0 FROM ({rejected})"):
            return self._ids_arrived(rejected, [*arrivals, *later], earlier)
        return any(self._has_its_rows(rejected, arrival) for arrival in arrivals)

    def _has_its_lines(self, path: Path, arrival: Arrival) -> bool:
        wanted = self._rejection.sketch
        if not wanted:
            return arrival.name == self._rejection.name
        lines = set(sketch(path))
        return arrival.events.rows >= self._rejection.lines and sum(
            map(lines.__contains__, wanted)
        ) * 2 > len(wanted)

    def _ids_arrived(self, rejected: str, later: Sequence[Arrival], earlier: Sequence[Arrival]) -> bool:
        id = quote(str(self._log.source.id))
        named = f"FROM ({rejected}) WHERE {id} IS NOT NULL"

        def among(arrivals: Sequence[Arrival]) -> str:
            return f"{id} IN (SELECT {id} FROM ({self._log.select([all_rows(each) for each in arrivals])}))"

        # An offending row may have been a correction, so an event that was there before it does not answer it.
        if not self._holds(f"bool_and({among(later)} OR (NOT {OFFENDS} AND {among(earlier)})) {named}"):
            return False
        # Rows whose id could not be read show only in the size of the file that carries the others.
        return self._holds(f"count(*) = {self._rejection.lines} {named}") or any(
            arrival.events.rows >= self._rejection.lines
            and self._holds(f"bool_and({among([arrival])}) {named}")
            for arrival in later
        )

    def _has_its_rows(self, rejected: str, arrival: Arrival) -> bool:
        """Whether a file has every sound row, and for each offending row one that agrees where it was sound."""
        span, fields = self._rejection.span, list(self._log.fields_of(all_rows(self._rejection)))
        if (
            arrival.events.rows < self._rejection.lines
            or not arrival.span
            or (span and not span.overlaps(arrival.span))
        ):
            return False
        filled = ", ".join(f"count({quote(name)}) = count(*)" for name in fields)
        whole = one_row(self._database, f"SELECT {filled} FROM ({rejected}) WHERE {OFFENDS}")
        intact = [name for name, is_whole in zip(fields, whole, strict=True) if is_whole]
        accepted = self._log.select([all_rows(arrival)])
        return bool(intact) and all(
            self._holds(
                f"NOT EXISTS (SELECT {names} FROM ({rejected}) WHERE {rows} "
                f"EXCEPT ALL SELECT {names} FROM ({accepted}))"
            )
            for names, rows in ((column_list(fields), f"NOT {OFFENDS}"), (column_list(intact), "true"))
        )

    def _holds(self, select: str) -> bool:
        return bool(one_row(self._database, f"SELECT {select}")[0])
