"""Reading CSV and TSV files as text. Nothing is sniffed from the data: the header picks the separator."""

import csv
import io
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from snapshot_builder.ingest.parse.values import byte_range
from snapshot_builder.ingest.readers.batches import Fault, Headers, TextBatch, Unreadable
from snapshot_builder.ingest.readers.grid import MOST_TITLE_LINES, Grid, find_header
from snapshot_builder.ingest.readers.text_files import (
    MAX_ROW_BYTES,
    is_gzipped,
    may_hold_quotes,
    open_bytes,
    open_text,
    row_too_long,
    unended_line,
    wrong_encoding,
)
from snapshot_builder.spec.sources import Source

SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 2**18
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


def read_delimited(path: Path, source: Source) -> Iterator[TextBatch]:
    try:
        yield from _Reader(path, source).batches()
    except (UnicodeError, pa.ArrowInvalid) as error:
        if "straddl" in str(error):
            raise row_too_long(None, "Look for a quote that never closes.") from None
        raise wrong_encoding(source.encoding, error) from None


class _Reader:
    def __init__(self, path: Path, source: Source) -> None:
        self._path = path
        self._encoding = source.encoding
        headers = Headers(source)
        with open_text(path, source.encoding) as stream:
            head = list(islice(io.StringIO(stream.read(_HEAD_CHARACTERS), newline=""), MOST_TITLE_LINES))
        self._separator, rows = _split_head(head, headers)
        self._header_line = find_header(headers, rows) + 1
        self._width = len(rows[self._header_line - 1])
        self._grid = Grid(headers, rows[self._header_line - 1], self._header_line)
        self._has_rows = len(head) > self._header_line or len(head) == MOST_TITLE_LINES
        self._next_record = self._header_line + 1
        self._ragged: list[pyarrow.csv.InvalidRow] = []
        self._record_starts: pa.Array | None = None

    def batches(self) -> Iterator[TextBatch]:
        if not self._has_rows:
            yield self._numbered([pa.array([], pa.string())] * self._width)
            return
        names = [str(position) for position in range(self._width)]
        with pyarrow.csv.open_csv(
            open_bytes(self._path),
            # One thread, because only then does Arrow number the ragged rows. Files are read in parallel.
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=self._block_bytes(),
                skip_rows=self._header_line,
                column_names=names,
                encoding=self._encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                # Allowing for them doubles the time, and only a quoted value can hold one.
                newlines_in_values=may_hold_quotes(self._path),
                ignore_empty_lines=False,
                invalid_row_handler=self._note_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), strings_can_be_null=True, null_values=[""]
            ),
        ) as reader:
            for batch in reader:
                yield self._numbered(batch.columns)
        if self._ragged:
            yield self._numbered([pa.array([], pa.string())] * self._width)
        if self._record_starts is None:
            self._check_last_quote()

    def _block_bytes(self) -> int:
        # A block must hold the longest row, but one larger than the file only wastes memory.
        plain = self._encoding == "utf-8" and not is_gzipped(self._path)
        return min(MAX_ROW_BYTES, self._path.stat().st_size + 64) if plain else MAX_ROW_BYTES

    def _check_last_quote(self) -> None:
        # Arrow takes the end of the file for a closing quote, so a value that was cut short would pass.
        try:
            next(
                csv.reader([unended_line(self._path, self._encoding)], delimiter=self._separator, strict=True)
            )
        except csv.Error:
            raise _unclosed_quote(self._next_record - 1) from None

    def _note_ragged(self, row: pyarrow.csv.InvalidRow) -> str:
        self._ragged.append(row)
        return "skip"

    def _numbered(self, columns: list[pa.Array]) -> TextBatch:
        start, end = self._next_record, self._next_record + len(columns[0])
        ragged = []
        # Arrow reads ahead, so some ragged rows may belong to a later batch.
        for row in self._ragged[:]:
            if row.number <= end:
                ragged.append(row)
                end += 1
        del self._ragged[: len(ragged)]
        self._next_record = end
        records, left_out = pa.arange(start, end), pa.array([row.number for row in ragged], pa.int64())
        if ragged:
            records = records.filter(pc.invert(pc.is_in(records, left_out)))
        spans_lines = any(
            map(_has_line_break, [*columns, pa.array([row.text for row in ragged], pa.string())])
        )
        if spans_lines and self._record_starts is None:
            self._record_starts = self._find_record_starts()
        broken = [
            Fault("ragged_row", line, None, row.text, self._ragged_mend(row))
            for row, line in zip(ragged, self._lines(left_out).to_pylist(), strict=True)
            if any(cell.strip() for cell in _split(row.text, self._separator))
        ]
        return self._grid.batch(columns, self._lines(records), broken)

    def _ragged_mend(self, row: pyarrow.csv.InvalidRow) -> str:
        return (
            f"The row has {row.actual_columns} values and the header {self._width}. Put quotes around values "
            f"that hold {self._separator!r}, and check that the file is whole."
        )

    def _lines(self, records: pa.Array) -> pa.Array:
        if self._record_starts is None:
            return records
        return self._record_starts.take(pc.subtract(records, self._header_line + 1))

    def _find_record_starts(self) -> pa.Array:
        # Arrow lets a stray quote swallow the rows after it. Python's strict reader does not.
        starts = array("q", [self._header_line + 1])
        with open_text(self._path, self._encoding) as stream:
            reader = csv.reader(
                islice(stream, self._header_line, None), delimiter=self._separator, strict=True
            )
            try:
                starts.extend(self._header_line + reader.line_num + 1 for _ in reader)
            except csv.Error:
                raise _unclosed_quote(starts[-1]) from None
        return pa.array(starts, pa.int64())


def _unclosed_quote(line: int) -> Unreadable:
    mend = (
        'A quote opens here and does not close properly. Write a quote inside a value as "", and check that '
        "the file is whole."
    )
    return Unreadable(Fault("unclosed_quote", line, None, None, mend))


def _split_head(head: list[str], headers: Headers) -> tuple[str, list[list[str]]]:
    """Choose the separator that makes some line name the most columns, and split the lines with it."""
    for mark in SEPARATORS if head else ():
        if headers.names_only_columns(first := _split(head[0], mark)):
            return mark, [first]
    tried = [(mark, [_split(line, mark) for line in head]) for mark in SEPARATORS]
    return max(tried, key=lambda split: max(map(headers.count_known, split[1]), default=0))


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(line, newline=""), delimiter=separator), [])


def _has_line_break(text: pa.Array) -> bool:
    return byte_range(text)[0] <= ord("\r") and pc.match_substring_regex(text, "[\r\n]").true_count > 0
