"""Writing typed values as text that loses nothing, whether they come as Arrow arrays or cell by cell."""

from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.parse.values import Breach
from snapshot_builder.ingest.readers.batches import Fault, TextBatch
from snapshot_builder.spec.fields import SourceField

BATCH_ROWS = 2**16
# Below these, a float holds every integer.
EXACT_FLOATS = {pa.float16(): 2**11, pa.float32(): 2**24, pa.float64(): 2**53}
# No number that a field can hold needs more, and 1e999999 must not be spelt out.
_LARGEST_EXPONENT = 400


class Flaw(NamedTuple):
    """Why a value cannot be read."""

    rule: str
    mend: str

    def at(self, rows: pa.Array) -> Breach:
        return Breach(self.rule, pc.fill_null(rows, False), self.mend)


class Flawed(NamedTuple):
    """A cell that cannot be read, with what to show of it."""

    shown: str
    flaw: Flaw


class Typed(NamedTuple):
    """A number or a time that is already in the standard spelling."""

    text: str


Cell = str | bool | int | float | Decimal | date | time | bytes | Typed | Flawed | None

NESTED = Flaw(
    "nested_value", "A field holds one value, not a list or an object. Flatten it, or list it under `drop`."
)
BINARY = Flaw("binary_value", "A field cannot hold bytes. Deliver it as UTF-8 text, or list it under `drop`.")
NOT_FINITE = Flaw("not_a_number", "NaN and infinity are not values. Deliver null where there is none.")
INEXACT = Flaw(
    "inexact_number",
    "A floating-point number this large may have lost digits. Deliver it as an integer, a decimal or text.",
)


class Column(NamedTuple):
    text: pa.Array
    # The rows whose text was written from a number or a time.
    typed: pa.Array
    breaches: Sequence[Breach] = ()


def batch_of(lines: pa.Array, columns: Mapping[str, Column], broken: Sequence[Fault] = ()) -> TextBatch:
    return TextBatch(
        lines,
        {name: pc.if_else(pc.equal(column.text, ""), None, column.text) for name, column in columns.items()},
        broken,
        {name: column.typed for name, column in columns.items()},
        [
            (name, breach)
            for name, column in columns.items()
            for breach in column.breaches
            if breach.rows.true_count
        ],
    )


def exact_below(limit: int, field: SourceField) -> float:
    """Return the size from which a float that holds every integer below `limit` is too coarse for a field."""
    return float("inf") if field.type == "real" else limit / 10.0 ** (field.scale or 0)


def float_breaches(floats: pa.Array, field: SourceField) -> list[Breach]:
    sizes = pc.abs(floats.cast(pa.float64()))
    finite = pc.is_finite(sizes)
    coarse = pc.greater_equal(sizes, exact_below(EXACT_FLOATS[floats.type], field))
    return [NOT_FINITE.at(pc.invert(finite)), INEXACT.at(pc.and_(finite, coarse))]


def plain_number(number: Decimal) -> str:
    """Spell a number without an exponent, and without zeros at the end of its fraction."""
    if not number.is_finite() or abs(number.adjusted()) > _LARGEST_EXPONENT:
        return str(number)
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def time_text(text: pa.Array, field: SourceField) -> pa.Array:
    """Fit ISO dates and times to a field: a date is its local midnight, and a local midnight is its date."""
    if field.type == "timestamp":
        return pc.replace_substring_regex(text, r"^(\d{4}-\d\d-\d\d)$", r"\1T00:00:00")
    if field.type == "date":
        return pc.replace_substring_regex(text, r"[T ]00:00:00(?:\.0+)?$", "")
    return text


def from_cells(cells: Sequence[Cell], field: SourceField) -> Column:
    spelt = [_spell(cell) for cell in cells]
    text = pa.array([cell[0] if isinstance(cell, tuple) else cell for cell in spelt], pa.string())
    typed = pa.array([isinstance(cell, Typed) for cell in spelt], pa.bool_())
    flaws = [cell.flaw if isinstance(cell, Flawed) else None for cell in spelt]
    breaches = [flaw.at(pa.array([own == flaw for own in flaws])) for flaw in dict.fromkeys(flaws) if flaw]
    breaches += float_breaches(
        pa.array([c if isinstance(c, float) else None for c in cells], pa.float64()), field
    )
    return Column(pc.if_else(typed, time_text(text, field), text), typed, breaches)


def _spell(cell: Cell) -> str | Typed | Flawed | None:
    if cell is None or isinstance(cell, str | tuple):
        return cell
    if isinstance(cell, int):
        return Typed(str(cell).lower())
    if isinstance(cell, float | Decimal):
        return Typed(plain_number(Decimal(str(cell))))
    if isinstance(cell, bytes):
        return Flawed(f"{len(cell)} bytes", BINARY)
    return Typed(cell.isoformat())
