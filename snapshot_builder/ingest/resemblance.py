"""Comparing whole files, which is all that can be done where events have no ids."""

from snapshot_builder.engine.database import Database, column_list, one_row
from snapshot_builder.engine.event_log import LINE, EventLog, all_rows
from snapshot_builder.store.records import Arrival


class Resemblance:
    def __init__(self, log: EventLog, database: Database) -> None:
        self._log = log
        self._database = database

    def same_rows(self, one: Arrival, other: Arrival) -> bool:
        """Whether two files hold the same rows, each as often, however they were saved."""
        if one.sha256 == other.sha256:
            return True
        if not one.span or (one.events.rows, one.span) != (other.events.rows, other.span):
            return False
        fields = column_list(self._log.source.fields)
        difference = " EXCEPT ALL ".join(
            f"SELECT {fields} FROM ({self._rows(each)})" for each in (one, other)
        )
        return not one_row(self._database, f"SELECT EXISTS ({difference})")[0]

    def overlap(self, new: Arrival, earlier: Arrival) -> str | None:
        """Say why a file that differs from an earlier one may still be a form of it."""
        if not new.span or not earlier.span:
            return None
        if new.name.casefold() == earlier.name.casefold():
            return "has the name of"
        if not new.span.overlaps(earlier.span):
            return None
        source = self._log.source
        # A corrected row keeps its entity and time, even if every other value changed.
        identity = column_list([*source.entity, str(source.time)] if source.entity else source.fields)
        (line,) = one_row(
            self._database,
            f"SELECT min(new.{LINE}) FROM (SELECT row({identity}) AS identity, {LINE} FROM ({self._rows(new)})) new "
            f"SEMI JOIN (SELECT row({identity}) AS identity FROM ({self._rows(earlier)})) earlier "
            "ON new.identity IS NOT DISTINCT FROM earlier.identity",
        )
        if line is not None:
            return f"overlaps, from its line {line}, the rows of"
        if new.span == earlier.span:
            return "starts and ends at the same times as"
        return None

    def _rows(self, arrival: Arrival) -> str:
        return self._log.select([all_rows(arrival)])
