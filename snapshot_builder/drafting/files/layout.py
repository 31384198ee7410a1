"""Finding the tables in a file and the names of their columns, which is all that a reader needs to be told."""

import codecs
import csv
import io
import json
import re
import shlex
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from snapshot_builder.drafting.answers import Answers, Question
from snapshot_builder.drafting.files.file_names import DataFile
from snapshot_builder.drafting.files.values import NULLS
from snapshot_builder.ingest.readers.batches import INDEX_NAMES, Fault, Unreadable, header_key, nameless
from snapshot_builder.ingest.readers.grid import MOST_TITLE_LINES
from snapshot_builder.ingest.readers.text_files import open_bytes, open_text
from snapshot_builder.spec.errors import Rejected

_HEAD_CHARACTERS = 2**18
_VALUE = re.compile(
    r"(?P<number>[-+(]?[$€£]? ?[0-9][0-9.,]*\)?)|(?P<date>[0-9]{1,4}([-/.][0-9]{1,4}){2}([ T].*)?)"
)


@dataclass(eq=False)
class Piece:
    """One file's, or one sheet's, share of a table."""

    file: DataFile
    headers: list[str]
    # Set if the workbook has several.
    sheet: str | None = None
    is_named_by_sheet: bool = False
    encoding: str = "utf-8"
    separator: str | None = None
    # The decimal places that the file itself declares.
    scales: dict[str, int] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.file.relative}{f', sheet {self.sheet}' if self.sheet else ''}"


def refusal(where: object, faults: Sequence[Fault], leave_out: str, table: str = "") -> Rejected:
    """Pass on what a reader says, with the options that stand for a source's settings."""
    rule, line, column, value, mend = faults[0]
    place = ", ".join(filter(None, [str(where), f"line {line}" if line else None, column]))
    shown = "" if value is None else f" {value[:80]!r}"
    settings = dict(re.findall(r"`(encoding|quote|escape|footer)(?:: (\w+))?`", mend))
    settings |= {"footer": value} if rule == "totals_row" and value and "footer" in settings else {}
    options = [
        "--set " + shlex.quote(f"{table}{'.' * bool(table)}{key}={setting or 'VALUE'}")
        for key, setting in settings.items()
    ]
    lines = [f"{place}: {rule}{shown}. {mend}"]
    lines += [f"With init, a source's setting is an option: {' or '.join(options)}"] if options else []
    return Rejected("file_rejected", "\n".join([*lines, f"To start without it, add: --exclude {leave_out}"]))


@contextmanager
def damage_as_fault() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, pa.ArrowException, csv.Error) as error:
        mend = f"The file cannot be read to its end ({str(error)[:120]}). Give a whole copy."
        raise Unreadable(Fault("damaged_file", None, None, None, mend)) from None


def sheet_heads(file: DataFile) -> dict[str, list[list[str]]]:
    # openpyxl is slow to import.
    from snapshot_builder.ingest.readers.workbook import first_rows

    return first_rows(file.path)


def piece_of(file: DataFile, table: str, answers: Answers) -> Piece:
    """Lay out any file but a workbook. One that is empty has no headers."""
    if file.ending == ".parquet":
        piece = Piece(file, [])
        _note_members(piece, pq.read_schema(file.path), "")
        return piece
    encoding = _encoding(file, table, answers)
    with open_text(file.path, encoding) as stream:
        stream.reconfigure(errors="replace")  # type: ignore[attr-defined]
        lines = list(islice(io.StringIO(stream.read(_HEAD_CHARACTERS), newline=""), MOST_TITLE_LINES))
    if file.ending in (".jsonl", ".ndjson", ".json"):
        return Piece(file, _json_keys(lines), encoding=encoding)
    quote = "'" if answers.given("quote", table) == "single" else '"'
    splits = {each: list(csv.reader(lines, delimiter=each, quotechar=quote)) for each in "\t;|,"}
    separator = max(splits, key=lambda each: _regularity(splits[each]))
    return Piece(file, header_of(splits[separator]), encoding=encoding, separator=separator)


