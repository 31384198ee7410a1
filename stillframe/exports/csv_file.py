"""The one CSV writer: a header, the rows, and last columns that name the snapshot, the cutoff and any notices."""

import codecs
import math
import re
from decimal import Decimal
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from query_runtime.frames.arrays import MIXED, plain_values
from query_runtime.frames.tables import distinct_names
from query_runtime.results import Result, Value
from snapshot_builder.spec.model import RESERVED_PREFIX
from snapshot_builder.spec.spreadsheet import FORMULA_START, NUMBER
from stillframe.exports.spool import chunks_of

# Arrow's \s knows only some of ASCII's spaces, and Python's all of Unicode's.
_FORMULA_START = FORMULA_START.replace(r"\s", r"[\s\v\x1c-\x1f\x85\p{Z}]")
# Arrow gives smaller decimals an exponent.
_LARGEST_PLAIN_SCALE = 6


def write_csv(result: Result, output: IO[bytes]) -> None:
    """Raise before anything is written, unless the result is a whole answer."""
    chunks = chunks_of(result)
    read = result.snapshots[:1] if result.is_series else result.snapshots
    coverage = {
        "_".join(filter(None, (RESERVED_PREFIX, each.get("name"), fact))): each[fact]
        for each in read
        for fact in ("snapshot", "cutoff")
    }
    codes = " ".join(dict.fromkeys(each.code for each in result.notices)) or None
    coverage[f"{RESERVED_PREFIX}_notices"] = codes
    # These come first, so that a query's column cannot take one's name.
    names = distinct_names([*coverage, *(column.name for column in result.columns)])
    header = ",".join(map(cell, [*names[len(coverage) :], *coverage]))
    # The mark makes spreadsheets read UTF-8.
    output.write(codecs.BOM_UTF8 + f"{header}\r\n".encode())
    for chunk in chunks:
        ends = [cell(each) for each in coverage.values()]
        if result.is_series:
            ends[:2] = _of_series(result, chunk[0])
        lines = pc.binary_join_element_wise(*map(_cells, chunk), *ends, ",", null_handling="replace")
        output.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\r\n")[0].as_buffer())
        output.write(b"\r\n")


def cell(value: Value) -> str:
    """Quote all text, so that NULL stays apart from empty text. Text that a spreadsheet would run is made inert."""
    if value is None:
        return ""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return repr(value)
    text = f"x'{value.hex()}'" if isinstance(value, bytes) else str(value)
    inert = f"'{text}" if re.match(FORMULA_START, text) and not re.fullmatch(NUMBER, text) else text
    return '"' + inert.replace('"', '""') + '"'


def _cells(values: pa.Array) -> pa.Array:
    """Do as `cell` does, to a whole array."""
    kind = values.type
    if kind in (pa.int64(), pa.null()) or (pa.types.is_decimal(kind) and kind.scale <= _LARGEST_PLAIN_SCALE):
        return values.cast(pa.string())
    if kind == pa.float64() and not pc.is_inf(values).true_count:
        return pa.array(["" if each is None else repr(each) for each in values.to_pylist()], pa.string())
    if kind != pa.string():
        return pa.array(map(cell, plain_values(values) if kind == MIXED else values.to_pylist()), pa.string())
    is_formula = pc.match_substring_regex(values, _FORMULA_START)
    start = '"'
    if is_formula.true_count:
        start = pc.if_else(pc.and_not(is_formula, pc.match_substring_regex(values, NUMBER)), "\"'", '"')
    return pc.binary_join_element_wise(start, pc.replace_substring(values, '"', '""'), '"', "")


def _of_series(result: Result, cutoffs: pa.Array) -> list[pa.Array]:
    places = pc.index_in(cutoffs, pa.array([each["cutoff"] for each in result.snapshots]))
    return [pa.array([cell(each["snapshot"]) for each in result.snapshots]).take(places), _cells(cutoffs)]
