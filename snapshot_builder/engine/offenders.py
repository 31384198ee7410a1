"""Files and samples of offending rows, for people to read."""

import io
import math
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from snapshot_builder.spec.decimals import scale_of
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.spreadsheet import FORMULA_START, NUMBER


def shown(value: Any) -> Any:
    """Return a value as messages and JSON show it."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat() + "Z"
    if isinstance(value, dict):
        return next((shown(typed) for typed in value.values() if typed is not None), None)
    if isinstance(value, bytes):
        return f"x'{value.hex()}'"
    if isinstance(value, Decimal) and scale_of(value) is not None:
        return float(value)
    plain = (
        value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
    )
    return value if plain else str(value)


def write_csv(path: Path, tables: Iterable[pa.Table]) -> None:
    """Write tables of one schema as one CSV file, in which no cell is a spreadsheet formula."""
    make_private_folder(path.parent)
    with path.open("wb") as output:
        for index, table in enumerate(tables):
            append_csv(output, table, header=index == 0)


def append_csv(output: io.BufferedIOBase, table: pa.Table, *, header: bool) -> None:
    columns = [_inert(column) if pa.types.is_string(column.type) else column for column in table.columns]
    names = _inert(pa.array(table.column_names, pa.string())).to_pylist()
    pyarrow.csv.write_csv(pa.table(columns, names), output, pyarrow.csv.WriteOptions(include_header=header))


def _inert(text: pa.Array) -> pa.Array:
    risky = pc.and_not(pc.match_substring_regex(text, FORMULA_START), pc.match_substring_regex(text, NUMBER))
    return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
