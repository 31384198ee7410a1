"""Deciding whether the events of a rejected file have since arrived in accepted ones."""

from collections.abc import Sequence

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import OFFENDS, EventLog, all_rows
from snapshot_builder.spec.model import quote
from snapshot_builder.store.records import Arrival, Rejection


def is_settled(
    rejection: Rejection,
    later: Sequence[Arrival],
    earlier: Sequence[Arrival],
    log: EventLog,
    database: Database,
) -> bool:
    """`later` are the files accepted after the rejection, and `earlier` all other deliveries."""
    if any(arrival.sha256 == rejection.sha256 for arrival in later):
        return True
    same_name = [arrival for arrival in later if arrival.name.casefold() == rejection.name.casefold()]
    if not later or not log.can_read(all_rows(rejection)) or not rejection.events.rows:
        return any(arrival.events.rows >= rejection.lines for arrival in same_name)
    rejected = log.select([all_rows(rejection)], extra=[OFFENDS])
    if log.source.id and one_row(database, f"SELECT count({quote(log.source.id)}) FROM ({rejected})")[0]:
        return _ids_arrived(rejection, rejected, later, earlier, log, database)
    return any(
        _is_mended_form(arrival, rejection, rejected, arrival in same_name, log, database)
        for arrival in later
    )


def _ids_arrived(
    rejection: Rejection,
    rejected: str,
    later: Sequence[Arrival],
    earlier: Sequence[Arrival],
    log: EventLog,
    database: Database,
) -> bool:
    id = quote(str(log.source.id))

    def among(arrivals: Sequence[Arrival]) -> str:
        return f"{id} IN (SELECT {id} FROM ({log.select([all_rows(arrival) for arrival in arrivals])}))"

    # An offending row may have been a correction, so an event that was there before it does not answer it.
    named, waiting = one_row(
        database,
        f"SELECT count(*), count(*) FILTER (NOT ({among(later)} OR (NOT {OFFENDS} AND {among(earlier)}))) "
        f"FROM ({rejected}) WHERE {id} IS NOT NULL",
    )
    if waiting or named == rejection.lines:
        return not waiting
    # Rows whose id could not be read show only in the size of the file that carries the others.
    return any(
        arrival.events.rows >= rejection.lines
        and one_row(
            database, f"SELECT bool_and({among([arrival])}) FROM ({rejected}) WHERE {id} IS NOT NULL"
        )[0]
        for arrival in later
    )


def _is_mended_form(
    arrival: Arrival, rejection: Rejection, rejected: str, same_name: bool, log: EventLog, database: Database
) -> bool:
    if arrival.events.rows < rejection.lines or not arrival.span:
        return False
    if rejection.span is None:
        return same_name
    if not arrival.span.overlaps(rejection.span):
        return False
    fields = column_list(log.source.fields)
    sound = f"SELECT {fields} FROM ({rejected}) WHERE NOT {OFFENDS}"
    accepted = f"SELECT {fields} FROM ({log.select([all_rows(arrival)])})"
    holds_sound_rows = f"EXISTS ({sound}) AND NOT EXISTS ({sound} EXCEPT ALL {accepted})"
    return same_name or arrival.span == rejection.span or one_row(database, f"SELECT {holds_sound_rows}")[0]
