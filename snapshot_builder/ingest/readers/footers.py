"""The rows that a source declares to follow the data, such as totals and page numbers."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers.batches import Fault, Unreadable

FOOTER_HINT = (
    'If the row is a footer or a total, not data, match it in the source\'s `footer`, as in "Total*".'
)


class Footer:
    """A pattern matches a row's first value, or all its cells with commas between them."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.is_declared = bool(patterns)
        choices = (".*".join(map(re.escape, pattern.strip().split("*"))) for pattern in patterns)
        self._pattern = f"(?is)^(?:{'|'.join(choices)})$"
        self._first_line: int | None = None

    def matches(self, cells: Sequence[str]) -> bool:
        if not self.is_declared:
            return False
        cells = [cell.strip() for cell in cells]
        texts = (next(filter(None, cells), ""), ",".join(cells).rstrip(","))
        return any(re.match(self._pattern, text) for text in texts)

    def rows_among(self, columns: Sequence[pa.Array]) -> pa.Array:
        cells = [pc.utf8_trim_whitespace(pc.fill_null(column, "")) for column in columns]
        first = pc.coalesce(*(pc.if_else(pc.equal(cell, ""), None, cell) for cell in cells), "")
        whole = pc.utf8_rtrim(pc.binary_join_element_wise(*cells, ","), ",")
        return pc.or_(*(pc.match_substring_regex(text, self._pattern) for text in (first, whole)))

    def note(self, line: int) -> None:
        self._first_line = min(line, self._first_line or line)

    def refuse_data_below(self, line: int) -> None:
        if self._first_line is not None and line > self._first_line:
            mend = (
                f"This row matches the source's `footer`, but line {line} below it does not. If this row is data, "
                "narrow the pattern. If both are footers, add a pattern. Remove subtotals from among the data."
            )
            raise Unreadable(Fault("data_below_footer", self._first_line, None, None, mend))
