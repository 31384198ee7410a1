"""Every file of delivered rows that the journal names, also those that were refused, taken back or read anew."""

from collections.abc import Iterator
from typing import NamedTuple

from snapshot_builder.ingest.land.erasing import Input
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Arrival, Cells, Dump, Reading
from snapshot_builder.store.history import History
from snapshot_builder.store.store import Store


class StoredRows(NamedTuple):
    # The entry's number, and the path to the record within its records.
    entry: int
    path: tuple[str | int, ...]
    record: records.Record
    # The id of the delivery, dump or refused file. A retracted event has none.
    arrival: str | None
    input: Input
    file: StoredFile
    cells: Cells | None = None


def stored_rows(store: Store, history: History) -> list[StoredRows]:
    inputs: dict[tuple[str, str], Input] = {}
    retracted_in: list[str] = []

    def of(entry: int, path: tuple[str | int, ...], record: records.Record) -> Iterator[StoredRows]:
        def found(id: str | None, name: str, contract: str, file: StoredFile) -> StoredRows:
            if (contract, name) not in inputs:
                inputs[contract, name] = Input(store.contract(contract), name)
            return StoredRows(
                entry, path, record, id, inputs[contract, name], file, getattr(record, "cells", None)
            )

        match record:
            case Dump() if store.contract(record.contract).sources[record.source].is_database:
                for name, table in record.tables.items():
                    yield found(record.id, f"{record.source}.{name}", record.contract, table.rows)
            case Arrival() | Dump():
                yield found(record.id, record.source, record.contract, record.events)
            case Reading():
                yield found(
                    record.delivery, history.file(record.delivery).source, record.contract, record.events
                )
            case records.Retraction():
                retracted_in.extend([] if path[1:] else [record.source])
                yield found(None, record.source, record.contract, record.event)
            case records.RetractedEvent():
                yield found(None, retracted_in[record.retraction - 1], record.contract, record.event)
            case records.Reinstatement():
                yield from of(entry, (*path, "retraction"), record.retraction)

    return [
        each
        for entry in history.entries
        for index, record in enumerate(entry.records)
        for each in of(entry.number, (index,), record)
    ]
