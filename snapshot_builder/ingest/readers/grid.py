"""What CSV files and worksheets share: a header below any title, nameless columns, and empty rows."""

from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers.batches import (
    INDEX_NAMES,
    Fault,
    Headers,
    TextBatch,
    Unreadable,
    header_key,
    is_blank,
    nameless,
)
from snapshot_builder.ingest.readers.footers import Footer

MOST_TITLE_LINES = 100


def find_header(headers: Headers, rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the first row with the most known column names."""
    known = [headers.count_known(row) for row in rows]
    if not any(known):
        first = next((", ".join(row) for row in rows if any(row)), None)
        mend = f"Add a row of column names ({headers.expected()}) within the first {MOST_TITLE_LINES} lines."
        if any(headers.count_known([cell.strip("'\"") for cell in row]) for row in rows):
            mend = "The column names are in other quotes. Set the source's `quote` to single or double, as they are."
        raise Unreadable(Fault("no_header", 1, None, first, mend))
    index = known.index(max(known))
    # A row that is as full as data is not a title, and passing over it would lose an event.
    enough = max(2, min(3, known[index]), known[index] // 3 + 1)
    for line, row in enumerate(rows[:index], start=1):
        if len(row) >= known[index] and sum(bool(cell.strip()) for cell in row) >= enough:
            mend = f"This looks like data, but the header is on line {index + 1}. Move the header to the top."
            raise Unreadable(Fault("data_above_header", line, None, ", ".join(row), mend))
    return index


def unnamed_column(position: int, line: int, value: str) -> Unreadable:
    mend = (
        f"Column {position + 1} has values but no name. If no row has slipped, name the column, or give "
        f'"{nameless(position)}" as a field\'s `header` or under `drop`.'
    )
    return Unreadable(Fault("unnamed_column", line, None, value, mend))


class Grid:
    """Turns the columns under a header into fields."""

    def __init__(self, headers: Headers, names: Sequence[str], line: int, footer: Footer) -> None:
        self._footer = footer
        names = [name if header_key(name) else nameless(at) for at, name in enumerate(names)]
        self.unnamed = [
            at for at, name in enumerate(names) if name == nameless(at) and not headers.declares(name)
        ]
        self.width = len(names)
        self.positions, self.header = headers.match(
            ["" if at in self.unnamed else name for at, name in enumerate(names)], line
        )

    def check_unnamed(self, position: int, line: int, value: str) -> None:
        """Refuse a value that has no column, unless it numbers the rows."""
        if position or not (value.isascii() and value.strip().isdigit()):
            raise unnamed_column(position, line, value)
        self.header.note(INDEX_NAMES[0], None)

    def batch(self, columns: Sequence[pa.Array], lines: pa.Array, broken: Sequence[Fault] = ()) -> TextBatch:
        fullest = min(columns, key=lambda column: column.null_count)
        if is_blank(fullest).true_count:
            columns, lines = _without(reduce(pc.and_, map(is_blank, columns)), columns, lines)
        if self._footer.is_declared:
            if (rows := self._footer.rows_among(columns)).true_count:
                self._footer.note(lines.filter(rows)[0].as_py())
                columns, lines = _without(rows, columns, lines)
            self._footer.refuse_data_below(pc.max(lines).as_py() or 0)
        for position in self.unnamed:
            # The first value, and the first that is no row number, stand for all.
            for pattern in (r"[^\s\pZ]", r"[^\s\pZ0-9]") if columns[position].null_count < len(lines) else ():
                if (row := pc.index(pc.match_substring_regex(columns[position], pattern), True).as_py()) >= 0:
                    self.check_unnamed(position, lines[row].as_py(), columns[position][row].as_py())
        fields = {name: columns[at] for name, at in self.positions.items()}
        return TextBatch(lines, fields, broken, headers=self.header.names, dropped=tuple(self.header.dropped))


def _without(rows: pa.Array, columns: Sequence[pa.Array], lines: pa.Array) -> tuple[list[pa.Array], pa.Array]:
    kept = pc.invert(rows)
    return [column.filter(kept) for column in columns], lines.filter(kept)
