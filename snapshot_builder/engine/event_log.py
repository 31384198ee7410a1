"""SQL over the stored events of one source."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from snapshot_builder.engine.database import SQL_TYPES, read_parquet
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Rejected, command
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.model import RESERVED_PREFIX, quote
from snapshot_builder.spec.sources import EVENT_TYPE, OPERATION, Source
from snapshot_builder.store.arrivals import Arrival, Delivery, Dump, Rejection
from snapshot_builder.store.history import Change, History
from snapshot_builder.store.records import Retraction
from snapshot_builder.store.store import Store

# The line of the delivered file that a row came from.
LINE = f"{RESERVED_PREFIX}_line"
# A row's position in its stored file, from 0. One line can yield several events.
ROW = f"{RESERVED_PREFIX}_row"
# The index of a row's file in the list that was asked for.
FILE = f"{RESERVED_PREFIX}_file"
# Whether the row broke a rule. In a delivery, only a retracted one can have.
OFFENDS = f"{RESERVED_PREFIX}_offends"


class EventFile(NamedTuple):
    label: str
    contract: str
    events: StoredFile
    skipped: StoredFile | None = None
    # The id and name of its delivery, which decide the overrides that hold.
    delivery: tuple[str, str] = ("", "")


def all_rows(file: Arrival | Dump) -> EventFile:
    delivery = "" if isinstance(file, Rejection) else file.id
    return EventFile(file.name, file.contract, file.events, None, (delivery, file.name))


def counted_rows(delivery: Delivery) -> EventFile:
    return all_rows(delivery)._replace(skipped=delivery.skipped)


def changed_rows(history: History, change: Change) -> EventFile:
    assert change.events, "A dump's change has no events."
    name = history.file(change.delivery).name if change.delivery else ""
    return EventFile(change.source, change.contract, change.events, None, (change.delivery, name))


def retracted_row(history: History, retraction: Retraction) -> EventFile:
    holder = all_rows(history.file(retraction.lines[0].delivery)).delivery if retraction.lines else ("", "")
    label = f"the retracted event {retraction.event_id}"
    return EventFile(label, retraction.contract, retraction.event, None, holder)


class EventLog:
    """Reads a source's files, whatever contract each was stored under, with one contract's fields."""

    def __init__(self, store: Store, contract: Contract, source_name: str) -> None:
        self.store = store
        self.contract = contract
        self.name = source_name
        self.declared = contract.sources[source_name]
        self.source = self.declared.as_stored
        self._checked: dict[str, Path] = {}

    def under(self, digest: str) -> "EventLog":
        """Return the same source's log as another stored contract reads it."""
        if digest == self.contract.digest:
            return self
        other = EventLog(self.store, self.store.contract(digest), self.name)
        other._checked = self._checked
        return other

    @property
    def part(self) -> str:
        """SQL for what tells the events of one line apart."""
        if self.declared.kind == "changes":
            return OPERATION
        return quote(EVENT_TYPE) if self.declared.times else "NULL::VARCHAR"

    def select(self, files: Sequence[EventFile], extra: Sequence[str] = ()) -> str:
        """Return a SELECT of the source's fields, LINE, FILE, ROW and any `extra` stored columns."""
        self._check([stored for file in files for stored in (file.events, file.skipped) if stored])
        groups: dict[tuple[str, bool], list[int]] = {}
        for index, file in enumerate(files):
            groups.setdefault((file.contract, file.skipped is not None), []).append(index)
        selects = [self._select_alike(files, indexes, extra) for indexes in groups.values()]
        if not selects:
            fields = ", ".join(self._null(name) for name in self.source.fields)
            return f"SELECT {fields}, 0::BIGINT AS {LINE}, 0 AS {FILE}, 0::BIGINT AS {ROW} WHERE false"
        return " UNION ALL ".join(selects)

    def path_of(self, file: StoredFile) -> Path:
        self._check([file])
        return self._checked[file.sha256]

    def can_read(self, file: EventFile) -> bool:
        return self.obstacle(file) is None

    def obstacle(self, file: EventFile) -> str | None:
        """Say why a file's stored events cannot stand for those of this contract, if they cannot."""
        if file.contract == self.contract.digest:
            return None
        stored, today = (
            each.declared.for_delivery(*file.delivery) for each in (self.under(file.contract), self)
        )
        return next(_differences(stored, today), None)

    def _select_alike(self, files: Sequence[EventFile], indexes: list[int], extra: Sequence[str]) -> str:
        alike = [files[index] for index in indexes]
        # DuckDB's file_index would be hidden by a field of that name, so the fields are renamed first.
        stored = list(self._stored_fields(alike[0]))
        renamed = ", ".join(f"f{index}" for index in range(len(stored)))
        fields = [
            f"f{stored.index(name)} AS {quote(name)}" if name in stored else self._null(name)
            for name in self.source.fields
        ]
        sql = (
            f"SELECT {', '.join([*fields, LINE, *extra])}, {indexes}[file_index::BIGINT + 1] AS {FILE}, "
            f"file_row_number AS {ROW} "
            f"FROM {self._read(file.events for file in alike)} AS log({renamed})"
        )
        if alike[0].skipped:
            skipped = self._read(file.skipped for file in alike if file.skipped)
            sql += (
                f" ANTI JOIN (SELECT file_index AS file, row FROM {skipped}) AS skipped"
                f" ON skipped.file = log.file_index AND skipped.row = log.file_row_number"
            )
        return sql

    def fields_of(self, file: EventFile) -> list[str]:
        """List the fields of today's contract that a file was stored with."""
        stored = self._stored_fields(file)
        return [name for name in self.source.fields if name in stored]

    def _stored_fields(self, file: EventFile) -> Collection[str]:
        if difference := self.obstacle(file):
            raise Rejected(
                "field_changed",
                f"{file.label} was stored under another contract: {difference}. Undo that change, or ingest the "
                f"source's files again: {command('ingest', 'FILES', '--reread')}",
            )
        return self.under(file.contract).source.fields

    def _null(self, name: str) -> str:
        return f"NULL::{SQL_TYPES[self.source.fields[name].full_type]} AS {quote(name)}"

    def _check(self, files: Sequence[StoredFile]) -> None:
        new = [file for file in files if file.sha256 not in self._checked]
        paths = in_parallel(self.store.objects.checked_path, new)
        self._checked.update(zip((file.sha256 for file in new), paths, strict=True))

    def _read(self, files: Iterable[StoredFile]) -> str:
        return read_parquet(self._checked[file.sha256] for file in files)


