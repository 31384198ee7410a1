"""Reading a Debezium change log: one JSON message on each line, with or without its schema."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from snapshot_builder.ingest.readers.batches import Fault, Header, Headers, TextBatch, unclear_table
from snapshot_builder.ingest.readers.columns import Cell, batch_of, from_cells
from snapshot_builder.ingest.readers.connect_values import decode, is_unavailable, wall_time
from snapshot_builder.ingest.readers.json_lines import REPEATED_KEY, json_lines, not_json
from snapshot_builder.ingest.readers.log_positions import Stamps, log_position, snapshot_edge, snapshot_kind
from snapshot_builder.spec.sources import CHANGE_TIME, LOG_POSITION, OPERATION, UNAVAILABLE, Source

Message = Mapping[str, Any]

_TRUNCATE = re.compile(r"\s*truncate\b", re.IGNORECASE)
_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# A wrong key soon repeats, so this many rows of a snapshot are enough to remember.
_MOST_READS = 200_000


class _Change(NamedTuple):
    line: int
    cells: dict[str, Cell]


class _BadLine(Exception):
    def __init__(self, rule: str, mend: str, field: str | None = None) -> None:
        self.rule, self.mend, self.field = rule, mend, field


def read_changes(path: Path, source: Source) -> Iterator[TextBatch]:
    log = _Log(source)
    for numbers, lines in json_lines(path, source):
        changes: list[_Change] = []
        broken = []
        for number, line in zip(numbers.to_pylist(), lines.to_pylist(), strict=True):
            try:
                changes += log.changes_in(_parse(line), number)
            except _BadLine as bad:
                broken.append(Fault(bad.rule, number, bad.field, None, bad.mend))
            except (json.JSONDecodeError, UnicodeError, RecursionError):
                broken.append(not_json(number))
            except (ValueError, ArithmeticError) as error:
                mend = f"The change is malformed ({str(error)[:120]}). Export it again."
                broken.append(Fault("not_a_change", number, None, None, mend))
        yield _batch(changes, broken, log.header)
    log.check_tables()


def _parse(line: str) -> object:
    message = json.loads(line, parse_float=Decimal, object_pairs_hook=_without_repeats)
    if _LONE_SURROGATE.search(line):
        # Python lets half of a surrogate pair through, but it cannot be stored.
        json.dumps(message, ensure_ascii=False, default=str).encode()
    return message


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise _BadLine(*REPEATED_KEY, ascii(key)[1:-1])
    return members


class _Log:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._headers, self.header = Headers(source), Header()
        self._fields: dict[str, str | None] = {}
        # The full name of each table seen, and whether the source takes it.
        self._tables: dict[str, bool] = {}
        # By position and key, the hash of the row read there.
        self._reads: dict[tuple[str, ...], int] = {}
        self._stamps = Stamps()

    def changes_in(self, message: object, line: int) -> list[_Change]:
        schema = None
        if isinstance(message, dict) and "payload" in message and "op" not in message:
            schema, message = message.get("schema"), message["payload"]
        if _changes_no_row(message):
            return []
        if not isinstance(message, dict) or not isinstance(message.get("source"), dict):
            raise _not_a_change("`op` and `source`")
        if not self._takes(message["source"]):
            return []
        operation, time, origin = _operation(message), _time(message), message["source"]
        position = log_position(origin)

        def change(operation: str, side: str) -> _Change:
            cells = self._row(message, schema, side, line)
            return _Change(line, cells | {CHANGE_TIME: time, OPERATION: operation})

        new = change(operation, "before" if operation == "d" else "after")
        changes = [new]
        if operation == "u" and message.get("before") and self._moved(old := change("d", "before"), new):
            changes = [old, change("c", "after")]
        # An incremental snapshot reads while the table changes.
        if operation == "r" and position and snapshot_kind(origin) != "incremental":
            self._check_key(new.cells, position, begins=snapshot_edge(origin) == "first")
        for each in changes:
            stamp = self._stamps.stamp(message, position, self._key(each.cells), is_read=operation == "r")
            each.cells[LOG_POSITION] = stamp
        return changes

    def check_tables(self) -> None:
        taken = sum(self._tables.values())
        if self._tables and taken != 1:
            raise unclear_table(list(self._tables), self._source, "table", several=taken > 1)

    def _key(self, cells: Mapping[str, Cell]) -> str:
        return repr([cells.get(name) for name in self._source.entity])

    def _check_key(self, cells: Mapping[str, Cell], position: str, *, begins: bool) -> None:
        if begins:
            self._reads.clear()
        place = (position, self._key(cells))
        row = hash(repr([cells.get(name) for name in self._source.fields]))
        if self._reads.get(place, row) != row:
            raise _BadLine(
                "not_the_key",
                f"One snapshot has different rows with the same {', '.join(self._source.entity)}. Set the "
                "source's `entity` to the table's whole primary key.",
            )
        if len(self._reads) < _MOST_READS:
            self._reads[place] = row

    def _takes(self, origin: Message) -> bool:
        server, database, schema, table = (origin.get(part) for part in ("name", "db", "schema", "table"))
        full_name = _dotted(server, database, schema, table)
        if full_name not in self._tables:
            topic = _dotted(server, schema or database, table)
            names = (full_name, topic, _dotted(database, table))
            wanted = self._source.table
            self._tables[full_name] = wanted is None or any(
                f".{name}".casefold().endswith(f".{wanted}".casefold()) for name in names
            )
        return self._tables[full_name]

    def _row(self, message: Message, schema: object, side: str, line: int) -> dict[str, Cell]:
        if not isinstance(row := message.get(side), dict):
            raise _not_a_change(f"its row in `{side}`")
        schemas, key = _members(_members(schema).get(side)), self._source.entity
        cells: dict[str, Cell] = {}
        unavailable = []
        for column, value in row.items():
            if column not in self._fields:
                self._fields[column] = self._headers.field_named(column, line)
                self.header.note(column, self._fields[column])
            name = self._fields[column]
            # PostgreSQL fills the rest of a deleted row with zeros and empty texts.
            if name is None or (side == "before" and name not in key):
                continue
            if name in cells:
                raise _BadLine(*REPEATED_KEY, column)
            if is_unavailable(value):
                unavailable.append(column)
                value = None
            cells[name] = decode(value, schemas.get(column))
        # By the log's own names, which stay when a field is renamed.
        return cells | {UNAVAILABLE: json.dumps(unavailable) if unavailable else None}

    def _moved(self, old: _Change, new: _Change) -> bool:
        pairs = [(old.cells.get(name), new.cells.get(name)) for name in self._source.entity]
        return any(was is not None and was != now for was, now in pairs)


def _changes_no_row(message: object) -> bool:
    """Recognise tombstones, heartbeats, transaction markers, schema changes and logged messages."""
    if not isinstance(message, dict):
        return message is None
    if "op" in message:
        return bool(message["op"] == "m")
    if "ddl" in message or "tableChanges" in message:
        return not _TRUNCATE.match(str(message.get("ddl")))
    is_marker = message.get("status") in ("BEGIN", "END") and "event_count" in message
    return is_marker or ("ts_ms" in message and message.keys() <= {"ts_ms", "ts_us", "ts_ns"})


def _operation(message: Message) -> str:
    operation = message.get("op")
    if operation == "t" or "ddl" in message:
        raise _BadLine(
            "truncate",
            "The table was truncated, and the log does not say which rows that removed. Replace this line with "
            "a delete for each row, or start a new source from a new snapshot.",
        )
    if operation not in ("c", "r", "u", "d"):
        raise _not_a_change("an `op` of c, r, u or d")
    # Early MySQL connectors sent a snapshot's rows as inserts.
    in_snapshot = message["source"].get("snapshot") not in (None, False, "false")
    return "r" if operation == "c" and in_snapshot else str(operation)


def _time(message: Message) -> str:
    # A snapshot's rows may have 0 for the database's time, which leaves the connector's.
    if not (milliseconds := message["source"].get("ts_ms") or message.get("ts_ms")):
        raise _not_a_change("a time in `source.ts_ms` or `ts_ms`")
    return f"{wall_time(milliseconds, 'epoch_ms')}Z"


def _not_a_change(needed: str) -> _BadLine:
    mend = f"A Debezium change needs {needed}. Export the messages' values whole, as JSON and not flattened."
    return _BadLine("not_a_change", mend)


def _members(struct: object) -> dict[str, Message]:
    """Return the schemas of a struct's members, by name."""
    members = struct.get("fields") if isinstance(struct, dict) else None
    if not isinstance(members, list):
        return {}
    return {str(member.get("field")): member for member in members if isinstance(member, dict)}


def _dotted(*parts: object) -> str:
    return ".".join(str(part) for part in parts if part)


def _batch(changes: list[_Change], broken: list[Fault], header: Header) -> TextBatch:
    names = (*header.names, CHANGE_TIME, OPERATION, LOG_POSITION, UNAVAILABLE)
    columns = {name: from_cells([change.cells.get(name) for change in changes]) for name in names}
    batch = batch_of(pa.array([change.line for change in changes], pa.int64()), columns, header, broken)
    # A database's empty text is not NULL.
    return replace(batch, fields={name: column.text for name, column in columns.items()})
