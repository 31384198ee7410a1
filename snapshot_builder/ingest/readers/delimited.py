"""Reading CSV and TSV files as text. Nothing is sniffed from the data: the header picks the separator."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from snapshot_builder.ingest.readers.batches import Fault, Headers, TextBatch
from snapshot_builder.ingest.readers.footers import FOOTER_HINT, Footer
from snapshot_builder.ingest.readers.grid import MOST_TITLE_LINES, Grid, find_header
from snapshot_builder.ingest.readers.quoting import Body, Dialect, verify
from snapshot_builder.ingest.readers.text_files import (
    MAX_ROW_BYTES,
    is_gzipped,
    open_bytes,
    open_text,
    row_too_long,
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


class _Record(NamedTuple):
    cells: list[str]
    line_count: int


class _Reader:
    def __init__(self, path: Path, source: Source) -> None:
        self._path = path
        self._encoding = source.encoding
        headers = Headers(source)
        with open_text(path, source.encoding) as stream:
            head = list(islice(io.StringIO(stream.read(_HEAD_CHARACTERS), newline=""), MOST_TITLE_LINES))
        dialect, records = _split_head(head, headers, source)
        index = find_header(headers, [record.cells for record in records])
        self._header_end = index + records[index].line_count
        self._footer = Footer(source.footer)
        below = _records(head[self._header_end :], dialect)
        first_rows = (row.cells for row in below if not self._footer.matches(row.cells))
        self._grid = Grid(headers, _fit_to_rows(records[index].cells, first_rows), index + 1, self._footer)
        self._width = self._grid.width
        self._has_rows = len(head) > self._header_end or len(head) == MOST_TITLE_LINES
        self._next_record = self._header_end + 1
        self._ragged: list[pyarrow.csv.InvalidRow] = []
        # A quoted header shows that the file's writer quotes.
        is_declared = source.quote is not None or head[index].startswith('"')
        body = Body(path, source.encoding, self._header_end + 1, self._width)
        self._dialect, self._record_starts = verify(body, dialect, is_declared=is_declared)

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
                skip_rows=self._header_end,
                column_names=names,
                encoding=self._encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.separator,
                quote_char=self._dialect.quote or False,
                escape_char=self._dialect.escape or False,
                # Allowing for them doubles the time.
                newlines_in_values=self._record_starts is not None,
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

    def _block_bytes(self) -> int:
        # A block must hold the longest row, but one larger than the file only wastes memory.
        plain = self._encoding == "utf-8" and not is_gzipped(self._path)
        return min(MAX_ROW_BYTES, self._path.stat().st_size + 64) if plain else MAX_ROW_BYTES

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
        broken = []
        for row, line in zip(ragged, self._lines(left_out).to_pylist(), strict=True):
            cells = _first_record([row.text], self._dialect).cells
            if self._footer.matches(cells):
                self._footer.note(line)
            elif any(cell.strip() for cell in cells):
                broken.append(Fault("ragged_row", line, None, row.text, self._ragged_mend(row)))
        return self._grid.batch(columns, self._lines(records), broken)

    def _ragged_mend(self, row: pyarrow.csv.InvalidRow) -> str:
        separator = self._dialect.separator
        if row.actual_columns < self._width:
            advice = f"Check that the file is whole. {FOOTER_HINT}"
        elif "\\" in row.text and not self._dialect.escape:
            advice = "If a backslash escapes what follows it, set the source's `escape: backslash`."
        else:
            advice = (
                f"Put quotes around values that hold {separator!r}. The source's `quote` says which quotes."
            )
        return f"The row has {row.actual_columns} values and should have {self._width}. {advice}"

    def _lines(self, records: pa.Array) -> pa.Array:
        if self._record_starts is None:
            return records
        return self._record_starts.take(pc.subtract(records, self._header_end + 1))


def _split_head(head: list[str], headers: Headers, source: Source) -> tuple[Dialect, list[_Record]]:
    """Choose the separator that makes some record name the most columns, and read one from each line on."""
    dialects = [Dialect.of(source, separator) for separator in SEPARATORS]
    for dialect in dialects:
        if headers.names_only_columns((first := _first_record(head, dialect)).cells):
            return dialect, [first]
    # Each line is tried as a start, so that a stray quote in a title does not hide the header.
    tried = [(each, [_first_record(head[at:], each) for at in range(len(head))]) for each in dialects]
    return max(tried, key=lambda split: max((headers.count_known(row.cells) for row in split[1]), default=0))


def _fit_to_rows(names: list[str], rows: Iterable[list[str]]) -> list[str]:
    """Allow for separators at the end of the header alone, or of every row alone."""
    named, width = _filled_width(names), None
    for row in filter(_filled_width, rows):
        if len(row) == len(names):
            return names
        if width is None and _filled_width(row) <= named <= len(row):
            width = len(row)
    return names if width is None else (names + [""] * width)[:width]


def _filled_width(cells: list[str]) -> int:
    return next((width for width in range(len(cells), 0, -1) if cells[width - 1].strip()), 0)


def _first_record(lines: Iterable[str], dialect: Dialect) -> _Record:
    return next(_records(lines, dialect), _Record([], 0))


def _records(lines: Iterable[str], dialect: Dialect) -> Iterator[_Record]:
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quotechar=dialect.quote or None,
        quoting=csv.QUOTE_MINIMAL if dialect.quote else csv.QUOTE_NONE,
        escapechar=dialect.escape or None,
    )
    read = 0
    for cells in reader:
        yield _Record(cells, reader.line_num - read)
        read = reader.line_num
