"""What a contract's SQL sees of each source at a cutoff."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import pyarrow as pa

from snapshot_builder.build.changes import format_1
from snapshot_builder.build.changes.messages import Messages
from snapshot_builder.build.changes.state import state_of
from snapshot_builder.build.findings import run_contract_sql
from snapshot_builder.build.shards import Events
from snapshot_builder.build.touched import holding, is_touched
from snapshot_builder.engine.database import Database, column_list
from snapshot_builder.engine.event_log import EventLog, all_rows, counted_rows
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.manifest import FORMAT
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.spec.sources import ROW_ID, Source
from snapshot_builder.store.arrivals import Delivery
from snapshot_builder.store.dump_choice import choose_dump
from snapshot_builder.store.history import History
from snapshot_builder.store.store import Store


@dataclass
class SourceRelations:
    database: Database
    store: Store
    contract: Contract
    history: History
    cutoff: datetime
    format: int = FORMAT

    def expose(self, name: str, *, only_touched: bool = False) -> None:
        """Create the relation of one source. Before it has delivered, that has no rows."""
        source = self.contract.sources[name]
        if source.is_database:
            from snapshot_builder.build.dumped_tables import expose_dump

            parts = choose_dump(self.contract, self.history, name, self.cutoff).parts
            expose_dump(self.database, self.store.objects, self.contract, name, next(iter(parts), None))
            return
        deliveries = self.history.deliveries_before(name, self.cutoff)
        rows = (
            self._dumped_rows(name) if source.kind == "dumps" else self.select(name, deliveries, only_touched)
        )
        # A few entities' events are picked out once. All events are better read again than held in memory.
        self._create(name, rows, "TABLE" if only_touched else "VIEW")

    def expose_picked(self, name: str, events: str) -> None:
        """Create the relation of one source from a relation of all the events of the touched entities."""
        source = self.contract.sources[name].as_stored
        self._create(name, _before_cutoff(source, events, "true"), "TABLE")

    def expose_shard(self, name: str, events: pa.Table) -> None:
        """Create the relation of one source from some of the rows that `events` selects."""
        self.database.register(registered := f"{RESERVED_PREFIX}_shard", events)
        self._create(name, f"FROM {registered}", "TABLE")
        self.database.unregister(registered)

    def within(self, database: Database) -> "SourceRelations":
        return replace(self, database=database)

    def _create(self, name: str, rows: str, kind: str) -> None:
        source, relation = self.contract.sources[name], quote(self.contract.relation_of(name))
        if source.kind == "changes" and self.format == 1:
            rows = format_1.state_of(source, rows)
        run_contract_sql(self.database, f"CREATE {kind} {relation} AS {rows}", f"the source {name}")

    def events(self, name: str) -> Events:
        deliveries = self.history.deliveries_before(name, self.cutoff)
        return Events(self.select(name, deliveries), [delivery.events for delivery in deliveries])

    def select(self, name: str, deliveries: Sequence[Delivery], only_touched: bool = False) -> str:
        """Select the events that some deliveries have before the cutoff.

        A change can depend on those of other keys, so a change log gives its table's rows, from all its deliveries.
        """
        log = EventLog(self.store, self.contract, name)
        chosen = holding(self.database, log.source.entity, deliveries) if only_touched else deliveries
        touched = is_touched(log.source.entity) if only_touched else "true"
        if self.contract.sources[name].kind == "changes" and self.format > 1:
            every = replace(Messages.before(log, self.history, self.cutoff), deliveries=deliveries)
            return state_of(self.database, every, replace(every, deliveries=chosen, where=touched))
        files = [counted_rows(delivery) for delivery in chosen]
        return _before_cutoff(log.source, f"({log.select(files)})", touched)

    def _dumped_rows(self, name: str) -> str:
        log = EventLog(self.store, self.contract, name)
        files = list(map(all_rows, choose_dump(self.contract, self.history, name, self.cutoff).parts))
        return f"SELECT {column_list(log.source.fields)} FROM ({log.select(files)})"


def _before_cutoff(source: Source, events: str, condition: str) -> str:
    return (
        f"SELECT {column_list(n for n in source.fields if n != ROW_ID)} FROM {events} "
        f"WHERE {quote(str(source.time))} < cutoff() AND {condition}"
    )
