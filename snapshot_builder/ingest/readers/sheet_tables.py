"""The totals rows that a worksheet's tables declare."""

from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from openpyxl.packaging.relationship import get_dependents
from openpyxl.utils.cell import range_boundaries


def totals_cells(archive: ZipFile, sheet: Any) -> dict[int, set[int]]:
    """Return the columns of such cells by row, both from 1."""
    cells: dict[int, set[int]] = {}
    # openpyxl's streaming reader passes over tables.
    folder, _, name = sheet._worksheet_path.rpartition("/")
    links = f"{folder}/_rels/{name}.rels"
    for link in get_dependents(archive, links) if links in archive.namelist() else ():
        if link.Type.endswith("/table"):
            table = fromstring(archive.read(link.target))
            left, _, right, bottom = (bound or 1 for bound in range_boundaries(table.attrib["ref"]))
            if int(table.get("totalsRowCount", 0)):
                cells.setdefault(bottom, set()).update(range(left, right + 1))
    return cells
