"""Keeping each retraction true to what it meant, when the contract comes to read its event otherwise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, column_list
from snapshot_builder.engine.event_log import (
    FILE,
    LINE,
    EventFile,
    EventLog,
    all_rows,
    counted_rows,
    retracted_row,
)
from snapshot_builder.spec.errors import Rejected, command, listing
from snapshot_builder.spec.model import quote
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Arrival, Delivery, Record, Reinstatement, Retraction, Span

_MOOT = "The contract no longer tells the retracted form from the corrected one, which counts."


@dataclass
class RetractedForms:
    log: EventLog
    database: Database
    scratch: Path

    def with_id(self, files: Sequence[EventFile], event_id: object) -> pa.Table:
        return self._select(files, f"{quote(str(self.log.source.id))}::VARCHAR = ?", event_id)

    def retract(self, holder: Delivery, event_id: object, reason: str) -> Retraction:
        """The event is kept as its delivery was read, which may not be how today's contract would read it."""
        own = self._under(holder.contract)
        return own._retraction(own.with_id([counted_rows(holder)], event_id), holder, reason)

    def _retraction(self, event: pa.Table, holder: Arrival, reason: str) -> Retraction:
        log, (row,) = self.log, event.to_pylist()
        return Retraction(
            source=log.name,
            event_id=row[log.source.id],
            occurred_at=Span.of_utc(row[log.source.time], row[log.source.time]).first,
            contract=log.contract.digest,
            event=parquet.store_table(log.store.objects, self.scratch, event.drop_columns(FILE), []),
            file_sha256=holder.sha256,
            line=row[LINE],
            reason=reason,
        )

    def reconciled(
        self, history: History, files: Sequence[Arrival] = (), replaced: Sequence[Delivery] = ()
    ) -> list[Record]:
        """Retract anew what `files` read anew, and end the retractions that would now hit a corrected form."""
        gone = {each.id for each in replaced}
        staying = {each.sha256 for each in history.deliveries_of(self.log.name) if each.id not in gone}
        reread = {each.sha256: each for each in files if each.sha256 not in staying}
        records: list[Record] = []
        for old in history.retractions_of(self.log.name):
            if old.contract == self.log.contract.digest:
                continue
            renewed = self._renewed(old, history, reread, staying) if reread else None
            if not renewed and not self._has_lost_a_field(old):
                continue
            form = self._values(self._form(renewed or old))
            if form in map(self._values, self._counted(old, history, reread)):
                records.append(Reinstatement(retraction=old, reason=_MOOT))
            elif renewed:
                records.append(renewed)
        return records

    def _form(self, retraction: Retraction) -> pa.Table:
        return self.with_id([retracted_row(retraction)], retraction.event_id)

    def _has_lost_a_field(self, old: Retraction) -> bool:
        fields = self._under(old.contract).log.source.fields
        return self.log.can_read(retracted_row(old)) and not fields.keys() <= self.log.source.fields.keys()

    def _renewed(
        self, old: Retraction, history: History, reread: Mapping[str, Arrival], staying: set[str]
    ) -> Retraction | None:
        holders = list(self._holders(old, history))
        places = [*((each.sha256, line) for each, line in holders), (old.file_sha256, old.line)]
        if not (again := [(reread[sha256], line) for sha256, line in places if sha256 in reread]):
            return None
        event = self._on_line(*again[0], old)
        if (left := [each.name for each, _ in holders if each.sha256 in staying]) and not (
            self.log.can_read(retracted_row(old)) and self._values(event) == self._values(self._form(old))
        ):
            raise Rejected(
                "reread_together",
                f"The retracted event {old.event_id} is also in {listing(left)}, and would count again from "
                "there. Read those files again in the same command.",
            )
        return self._retraction(event, again[0][0], old.reason).model_copy(update={"renews": old.event})

    def _holders(self, old: Retraction, history: History) -> Iterator[tuple[Delivery, int]]:
        """Yield the deliveries that have the retracted form, each with its line."""
        skipping = [each for each in history.deliveries_of(self.log.name) if each.skipped]
        for own, deliveries in self._by_contract(skipping):
            files, form = list(map(all_rows, deliveries)), retracted_row(old)
            readers = (each for each in (own, self._under(old.contract)) if each.log.can_read(form))
            if not (reader := next((each for each in readers if each.log.can_read(files[0])), None)):
                continue
            (wanted,) = reader._form(old).to_pylist()
            common = set(reader.log.fields_of(form)).intersection(reader.log.fields_of(files[0]))
            for row in reader.with_id(files, old.event_id).to_pylist():
                if all(row[name] == wanted[name] for name in common):
                    yield deliveries[row[FILE]], row[LINE]

    def _counted(
        self, old: Retraction, history: History, reread: Mapping[str, Arrival]
    ) -> Iterator[pa.Table]:
        """Yield the event that counts under a retracted id, if any does, as today's contract has it."""
        for own, deliveries in self._by_contract(history.deliveries_of(self.log.name)):
            files = list(map(counted_rows, deliveries))
            for row in own.with_id(files, old.event_id).to_pylist() if own.log.source.id else ():
                if again := reread.get(deliveries[row[FILE]].sha256):
                    yield self._on_line(again, row[LINE], old)
                elif self.log.can_read(files[0]):
                    yield self.with_id([files[row[FILE]]], old.event_id)

    def _on_line(self, holder: Arrival, line: int, old: Retraction) -> pa.Table:
        event = self._select([all_rows(holder)], f"{LINE} = ?::BIGINT", line)
        ids = [str(each) for each in event[self.log.source.id].to_pylist()] if self.log.source.id else []
        alike = [each for each in ids if each == str(old.event_id)] or ids
        if self._under(old.contract).log.contract.sources[self.log.name].times:
            # A row's other times are other events. Its id ends in the name of its time.
            alike = [each for each in ids if each.rpartition("/")[2] == str(old.event_id).rpartition("/")[2]]
        if len(alike) != 1:
            raise Rejected(
                "retraction_lost",
                f"The retracted event {old.event_id} is on line {line} of {holder.name}, where today's contract "
                f"does not find it. Remove that line, or run: {command('retract', old.event_id, '--undo')}",
            )
        return event.slice(ids.index(alike[0]), 1)

    def _by_contract(
        self, deliveries: Sequence[Delivery]
    ) -> Iterator[tuple["RetractedForms", list[Delivery]]]:
        for digest, alike in groupby(deliveries, lambda each: each.contract):
            yield self._under(digest), list(alike)

    def _under(self, digest: str) -> "RetractedForms":
        return RetractedForms(self.log.under(digest), self.database, self.scratch)

    def _select(self, files: Sequence[EventFile], condition: str, value: object) -> pa.Table:
        fields = column_list(self.log.source.fields)
        sql = f"SELECT {fields}, {LINE}, {FILE} FROM ({self.log.select(files)}) WHERE {condition}"
        return self.database.sql(sql, params=[str(value).encode(errors="replace").decode()]).to_arrow_table()

    def _values(self, event: pa.Table) -> object:
        return event.select(list(self.log.source.fields)).to_pylist()
