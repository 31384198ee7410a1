"""Reading a SQLite file with apsw, which gives each value the type that it is stored in."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw
import pyarrow as pa

from snapshot_builder.engine.mixed import array_of, mixed_array
from snapshot_builder.engine.parquet import ARROW_TYPES
from snapshot_builder.ingest.databases.reader import (
    BATCH_BYTES,
    FoundColumn,
    FoundTable,
    Interrupted,
    Original,
    Reading,
    Unreadable,
)
from snapshot_builder.ingest.databases.sqlite_schema import list_tables
from snapshot_builder.spec.decimals import DECIMAL_DIGITS, likely_scales
from snapshot_builder.spec.errors import Invalid, listing
from snapshot_builder.spec.model import quote

_WAIT_FOR_WRITERS_MS = 30_000
# Roughly what Python needs for a value, beside its content.
_BYTES_PER_VALUE = 64
_BROKEN_TEXT = "broken"
_PASSING_ERRORS = (
    apsw.BusyError,
    apsw.LockedError,
    apsw.IOError,
    apsw.FullError,
    apsw.NoMemError,
    apsw.InterruptError,
    apsw.ProtocolError,
)
_DECIMAL = re.compile(
    r"(?:numeric|decimal|dec|number|(?P<money>(?:small)?money|currency)) *(?:\( *\d+ *(?:, *(?P<scale>\d{1,4}) *)?\))?",
    re.IGNORECASE,
)
_MOST_UNDECLARED_PLACES = 8
# SQLite's rules, in its order.
_AFFINITIES = (
    ("INT", "integer"),
    ("CHAR|CLOB|TEXT", "text"),
    ("BLOB|^$|^ANY$", "none"),
    ("REAL|FLOA|DOUB", "real"),
)


@contextmanager
def open_sqlite(path: Path) -> Iterator["SqliteReader"]:
    if not path.is_file():
        raise Invalid("no_such_file", f"There is no file {path}. Give a SQLite file or a postgresql:// URL.")
    with _explained(path):
        connection = apsw.Connection(str(path.absolute()), flags=apsw.SQLITE_OPEN_READONLY)
    with closing(connection):
        connection.set_busy_timeout(_WAIT_FOR_WRITERS_MS)
        # Old views often put strings in double quotes.
        connection.config(apsw.SQLITE_DBCONFIG_DQS_DML, 1)
        yield SqliteReader(connection, path)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (apsw.NotADBError, apsw.CorruptError) as error:
        raise Invalid(
            "not_a_database", f"{path} is not a whole SQLite database ({error}). Give one, or restore it."
        ) from None
    except _PASSING_ERRORS as error:
        raise Interrupted(str(path), str(error)) from None
    except apsw.Error as error:
        raise Unreadable(str(path), str(error)) from None
    except UnicodeDecodeError:
        raise Unreadable(str(path), "a name in its schema is not valid UTF-8") from None


class SqliteReader:
    def __init__(self, connection: apsw.Connection, path: Path) -> None:
        self.name = path.stem
        self._connection = connection
        self._path = path
        # The transaction's view is fixed by its first read.
        self.row("BEGIN; SELECT count(*) FROM sqlite_schema")
        (encoding,) = self.row("PRAGMA encoding")

        def text_class(*arguments: Any) -> str:
            try:
                arguments[0].decode(encoding)
            except UnicodeDecodeError:
                return _BROKEN_TEXT
            return "text"

        connection.create_scalar_function("text_class", text_class, 1, deterministic=True)

    def lock(self, tables: Collection[Original]) -> None:
        """A transaction of SQLite hides every later change, also of the schema."""

    def tables(self) -> dict[Original, FoundTable]:
        with _explained(self._path):
            return list_tables(self._connection)

    def row(self, sql: str) -> tuple[Any, ...]:
        with _explained(self._path):
            (row,) = self._connection.execute(sql).fetchall()
        return tuple(row)

    def as_compared(self, reading: Reading) -> str:
        return f"{reading.sql} COLLATE {reading.collation or 'BINARY'}"

    def survey(self, table: FoundTable, wanted: Mapping[str, str | None]) -> list[Reading]:
        classes = ", ".join(f"group_concat(DISTINCT {_storage_class(name)})" for name in wanted)
        found = self.row(f"SELECT {classes} FROM {table.relation}")
        return [
            self._reading(
                table,
                table.columns[name],
                set((held or "null").split(",")) - {"null"},
                is_draft=not wanted[name],
            )
            for name, held in zip(wanted, found, strict=True)
        ]

    def batches(self, table: FoundTable, readings: Sequence[Reading]) -> Iterator[list[pa.Array]]:
        long = [index for index, reading in enumerate(readings) if reading.type in ("text", "blob", "any")]
        rows, size = [], 0
        with _explained(self._path):
            for row in self._connection.execute(
                f"SELECT {', '.join(reading.sql for reading in readings)} FROM {table.relation}"
            ):
                rows.append(row)
                size += _BYTES_PER_VALUE * len(row)
                size += sum([len(row[index]) for index in long if isinstance(row[index], (str, bytes))])
                if size >= BATCH_BYTES:
                    yield self._arrays(table, rows, readings)
                    rows, size = [], 0
        if rows:
            yield self._arrays(table, rows, readings)

    def _arrays(self, table: FoundTable, rows: list[Any], readings: Sequence[Reading]) -> list[pa.Array]:
        arrays = [
            mixed_array(values) if reading.type == "any" else array_of(values, reading.type)
            for reading, values in zip(readings, zip(*rows, strict=True), strict=True)
        ]
        if [array.type for array in arrays] != [ARROW_TYPES[reading.type] for reading in readings]:
            raise Unreadable(str(self._path), f"{table.relation} gives other values each time it is read")
        return arrays

    def _reading(self, table: FoundTable, column: FoundColumn, held: set[str], *, is_draft: bool) -> Reading:
        sql, remarks = quote(column.name), []
        if _BROKEN_TEXT in held:
            sql = f"iif({_storage_class(column.name)} = '{_BROKEN_TEXT}', CAST({sql} AS BLOB), {sql})"
            held = held - {_BROKEN_TEXT} | {"blob"}
            remarks.append("Some of its text is not valid UTF-8. Those values keep their bytes, as BLOBs.")
        declared = column.declared.upper()
        affinity = next((name for words, name in _AFFINITIES if re.search(words, declared)), "numeric")
        type = "any" if len(held) > 1 else next(iter(held), _type_when_empty(declared, affinity))
        if is_draft and (scale := self._scale(table, column, held)):
            return Reading(type, f"{sql} COLLATE BINARY", scale=scale)
        remarks += _comparison_remarks(type, held, declared, affinity)
        collation = None
        if type in ("text", "any"):
            try:
                collation = self._collation(table, column.name)
            except Unreadable as error:
                remarks.append(f"Queries compare its text exactly ({error.reason}).")
        return Reading(type, f"{sql} COLLATE BINARY", collation, tuple(remarks))

    def _scale(self, table: FoundTable, column: FoundColumn, held: set[str]) -> int | None:
        """Find the scale of a column that is declared as a decimal, which SQLite itself holds as doubles."""
        declared = _DECIMAL.fullmatch(column.declared)
        if not declared or not held <= {"integer", "real"}:
            return None
        own = int(declared["scale"] or 0) or 2 * bool(declared["money"])
        if not own and "real" not in held:
            return None
        value = quote(column.name)
        for scale in likely_scales(own):
            fits = f"abs({value} * 1.0) < 1e{DECIMAL_DIGITS - scale}"
            fits += f" AND round({value} * 1e{scale}) / 1e{scale} = {value}"
            if not self.row(f"SELECT EXISTS (SELECT 1 FROM {table.relation} WHERE NOT ({fits}))")[0]:
                # Beyond that, the digits are more likely a float's than a decimal's.
                return scale if scale <= max(own, _MOST_UNDECLARED_PLACES) else None
        return None

    def _collation(self, table: FoundTable, column: str) -> str | None:
        # A compound SELECT compares by its first part's collation, which no pragma gives for a view.
        none = f"SELECT {quote(column)} FROM {table.relation} WHERE 0"
        counts = ", ".join(
            f"(SELECT count(*) FROM ({none} UNION VALUES ('a'), ('{twin}')))" for twin in ("A", "a ")
        )
        return {(1, 2): "nocase", (2, 1): "rtrim"}.get(self.row(f"SELECT {counts}"))


def _storage_class(name: str) -> str:
    value = quote(name)
    return f"iif(typeof({value}) = 'text', text_class(CAST({value} AS BLOB)), typeof({value})) COLLATE BINARY"


def _type_when_empty(declared: str, affinity: str) -> str:
    if affinity == "numeric" and re.search("DATE|TIME", declared):
        return "text"
    if affinity == "numeric" and "BOOL" in declared:
        return "integer"
    return "blob" if "BLOB" in declared else "any" if affinity in ("numeric", "none") else affinity


def _comparison_remarks(type: str, held: set[str], declared: str, affinity: str) -> Iterator[str]:
    """A STRICT column converts what it is compared with by its one type, and an ANY column never does."""
    if type == "any" and held:
        mix = f"It mixes {listing(sorted(held))} values, and each keeps its type."
        quoting = {"none": "", "text": " Compare it with '5', not 5."}.get(
            affinity, " Compare it with 5, not '5'."
        )
        yield mix + quoting + (" With `type: real` all become reals." if held == {"integer", "real"} else "")
    elif type == "any" and affinity == "numeric":
        yield "It has no values yet, so it takes any type. Compare it with 5, not '5'."
    elif held and affinity == "none" and type != "blob":
        yield f"It has no declared type and holds only {type} values, so 5 and '5' now match the same rows."
    elif held == {"text"} and affinity != "text":
        yield f"It is declared {declared} and holds text, which stays as it is and now compares as text."
