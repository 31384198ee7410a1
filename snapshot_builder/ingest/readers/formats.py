"""Which reader a file goes to. Its name decides, and content that plainly belongs elsewhere is refused."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from snapshot_builder.ingest.readers.batches import Fault, TextBatch, Unreadable
from snapshot_builder.ingest.readers.debezium import read_changes
from snapshot_builder.ingest.readers.delimited import read_delimited
from snapshot_builder.ingest.readers.json_lines import read_json_lines
from snapshot_builder.ingest.readers.parquet_file import read_parquet
from snapshot_builder.ingest.readers.sqlite_table import read_sqlite_table
from snapshot_builder.ingest.readers.text_files import is_gzipped, open_bytes, unended_line
from snapshot_builder.spec.sources import Source

Reader = Callable[[Path, Source], Iterator[TextBatch]]


def _read_workbook(path: Path, source: Source) -> Iterator[TextBatch]:
    # openpyxl is slow to import, and most runs have no use for it.
    from snapshot_builder.ingest.readers.workbook import read_workbook

    return read_workbook(path, source)


class _Format(NamedTuple):
    name: str
    # A pattern for the first bytes of such a file.
    start: bytes
    advice: str
    endings: tuple[str, ...] = ()
    read: Reader = read_delimited
    may_be_gzipped: bool = False


_AS_CSV = "Save its rows as CSV or xlsx."
_DELIMITED = _Format("delimited text", b"", "", may_be_gzipped=True)
_JSON_LINES = _Format(
    "JSON",
    rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"',
    "Name it *.jsonl.",
    (".jsonl", ".ndjson", ".json"),
    read_json_lines,
    may_be_gzipped=True,
)
_FORMATS = (
    _JSON_LINES,
    _Format("Parquet", rb"PAR1\x15", "Name it *.parquet.", (".parquet",), read_parquet),
    _Format(
        "a workbook or zip archive",
        rb"PK\x03\x04",
        "Name it *.xlsx, or unpack it.",
        (".xlsx", ".xlsm"),
        _read_workbook,
    ),
    _Format(
        "SQLite",
        rb"SQLite format 3\0",
        "Name it *.sqlite.",
        (".sqlite", ".sqlite3", ".db"),
        read_sqlite_table,
    ),
    _Format("gzip", rb"\x1f\x8b", "Add .gz to its name, or unpack it."),
    _Format("a compressed archive", rb"\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY|7z\xbc\xaf", "Unpack it."),
    _Format("an old or password-protected workbook", rb"\xd0\xcf\x11\xe0", _AS_CSV),
    _Format("XML or HTML", rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table)", _AS_CSV),
    _Format("PDF", rb"%PDF-", _AS_CSV),
    _Format("Avro or Arrow", rb"Obj\x01|ARROW1\0", "Save its rows as Parquet."),
)
_START_BYTES = 256


def reader_for(path: Path) -> Reader:
    return partial(_read, _named(path))


def require_named_format(path: Path) -> None:
    _check_content(path, _named(path))


def splitting_of(path: Path, source: Source) -> set[str]:
    """Name the settings that bear on how a file of this name splits into cells."""
    if source.kind == "changes":
        return {"encoding", "table"}
    named = _named(path)
    if named == _DELIMITED:
        return {"encoding", "quote", "escape", "footer"}
    return (
        {"encoding"} if named == _JSON_LINES else {"table", "footer"} if named.read != read_parquet else set()
    )


def ends_in_line_break(path: Path, source: Source) -> bool | None:
    """Return None for the formats in which a cut shows by itself."""
    if _named(path) != _DELIMITED or is_gzipped(path) or source.kind == "changes":
        return None
    return not unended_line(path, source.encoding).strip(" \t\x1a")


def _named(path: Path) -> _Format:
    ending = (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()
    return next((known for known in _FORMATS if ending in known.endings), _DELIMITED)


def _read(named: _Format, path: Path, source: Source) -> Iterator[TextBatch]:
    if source.kind == "changes":
        _check_content(
            path, _JSON_LINES, "Deliver a change log as JSON Lines. If it is gzipped, name it *.gz."
        )
        yield from read_changes(path, source)
    else:
        _check_content(path, named)
        yield from named.read(path, source)


def _check_content(path: Path, expected: _Format, advice: str | None = None) -> None:
    with open_bytes(path) as stream:
        start = stream.read(_START_BYTES)
    found = next((known for known in _FORMATS if re.match(known.start, start)), expected)
    if is_gzipped(path) and not found.may_be_gzipped:
        mend = f"The file is {found.name}, and only text is read gzipped. Unpack it."
    elif found != expected:
        mend = (
            f"The file is read as {expected.name}, but its content is {found.name}. {advice or found.advice}"
        )
    else:
        return
    raise Unreadable(Fault("wrong_format", None, None, None, mend))
