"""Deciding whether the events of a rejected file have since arrived in accepted ones."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import OFFENDS, EventLog, all_rows
from snapshot_builder.ingest.deduplicate.partitions import partition_of
from snapshot_builder.ingest.land.frames import Frame
from snapshot_builder.spec.model import quote
from snapshot_builder.store.arrivals import Arrival, Rejection

_BLOCK_BYTES = 2**20


def body_sha256(path: Path | Frame) -> str | None:
    """Digest all but a file's first line, if there is more. In a frame, all but the columns' names."""
    if isinstance(path, Frame):
        return path.body_sha256
    with path.open("rb") as stream:
        stream.readline(_BLOCK_BYTES)
        return hashlib.file_digest(stream, "sha256").hexdigest() if stream.peek(1) else None


def has_its_bytes(rejection: Rejection, path: Path | Frame, arrival: Arrival) -> bool:
    """Whether a file is the refused one: the same, or whole where that was cut short, or with another header."""
    if arrival.sha256 == rejection.sha256:
        return True
    if (
        isinstance(path, Path)
        and arrival.name == rejection.name
        and 0 < rejection.size_bytes < path.stat().st_size
    ):
        start, left = hashlib.sha256(), rejection.size_bytes
        with path.open("rb") as stream:
            while block := stream.read(min(left, _BLOCK_BYTES)):
                start.update(block)
                left -= len(block)
        if start.hexdigest() == rejection.sha256:
            return True
    is_unread = not rejection.events.rows or "missing_column" in rejection.rules
    return is_unread and rejection.body_sha256 is not None and rejection.body_sha256 == body_sha256(path)


class Settler:
    def __init__(self, log: EventLog, database: Database, rejection: Rejection) -> None:
        self._log = log
        self._database = database
        self._rejection = rejection

    def is_settled(
        self,
        now: Sequence[tuple[Path | Frame, Arrival]],
        later: Sequence[Arrival],
        earlier: Sequence[Arrival],
    ) -> bool:
        """`now` are this ingest's files after the rejection; `later` and `earlier` are other deliveries."""
        log, rejection, source = self._log, self._rejection, self._log.source
        place = log.declared.path_values(rejection.path or "")
        beside = [pair for pair in now if place in (None, log.declared.path_values(pair[1].path or ""))]
        if any(has_its_bytes(rejection, *pair) for pair in beside):
            return True
        if not rejection.events.rows or not log.can_read(all_rows(rejection)):
            return False
        rejected, arrivals = log.select([all_rows(rejection)], extra=[OFFENDS]), [each for _, each in now]
        if source.id or source.partition:
            names = (
                [str(source.id)]
                if source.id
                else [source.time if source.is_period(n) else n for n in source.partition]
            )
            key = quote(str(source.id)) if source.id else partition_of(log)
            is_read = " AND ".join(f"{quote(str(name))} IS NOT NULL" for name in names)
            readable = f"FROM ({rejected}) WHERE NOT {OFFENDS} OR {is_read}"
            if self._holds(f"count(*) > 0 {readable}"):
                return self._keys_arrived(key, readable, [*arrivals, *later], earlier if source.id else [])
        return any(self._has_its_rows(rejected, arrival) for arrival in arrivals)

    def _keys_arrived(
        self, key: str, readable: str, later: Sequence[Arrival], earlier: Sequence[Arrival]
    ) -> bool:
        """`readable` has the refused rows whose id or partition could be read."""

        def among(arrivals: Sequence[Arrival]) -> str:
            return f"{key} IN (SELECT {key} FROM ({self._log.select(list(map(all_rows, arrivals)))}))"

        # An offending row may have been a correction, so an event that was there before it does not answer it.
        if not self._holds(f"bool_and({among(later)} OR (NOT {OFFENDS} AND {among(earlier)})) {readable}"):
            return False
        # The other rows show only in the size of the file that carries these.
        return self._holds(f"count(*) = {self._rejection.lines} {readable}") or any(
            arrival.events.rows >= self._rejection.lines
            and self._holds(f"bool_and({among([arrival])}) {readable}")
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
