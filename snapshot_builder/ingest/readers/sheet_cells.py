"""What a worksheet's cells hold, and when that is not what the sheet shows."""

import re
from bisect import bisect_right, insort
from collections.abc import Collection, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter, range_boundaries

from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.columns import Cell, Flaw, Flawed, Typed, plain_number
from snapshot_builder.ingest.readers.footers import FOOTER_HINT

_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")
_SUM = re.compile(r"(?:SUM\(|SUBTOTAL\((?:10)?9, *)([A-Z]+)([0-9]+):\1([0-9]+)\)")

_ERROR = Flaw("error_cell", "The cell holds an error, not a value. Correct it or its formula.")
_NO_RESULT = Flaw(
    "formula_without_value", "The formula's result was never stored. Recalculate the workbook and save it."
)
_TOTAL = Flaw(
    "totals_row",
    f"The cell adds up those above it, which would count twice. {FOOTER_HINT} If it is data, store its value.",
)
_MERGED = Flaw("merged_cell", "The cell is merged with another. Unmerge them, and fill in each one.")


def shown(cell: Any) -> str:
    return "" if cell.value is None else str(cell.value)


def awaits_calculation(archive: ZipFile) -> bool:
    """Whether the workbook's writer left its formulas for Excel to work out. Such writers store 0 meanwhile."""
    parts = [name for name in archive.namelist() if name.endswith("/workbook.xml")]
    return any(re.search(rb"fullCalcOnLoad=.(?:1|true)", archive.read(name)) for name in parts)


class SheetCells:
    def __init__(self, sheet: Any, totals: Mapping[int, Collection[int]], *, uncalculated: bool) -> None:
        self._totals, self._uncalculated = totals, uncalculated
        # Rows and columns count from 1.
        self._formula_flaws: dict[int, dict[int, Flaw]] = {}
        self._merged_by_column: dict[int, list[range]] = {}
        # openpyxl's streaming reader shows neither merges nor which empty cells have formulas, and has no
        # public way to the XML that does.
        with sheet._get_source() as xml:
            row = 0
            for _, element in iterparse(xml):
                if element.tag.endswith("}row"):
                    row = self._scan_row(element, row)
                    element.clear()
                elif element.tag.endswith("}mergeCell"):
                    self._note_merge(element.attrib["ref"])

    def has_flaw_in(self, row: int) -> bool:
        return row in self._formula_flaws

    def read(self, number: int, row: Sequence[Any], position: int) -> Cell:
        if flaw := self._formula_flaws.get(number, {}).get(position + 1):
            return Flawed("=", flaw)
        if position < len(row) and row[position].value is not None:
            return _value(row[position])
        merges = self._merged_by_column.get(position + 1, [])
        above = bisect_right(merges, number, key=lambda rows: rows.start)
        return Flawed("merged", _MERGED) if above and number in merges[above - 1] else None

    def _scan_row(self, cells: Element, previous: int) -> int:
        row, column = int(float(cells.get("r", previous + 1))), 0
        if row <= previous:
            # openpyxl would pass over it.
            raise ValueError(f"row {row} comes after row {previous}")
        namespace = cells.tag.removesuffix("row")
        if cells.find(f"*/{namespace}f") is not None:
            for cell in cells:
                column = coordinate_to_tuple(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                formula = cell.findtext(f"{namespace}f")
                if formula is None or column in self._totals.get(row, ()):
                    continue
                if _adds_up_those_above(formula, row, column):
                    self._formula_flaws.setdefault(row, {})[column] = _TOTAL
                elif self._lacks_result(cell, namespace):
                    self._formula_flaws.setdefault(row, {})[column] = _NO_RESULT
        return row

    def _lacks_result(self, cell: Element, namespace: str) -> bool:
        result = cell.findtext(f"{namespace}v")
        return (
            (self._uncalculated and result == "0") if result else (result is None or cell.get("t") != "str")
        )

    def _note_merge(self, area: str) -> None:
        left, top, right, bottom = (bound or 1 for bound in range_boundaries(area))
        for column in range(left, right + 1):
            rows = range(top + (column == left), bottom + 1)
            insort(self._merged_by_column.setdefault(column, []), rows, key=lambda rows: rows.start)


def _adds_up_those_above(formula: str, row: int, column: int) -> bool:
    found = _SUM.fullmatch(formula.replace("$", "").upper())
    return bool(found and found[1] == get_column_letter(column) and int(found[3]) < row)


def _value(cell: Any) -> Cell:
    value = cell.value
    if cell.data_type == "e":
        return Flawed(shown(cell), _ERROR)
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda code: chr(int(code[1], 16)), value)
    if isinstance(value, bool):
        return value
    if isinstance(value, date | time | timedelta):
        return Typed(shown(cell) if isinstance(value, timedelta) else value.isoformat(), kinds.SHEET_TIME)
    return Typed(plain_number(Decimal(str(value))), f"{kinds.SHEET_NUMBER}:{cell.number_format}")
