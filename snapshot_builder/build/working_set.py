"""The events and stored rows of the entities that a run of cutoffs touches, picked out once for all of them.

This is only a cache. A fold takes from it what it provably holds, and otherwise reads the store.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path

from snapshot_builder.build.recipe import Stage
from snapshot_builder.build.touched import TOUCHED, holding, select_between, select_changed, touch
from snapshot_builder.build.workspace import define_macros
from snapshot_builder.engine.database import (
    Database,
    column_list,
    connect,
    equal_columns,
    exhaustion_explained,
    one_row,
    timestamp,
)
from snapshot_builder.engine.event_log import EventLog, changed_rows, counted_rows
from snapshot_builder.engine.table_files import PART, POSITION, TableFiles
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import WaivedRow
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.store.history import Change, History
from snapshot_builder.store.store import Store

_KEPT, _FOLD, _REACHED = (f"{RESERVED_PREFIX}_{name}" for name in ("kept", "fold", "reached"))
# Each picked entity has a number, which is several times quicker to look up than its key.
_NUMBER, _TOUCHED_NUMBERS = f"{RESERVED_PREFIX}_entity", f"{RESERVED_PREFIX}_touched_numbers"


@dataclass(frozen=True)
class Reach:
    """What a run of cutoffs touches: the entities with an event in `span` or in one of `changes`."""

    last_cutoff: datetime
    span: tuple[datetime, datetime] | None = None
    changes: tuple[Change, ...] = ()


@dataclass
class Picked:
    """One stage's entities, with all their events before the last cutoff, and their rows in some parts."""

    name: str
    entity: tuple[str, ...]
    span: tuple[datetime, datetime] | None
    # By source, the relation of its events.
    events: dict[str, str] = field(default_factory=dict)
    # By table, the parts that have been read: each one's digest, and its number in the relation of the rows.
    _parts: dict[str, dict[str, int]] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    def events_between(self, earlier: datetime, later: datetime) -> dict[str, str]:
        """Return the relations if they have the events of *every* entity in that time."""
        return self.events if self.span and self.span[0] <= earlier and later <= self.span[1] else {}

    def note_touched(self, database: Database) -> bool:
        """Prepare for `touched`. Return False if a touched entity was not picked."""
        database.execute(
            f"CREATE TABLE {_TOUCHED_NUMBERS} AS SELECT DISTINCT {_NUMBER} FROM {TOUCHED} "
            f"LEFT JOIN {self.name} USING ({column_list(self.entity)})"
        )
        return not one_row(database, f"SELECT count(*) FROM {_TOUCHED_NUMBERS} WHERE {_NUMBER} IS NULL")[0]

    def touched(self, relation: str) -> str:
        return f"(FROM {relation} JOIN {_TOUCHED_NUMBERS} USING ({_NUMBER}))"

    def numbered(self, rows: str, entity_columns: Sequence[str]) -> str:
        """Select those rows that are of picked entities, each with its number."""
        same = equal_columns("own", entity_columns, "picked", self.entity)
        return f"SELECT own.*, picked.{_NUMBER} FROM ({rows}) AS own JOIN {self.name} AS picked ON {same}"

    def touched_rows(self, database: Database, table: str, files: TableFiles, entity: Sequence[str]) -> str:
        """Select the touched entities' share of `files.stored_rows()`. Only parts that are new here are read."""
        read = self._parts.setdefault(table, {})
        rows, digests = f"{self.name}_rows_{list(self._parts).index(table)}", files.digests
        if not read:
            database.execute(
                f"CREATE OR REPLACE TABLE {rows} AS {self.numbered(files.rows_of_parts({}), entity)}"
            )
        if gone := [read.pop(digest) for digest in read.keys() - set(digests)]:
            database.execute(f"DELETE FROM {rows} WHERE {PART} IN {gone}")
        if new := {each: next(self._numbers) for each in dict.fromkeys(digests) if each not in read}:
            database.execute(f"INSERT INTO {rows} {self.numbered(files.rows_of_parts(new), entity)}")
            read.update(new)
        places = (
            f"SELECT unnest({[read[each] for each in digests]}::BIGINT[]) AS number, "
            f"unnest(range({len(digests)})) AS place"
        )
        touched = (
            f"SELECT {column_list(files.columns, 'own')}, part.place AS {PART}, {POSITION} "
            f"FROM {self.touched(rows)} AS own "
            f"JOIN ({places}) AS part ON part.number = own.{PART}"
        )
        return files.live(touched)


