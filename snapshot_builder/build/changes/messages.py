"""The stored messages of a change log before a cutoff, and what each says of its order."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from snapshot_builder.engine.database import Database, column_list, equal_columns, one_row, timestamp
from snapshot_builder.engine.event_log import (
    FILE,
    LINE,
    ROW,
    EventFile,
    EventLog,
    counted_rows,
    retracted_row,
)
from snapshot_builder.spec.errors import Rejected
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.spec.sources import CHANGE_ID, CHANGE_TIME, LOG_POSITION, OPERATION, UNAVAILABLE, Source
from snapshot_builder.store.arrivals import Delivery
from snapshot_builder.store.history import History

# Joins a row of `Messages.stamps` to its row of `Messages.rows`.
ID = f"{RESERVED_PREFIX}_id"
# A binlog position ends in a separator and the 20 digits of `row`.
_ROW_CHARACTERS = 21


@dataclass(frozen=True)
class Messages:
    log: EventLog
    deliveries: Sequence[Delivery]
    retractions: Sequence[EventFile]
    cutoff: datetime
    # A condition on the key's fields.
    where: str = "true"

    @classmethod
    def before(cls, log: EventLog, history: History, cutoff: datetime) -> "Messages":
        retracted = (retracted_row(history, each) for each in history.retractions_of(log.name))
        return cls(
            log, history.deliveries_before(log.name, cutoff), list(filter(log.can_read, retracted)), cutoff
        )

    @property
    def source(self) -> Source:
        return self.log.contract.sources[self.log.name]

    @property
    def key_parts(self) -> list[str]:
        """The key's columns in `stamps`, where a field's own name could clash."""
        return [f"key_{number}" for number in range(len(self.source.entity))]

    @property
    def key(self) -> str:
        return ", ".join(self.key_parts)

    @cached_property
    def rows(self) -> str:
        """A subquery of the stored columns and ID."""
        stored = self.log.select([counted_rows(delivery) for delivery in self.deliveries])
        return f"""(
            SELECT *, ({FILE}::BIGINT << 40) + {ROW} AS {ID} FROM ({stored}) AS kept
            WHERE {CHANGE_TIME} < {timestamp(self.cutoff)} AND {self.where} AND {self._is_not_retracted()})"""

    @cached_property
    def stamps(self) -> str:
        """A subquery of each message without its values. What format 1 did not store is NULL."""
        key = ", ".join(f"{quote(n)} AS {p}" for n, p in zip(self.source.entity, self.key_parts, strict=True))
        return f"""(
            SELECT * EXCLUDE (parts), parts[1] AS position,
                make_timestamp(nullif(parts[2], '')::BIGINT) AS sent, parts[3]::INT AS repeat,
                parts[4] AS snapshot, parts[5] AS edge,
                split_part(position, '@', 2) AS server, split_part(position, '@', 3) AS log,
                CASE WHEN server = '' THEN position
                    ELSE left(split_part(position, '@', 1), -{_ROW_CHARACTERS}) END AS point
            FROM (
                SELECT {key}, {ID} AS id, {FILE} AS file, {LINE} AS line, {OPERATION} AS op,
                    {CHANGE_TIME} AS time, {UNAVAILABLE}::JSON::VARCHAR[] AS unavailable,
                    string_split(coalesce({LOG_POSITION}, ''), '+') AS parts
                FROM {self.rows}))"""

    def refusal(self, database: Database, code: str, ids: Sequence[int], problem: str) -> Rejected:
        """Refuse the build for one row, and say where its messages are."""
        found: list[tuple[Any, ...]] = [
            one_row(
                database,
                f"SELECT concat_ws(', ', {column_list(self.source.entity)}), {FILE}, {LINE}, {CHANGE_ID} "
                f"FROM {self.rows} WHERE {ID} = {each}",
            )
            for each in ids
        ]
        places = "".join(
            f"\n  line {line} of {self.deliveries[file].name}, event {event}"
            for _, file, line, event in found
        )
        return Rejected(
            code, f"Nothing was published: in {self.log.name}, the row {found[0][0]} {problem}{places}"
        )

    def _is_not_retracted(self) -> str:
        """A change that is sent again has another id, so its retraction must know it by its content."""
        if not self.retractions:
            return "true"
        same = [*self.source.entity, CHANGE_TIME, OPERATION]
        was_trimmed = f"NOT contains(coalesce(gone.{LOG_POSITION}, ''), '+')"
        conditions = [equal_columns("kept", same, "gone", same), f"{_position('kept')} = {_position('gone')}"]
        for name, field in self.source.fields.items():
            kept, gone = f"kept.{quote(name)}", f"gone.{quote(name)}"
            trimmed = f" OR {was_trimmed} AND {as_format_1(kept)} IS NOT DISTINCT FROM {gone}"
            conditions.append(
                f"({kept} IS NOT DISTINCT FROM {gone}{trimmed if field.type == 'text' else ''})"
            )
        retracted = self.log.select(self.retractions)
        return f"NOT EXISTS (FROM ({retracted}) AS gone WHERE {' AND '.join(conditions)})"


def as_format_1(text: str) -> str:
    """Return SQL for a text as format 1 stored it."""
    return rf"nullif(regexp_replace({text}, '^[\s\pZ]+|[\s\pZ]+$', '', 'g'), '')"


def _position(table: str) -> str:
    return f"split_part(coalesce({table}.{LOG_POSITION}, ''), '+', 1)"
