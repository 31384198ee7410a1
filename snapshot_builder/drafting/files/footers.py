"""Telling the totals and notes below a table from its rows. A total that is taken for a row would count twice."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.drafting.files.file_names import MONTHS
from snapshot_builder.drafting.files.layout import Piece
from snapshot_builder.ingest.parse.numbers import plain_spelling
from snapshot_builder.ingest.readers.batches import Fault, Unreadable
from snapshot_builder.ingest.readers.footers import FOOTER_HINT
from snapshot_builder.spec.fields import SourceField

_MOST_ROWS = 10
_TOTAL = (
    r"(?i)^(grand |sub ?-?)?(totals?|totaal|totale|totaux|sum|summe|gesamt\w*|合计|合計|总计|итого)($|[ :(])"
)
_SUBTOTAL = r"(?i)^sub ?-?total|^zwischensumme"
_NOTE = re.compile(
    r"(?i)\W*(page|seite|generated|exported|printed|created|source|notes?|end of|report|run |confidential|copyright"
    r"|©|record count|rows?\b|[0-9,]+ (rows?|records?))|[#*]|[-=_]{3,}$"
)


def footer_of(
    cells: pa.Table, faults: Sequence[Fault], headers: Mapping[str, str], piece: Piece
) -> list[str]:
    """Return patterns for the last rows of a sheet or CSV file that are evidently no data."""
    if not piece.separator and piece.file.ending not in (".xlsx", ".xlsm"):
        return []
    texts = cells.select([f"text:{name}" for name in headers])
    tail = max(0, len(cells) - _MOST_ROWS)
    rows = {
        line: [(cell or "").strip() for cell in row.values()]
        for line, row in zip(cells["line"][tail:].to_pylist(), texts[tail:].to_pylist(), strict=True)
    }
    ragged = {fault.line or 0: fault.value or "" for fault in faults if fault.rule == "ragged_row"}
    rows |= {
        line: next(csv.reader([text], delimiter=piece.separator or ","), []) for line, text in ragged.items()
    }
    formulas = {fault.line for fault in faults if fault.rule == "totals_row"}
    patterns, count = [], len(cells)
    for line in sorted(rows, reverse=True)[:_MOST_ROWS]:
        row = rows[line]
        count -= line not in ragged
        filled, above = [cell for cell in row if cell], texts[:count]
        if not filled or not count:
            break
        has_gaps = line in ragged or any(
            not cell and not own.null_count for cell, own in zip(row, above.columns, strict=True)
        )
        is_labelled = pc.match_substring_regex(filled[0], _TOTAL).as_py()
        adds_up = (is_labelled or (has_gaps and count > 1)) and any(
            _is_sum(cell, own) for cell, own in zip(row, above.columns, strict=False)
        )
        is_apart = line - 1 > cells["line"][count - 1].as_py()
        is_note = (
            has_gaps and len(filled) == 1 and _has_words(filled[0]) and (is_apart or _NOTE.match(filled[0]))
        )
        is_total = line in formulas or (is_labelled and (adds_up or has_gaps)) or (adds_up and not row[0])
        if adds_up and not is_total and _has_words(filled[0]) and count > 2:
            mend = f"The row has the sum of those above it. {FOOTER_HINT} If it is data, move it up."
            raise Unreadable(Fault("totals_row", line, None, filled[0], mend))
        if not (is_note or is_total):
            break
        patterns.append(_pattern(row, filled[0]))
    _refuse_subtotals(cells, texts)
    _refuse_further_headers(cells, texts, headers)
    return patterns[::-1]


def _has_words(text: str) -> bool:
    return re.search(r"[^\W\d_]|^[-=_]{3,}$", text) is not None


def _pattern(row: Sequence[str], first: str) -> str:
    """Leave out the figures and dates, which differ in the next export."""
    if not _has_words(first):
        return "," * max(1, row.index(first)) + "*"
    varying = rf"(?:[0-9]|\b(?:{MONTHS})\b)"
    return re.sub(f"{varying}(.*{varying})?", "*", first[:200] + "*" * (len(first) > 200))


def _is_sum(cell: str, column: pa.ChunkedArray) -> bool:
    if not re.search("[1-9]", cell):
        return False
    texts = pa.concat_arrays([pa.array([cell]), *column.drop_null().chunks])
    texts = pc.replace_substring_regex(texts, r"[\p{Sc}\s\pZ']|[A-Z]{3}", "")
    for decimal_mark, group_mark in ((".", ","), (",", ".")):
        spelling = SourceField(
            type="real",
            decimal_mark=decimal_mark,
            group_mark=group_mark,
            negative=("parentheses", "trailing_minus"),
        )
        plain = plain_spelling(texts, spelling)
        numbers = pc.if_else(pc.match_substring_regex(plain, r"^-?[0-9]+(\.[0-9]+)?$"), plain, None).cast(
            pa.float64()
        )
        total, parts = numbers[0].as_py(), pc.sum(numbers[1:]).as_py()
        if total and parts and math.isclose(total, parts, rel_tol=1e-9, abs_tol=0.005):
            return True
    return False


def _refuse_subtotals(cells: pa.Table, texts: pa.Table) -> None:
    for column in texts.columns[:2]:
        row = pc.index(pc.match_substring_regex(column, _SUBTOTAL), True).as_py()
        if row >= 0 and None in texts[row : row + 1].to_pylist()[0].values():
            mend = "A subtotal among the rows would count twice. Export the rows without subtotals."
            raise Unreadable(Fault("totals_row", cells["line"][row].as_py(), None, column[row].as_py(), mend))


def _refuse_further_headers(cells: pa.Table, texts: pa.Table, headers: Mapping[str, str]) -> None:
    pairs = list(zip(texts.columns, headers.values(), strict=True))[:3]
    are_names = (pc.equal(pc.utf8_trim(column, " \ufeff"), header.strip()) for column, header in pairs)
    if len(pairs) > 1 and (row := pc.index(reduce(pc.and_, are_names), True).as_py()) >= 0:
        mend = "The header comes again, as where files were joined. Remove the line, or keep the files apart."
        raise Unreadable(Fault("second_header", cells["line"][row].as_py(), None, None, mend))