def _differences(old: Source, new: Source) -> Iterator[str]:
    """Yield the changes to a source that its stored events cannot follow."""
    if (old.kind, bool(old.times)) != (new.kind, bool(new.times)):
        yield "it was another kind of source"
    if (old.kind == "changes" or old.times) and old.row_key != new.row_key:
        yield f"its rows were identified by {', '.join(old.row_key)}"
    for name, moment in old.times.items():
        now, common = new.times.get(name), old.fields.keys() & new.fields.keys()
        if (
            not now
            or now.at != moment.at
            or common & ({*now.required, *now.optional} ^ {*moment.required, *moment.optional})
        ):
            yield f"its time {name} had another name or other fields"
    if old.id_fields != new.id_fields:
        yield f"its `id` was {', '.join(old.id_fields) or 'not set'}"
    dropped = {name.lower() for name in new.drop}
    old, new = old.as_stored, new.as_stored
    if old.time != new.time:
        yield f"its `time` was {old.time}"
    gone = {
        (field.header or name).lower(): name for name, field in old.fields.items() if name not in new.fields
    }
    for name, field in new.fields.items():
        if name in old.fields:
            if old.fields[name].stored_as != field.stored_as:
                yield f"the field {name} was {old.fields[name].stored_as}, not {field.stored_as}"
        elif former := gone.get((field.header or name).lower()):
            yield f"the field {name} was named {former}"
        elif new.always_required(name):
            yield f"it had no field {name}, which is not `optional`"
        elif alike := [
            former
            for header, former in gone.items()
            if header not in dropped and old.fields[former].type == field.type
        ]:
            yield f"the field {name} may have been named {alike[0]} (if not, list that one under `drop`)"
