"""Writing typed values as text that loses nothing, whether they come as Arrow arrays or cell by cell."""

from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.parse.values import Breach
from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.batches import Fault, Header, TextBatch

BATCH_ROWS = 2**16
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
    """A cell's text, and which of `kinds` the file says it is."""

    text: str
    kind: str


Cell = str | bool | int | float | Decimal | date | time | bytes | Typed | Flawed | None

NESTED = Flaw(
    "nested_value",
    "A field holds one value, not a list or a record. Reach into a record with a dotted `header`, such as "
    "data.id. Flatten a list, or put it under `drop`.",
)
BINARY = Flaw("binary_value", "A field cannot hold bytes. Deliver it as UTF-8 text, or list it under `drop`.")


class Column(NamedTuple):
    text: pa.Array
    kinds: pa.Array
    breaches: Sequence[Breach] = ()


def batch_of(
    lines: pa.Array, columns: Mapping[str, Column], header: Header, broken: Sequence[Fault] = ()
) -> TextBatch:
    return TextBatch(
        lines,
        {name: pc.if_else(pc.equal(column.text, ""), None, column.text) for name, column in columns.items()},
        broken,
        breaches=[
            (name, breach)
            for name, column in columns.items()
            for breach in column.breaches
            if breach.rows.true_count
        ],
        kinds={
            name: column.kinds for name, column in columns.items() if column.kinds.null_count < len(lines)
        },
        headers=dict(header.names),
        dropped=tuple(header.dropped),
    )


def plain_number(number: Decimal) -> str:
    """Spell a number without an exponent, and without zeros at the end of its fraction."""
    if not number.is_finite() or abs(number.adjusted()) > _LARGEST_EXPONENT:
        return str(number)
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def from_cells(cells: Sequence[Cell]) -> Column:
    spelt = [_spell(cell) for cell in cells]
    text = pa.array([cell[0] if isinstance(cell, tuple) else cell for cell in spelt], pa.string())
    own_kinds = pa.array([cell.kind if isinstance(cell, Typed) else None for cell in spelt], pa.string())
    flaws = [cell.flaw if isinstance(cell, Flawed) else None for cell in spelt]
    breaches = [flaw.at(pa.array([own == flaw for own in flaws])) for flaw in dict.fromkeys(flaws) if flaw]
    return Column(text, own_kinds, breaches)


def _spell(cell: Cell) -> str | Typed | Flawed | None:
    if cell is None or isinstance(cell, str | tuple):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, int):
        return Typed(str(cell), kinds.NUMBER)
    if isinstance(cell, float | Decimal):
        kind = kinds.FLOAT64 if isinstance(cell, float) else kinds.NUMBER
        return Typed(plain_number(Decimal(str(cell))), kind)
    if isinstance(cell, bytes):
        return Flawed(f"{len(cell)} bytes", BINARY)
    return Typed(cell.isoformat(), kinds.TIME)