def _encoding(file: DataFile, table: str, answers: Answers) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")()
    given = answers.given("encoding", table)
    with open_bytes(file.path) as stream, suppress(UnicodeDecodeError):
        block = stream.read(_HEAD_CHARACTERS)
        if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        is_ascii = True
        while block and b"\0" not in block[:2]:
            is_ascii &= decoder.decode(block).isascii()
            block = stream.read(_HEAD_CHARACTERS)
        if not block:
            decoder.decode(b"", final=True)
            # Plain ASCII suits the encoding of the table's other files. Other text is not UTF-8 by chance.
            return given if given and is_ascii and "a".encode(given) == b"a" else "utf-8"
    examples = {
        "cp1252": "as Excel saves CSV in Western Europe and the Americas",
        "gb18030": "or cp932, cp1250, cp1251, utf-16-le and so on",
    }
    return answers.settle(Question("encoding", (table,), f"{file.relative} is not UTF-8 text.", examples))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _regularity(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Count the rows that split into the most usual number of cells, if that is several."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and _filled(row))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def header_of(head: Sequence[Sequence[str]], *, is_sheet: bool = False) -> list[str]:
    """Return the names in the first row that is too full for a title."""
    rows = [row for row in head if _filled(row)]
    if not rows:
        return []
    width = max(sorted(map(_filled, rows))[len(rows) // 2], _filled(rows[0]))
    at = next(index for index, row in enumerate(rows) if 2 * _filled(row) > width)
    # Labels with values, or the names of groups of columns, lie above a fuller row of words.
    fullest = next(index for index, row in enumerate(rows) if _filled(row) >= width)
    lacks_only_index = not rows[at][0].strip() and _filled(rows[at]) == width - 1
    if not lacks_only_index and not any(map(_class_of, rows[fullest])):
        at = fullest
    names, below = rows[at], rows[at + 1 :]
    if _is_data(names, below[0] if below else names):
        mend = "Its first row is like the others, so the columns have no names. Add a row of names."
        raise Unreadable(Fault("no_header", head.index(names) + 1, None, None, mend))
    if len(below) > 2 and _is_second_header(below[0], below[1:]):
        mend = "This row has words where all others have numbers or dates. If it gives units or names, remove it."
        raise Unreadable(Fault("second_header", head.index(below[0]) + 1, None, None, mend))
    # In a CSV file, a value beyond the last name has more likely slipped there.
    last = max(at for at, name in enumerate(names) if header_key(name))
    headers = []
    for at in range(max(map(len, rows)) if is_sheet else last + 1):
        values = [row[at].strip() for row in below if at < len(row) and row[at].strip()]
        if at < len(names) and header_key(names[at]):
            headers.append(names[at])
        # A first column of row numbers needs no name.
        elif values and (at or not all(map(str.isdigit, values))):
            headers.append(nameless(at))
    return headers


def _class_of(cell: str) -> str | None:
    found = _VALUE.fullmatch(cell.strip())
    return found.lastgroup if found else None


def _is_second_header(row: Sequence[str], others: Sequence[Sequence[str]]) -> bool:
    columns = zip(row, *(other for other in others if len(other) == len(row)), strict=True)
    own = [cell.strip() for cell, *rest in columns if rest and all(map(_class_of, rest))]
    words = [cell for cell in own if cell and cell not in NULLS]
    return bool(words) and not any(map(_class_of, row)) and (len(own) > 1 or _filled(row) < len(row))


def _is_data(names: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a value stands where a name should. Years or months in a row are the names of a wide table."""
    values = [
        name.strip()
        for name, cell in zip(names, below, strict=False)
        if _class_of(name) and _class_of(name) == _class_of(cell)
    ]
    if not all(each.isdigit() and len(each) < 5 for each in values):
        return True
    numbers = list(map(int, values))
    is_run = all(abs(one - other) == 1 for one, other in pairwise(numbers))
    are_years = all(1900 <= each <= 2100 for each in numbers) and is_run
    return bool(values) and not (
        len(values) > 1
        and not _class_of(names[0])
        and (are_years or (is_run and numbers[0] == 1 and len(values) > 2))
    )


def _json_keys(lines: Iterable[str]) -> list[str]:
    """List the keys of the first lines. The reader reports any further ones, and any line that is no object."""

    def leaves(record: dict[str, Any], prefix: str) -> Iterator[str]:
        for key, value in record.items():
            yield from leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [prefix + key]

    keys: dict[str, None] = {}
    for line in lines:
        with suppress(ValueError, AttributeError, RecursionError):
            keys |= dict.fromkeys(leaves(json.loads(line), ""))
    # A record that is null on some lines is not a column.
    return [key for key in keys if not any(other.startswith(f"{key}.") for other in keys)]


def _note_members(piece: Piece, members: Iterable[pa.Field], prefix: str) -> None:
    for member in members:
        name, type = prefix + member.name, member.type
        if pa.types.is_struct(type):
            _note_members(piece, type, f"{name}.")
        elif name not in INDEX_NAMES or not pa.types.is_integer(type):
            piece.headers.append(name)
            if pa.types.is_decimal(type):
                piece.scales[name] = type.scale