class WorkingSet(ExitStack):
    """A database that outlives the folds which use it. It is opened, and filled, when the first one needs it."""

    def __init__(self, reach: Reach, history: History) -> None:
        super().__init__()
        self._reach, self._last_input = reach, history.last_input
        self._database: Database | None = None
        self._picked: dict[tuple[str, ...], Picked | None] = {}
        self._numbers = count()

    def serves(self, contract: Contract, stage: Stage, history: History, cutoff: datetime) -> bool:
        # A change in a change log can depend on those of other keys.
        return (
            bool(stage.entity)
            and all(contract.sources[name].kind == "events" for name in stage.sources)
            and history.last_input == self._last_input
            and cutoff <= self._reach.last_cutoff
        )

    @contextmanager
    def workspace(
        self, store: Store, contract: Contract, cutoff: datetime
    ) -> Iterator[tuple[Database, Path]]:
        """Lend an empty catalog beside what is kept."""
        if self._database is None:
            spill = self.enter_context(store.disk.scratch())
            self._database = self.enter_context(connect(spill, store.disk.root, frugal=True))
            self._database.execute(f"ATTACH ':memory:' AS {_KEPT}")
        with store.disk.scratch() as scratch, exhaustion_explained(), self._database.cursor() as database:
            self._database.execute(f"ATTACH ':memory:' AS {_FOLD}")
            try:
                database.execute(f"USE {_FOLD}; SET enable_progress_bar = false")
                define_macros(database, contract, cutoff)
                yield database, scratch
            finally:
                database.close()
                self._database.execute(f"DETACH {_FOLD}")

    def picked(
        self,
        database: Database,
        stage: Stage,
        logs: Sequence[EventLog],
        history: History,
        waived: Sequence[WaivedRow],
    ) -> Picked | None:
        if (key := tuple(stage.sources)) in self._picked:
            return self._picked[key]
        # If picking fails, it is not tried again for each cutoff.
        self._picked[key] = None
        reach, selects = self._reach, []
        for log in logs:
            changed = [changed_rows(history, each) for each in reach.changes if each.source == log.name]
            every = map(counted_rows, history.deliveries_before(log.name, reach.last_cutoff))
            if not all(map(log.can_read, [*changed, *every])):
                return None
            selects.append(select_changed(log, changed, reach.last_cutoff))
            selects += [select_between(log, history, *reach.span)] if reach.span else []
        picked = Picked(f"{_KEPT}.entities_{next(self._numbers)}", stage.entity, reach.span)
        database.execute(f"CREATE TABLE {_REACHED} AS {' UNION ALL '.join(selects)}")
        # Waived rows are folded again at every cutoff.
        for entity in filter(None, (stage.entity_of(row.table, row.key) for row in waived)):
            touch(database, entity, _REACHED)
        database.execute(
            f"CREATE TABLE {picked.name} AS SELECT *, (row_number() OVER ())::INTEGER AS {_NUMBER} "
            f"FROM (SELECT DISTINCT * FROM {_REACHED}); DROP TABLE {_REACHED}"
        )
        for number, log in enumerate(logs):
            deliveries = history.deliveries_before(log.name, reach.last_cutoff)
            files = list(map(counted_rows, holding(database, stage.entity, deliveries, picked.name)))
            picked.events[log.name] = f"{picked.name}_events_{number}"
            events = (
                f"SELECT {column_list(log.source.fields)} FROM ({log.select(files)}) "
                f"WHERE {quote(str(log.source.time))} < {timestamp(reach.last_cutoff)}"
            )
            database.execute(
                f"CREATE TABLE {picked.events[log.name]} AS {picked.numbered(events, stage.entity)}"
            )
        self._picked[key] = picked
        return picked
