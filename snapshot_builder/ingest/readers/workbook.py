"""Reading one sheet of an xlsx workbook."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
import pyarrow as pa
from openpyxl.cell.read_only import EMPTY_CELL

from snapshot_builder.ingest.readers.batches import Fault, Headers, TextBatch, Unreadable, choose_table
from snapshot_builder.ingest.readers.columns import Cell, batch_of, from_cells
from snapshot_builder.ingest.readers.footers import Footer
from snapshot_builder.ingest.readers.grid import MOST_TITLE_LINES, Grid, find_header
from snapshot_builder.ingest.readers.sheet_cells import SheetCells, awaits_calculation, shown
from snapshot_builder.ingest.readers.sheet_tables import totals_cells
from snapshot_builder.spec.sources import Source

MAX_UNPACKED_BYTES = 2**30
# Sheets are streamed, but the shared strings and styles are held in memory.
MAX_HELD_BYTES = 2**27
# Excel's own limit. A row numbered beyond it would be reached through as many empty ones.
_LAST_ROW = 2**20
_BATCH_ROWS = 2**13

# A row's number, and its cells as openpyxl reads them.
Row = tuple[int, Sequence[Any]]


def read_workbook(path: Path, source: Source) -> Iterator[TextBatch]:
    with _opened(path) as (archive, book):
        sheet = book[choose_table(_filled_sheets(book), source, "sheet")]
        totals = totals_cells(archive, sheet)
        cells = SheetCells(sheet, totals, uncalculated=awaits_calculation(archive))
        yield from _batches(_without(totals, _rows(sheet)), cells, source)


def first_rows(path: Path) -> dict[str, list[list[str]]]:
    """Return, for each sheet with data, the rows in which a header is looked for."""
    with _opened(path) as (_, book):
        return {
            name: [list(map(shown, row)) for _, row in islice(_rows(book[name]), MOST_TITLE_LINES)]
            for name in _filled_sheets(book)
        }


def _filled_sheets(book: Any) -> list[str]:
    return [sheet.title for sheet in book.worksheets if any(not _is_empty(row) for _, row in _rows(sheet))]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, Any]]:
    # It warns of the parts that it does not read, such as charts and validations.
    warnings.filterwarnings("ignore", module="openpyxl")
    with _damage_as_fault(), path.open("rb") as file:
        archive = ZipFile(file)
        _check_size(archive)
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)) as book:
            yield archive, book


@contextmanager
def _damage_as_fault() -> Iterator[None]:
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:
        # openpyxl has no error class of its own: damage surfaces as whatever its parsing trips over.
        mend = f"The file cannot be read as an xlsx workbook ({str(error)[:120]}). Save it again as xlsx."
        raise Unreadable(Fault("damaged_file", None, None, None, mend)) from None


def _check_size(archive: ZipFile) -> None:
    # zipfile never unpacks more than the size that a part declares.
    parts = archive.infolist()
    held = sum(part.file_size for part in parts if "/worksheets/" not in part.filename)
    if held > MAX_HELD_BYTES or sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
        raise _too_large(
            f"{MAX_UNPACKED_BYTES >> 20:,} MiB unpacked, {MAX_HELD_BYTES >> 20} of them outside its sheets"
        )


def _too_large(limit: str) -> Unreadable:
    mend = f"A workbook may have up to {limit}. Split it, or save the sheet as CSV."
    return Unreadable(Fault("file_too_large", None, None, None, mend))


def _rows(sheet: Any) -> Iterator[Row]:
    # Some programs state too small a size for a sheet, and openpyxl would stop there.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(), start=1):
        if number > _LAST_ROW:
            raise _too_large(f"{_LAST_ROW:,} rows in a sheet")
        yield number, row


def _without(totals: Mapping[int, Collection[int]], rows: Iterator[Row]) -> Iterator[Row]:
    for number, row in rows:
        if columns := totals.get(number):
            yield number, [EMPTY_CELL if at in columns else cell for at, cell in enumerate(row, start=1)]
        else:
            yield number, row


def _is_empty(row: Sequence[Any]) -> bool:
    return not any(shown(cell).strip() for cell in row)


def _batches(rows: Iterator[Row], cells: SheetCells, source: Source) -> Iterator[TextBatch]:
    headers, head = Headers(source), list(islice(rows, MOST_TITLE_LINES))
    texts = [[shown(cell) for cell in row] for _, row in head]
    index = find_header(headers, texts)
    footer = Footer(source.footer)
    # A nameless column may lie beyond the header's last cell.
    names = texts[index] + [""] * (max(map(len, texts)) - len(texts[index]))
    grid = Grid(headers, names, index + 1, footer)
    data = (
        (number, _fields(number, row, grid, cells))
        for number, row in _above(footer, chain(head[index + 1 :], rows), cells)
    )
    later = iter(lambda: list(islice(data, _BATCH_ROWS)), [])
    for batch in chain([next(later, [])], later):
        columns = {name: from_cells([fields[name] for _, fields in batch]) for name in grid.positions}
        yield batch_of(pa.array([number for number, _ in batch], pa.int64()), columns, grid.header)


def _above(footer: Footer, rows: Iterator[Row], cells: SheetCells) -> Iterator[Row]:
    for number, row in rows:
        if footer.is_declared and footer.matches([shown(cell) for cell in row]):
            footer.note(number)
        elif not _is_empty(row) or cells.has_flaw_in(number):
            footer.refuse_data_below(number)
            yield number, row


def _fields(number: int, row: Sequence[Any], grid: Grid, cells: SheetCells) -> dict[str, Cell]:
    for position in chain(grid.unnamed, range(grid.width, len(row))):
        if position < len(row) and (value := shown(row[position]).strip()):
            grid.check_unnamed(position, number, value)
    return {name: cells.read(number, row, at) for name, at in grid.positions.items()}
