"""What CSV files and worksheets share: a header below any title, and empty rows among the data."""

from collections.abc import Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers.batches import (
    Fault,
    Headers,
    TextBatch,
    Unreadable,
    header_key,
    is_blank,
)

MOST_TITLE_LINES = 100


def find_header(headers: Headers, rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the first row with the most known column names."""
    known = [headers.count_known(row) for row in rows]
    if not any(known):
        first = next((", ".join(row) for row in rows if any(row)), None)
        mend = f"Add a row of column names ({headers.expected()}) within the first {MOST_TITLE_LINES} lines."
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
    mend = f"Column {position + 1} has values but no name. Name it, or remove it."
    return Unreadable(Fault("unnamed_column", line, None, value, mend))


class Grid:
    """Turns the columns under a header into fields."""

    def __init__(self, headers: Headers, names: Sequence[str], line: int) -> None:
        self.positions, self.header = headers.match(names, line)
        self.unnamed = [position for position, name in enumerate(names) if not header_key(name)]

    def batch(self, columns: Sequence[pa.Array], lines: pa.Array, broken: Sequence[Fault] = ()) -> TextBatch:
        for position in self.unnamed:
            if (row := pc.index(is_blank(columns[position]), False).as_py()) >= 0:
                raise unnamed_column(position, lines[row].as_py(), columns[position][row].as_py())
        fullest = min(columns, key=lambda column: column.null_count)
        if is_blank(fullest).true_count:
            filled = pc.invert(reduce(pc.and_, map(is_blank, columns)))
            columns, lines = [column.filter(filled) for column in columns], lines.filter(filled)
        fields = {name: columns[at] for name, at in self.positions.items()}
        return TextBatch(lines, fields, broken, headers=self.header.names, dropped=self.header.dropped)
