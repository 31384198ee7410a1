"""What a worksheet's number stands for in a field."""

import re
from decimal import Decimal

from snapshot_builder.ingest.parse.floats import INEXACT, exact_below
from snapshot_builder.ingest.readers.columns import Cell, Flaw, Flawed
from snapshot_builder.spec.fields import SourceField

# Excel keeps 15 digits, and turns the rest of a longer number into zeros as it is typed.
_DIGITS = 15

NOT_TEXT = Flaw(
    "formatted_cell",
    "The field is text, but the cell is a number or date that is shown differently. Store the cell as text.",
)


def read(text: str, field: SourceField, *, number_format: str) -> Cell:
    value = float(text)
    if field.type == "real":
        return value
    if not abs(value) < exact_below(10**_DIGITS, field):
        return Flawed(text, INEXACT)
    # To Excel, 2.55 * 3 is 7.65, though it stores 7.6499999999999995.
    number = Decimal(f"{value:.{_DIGITS}g}")
    if field.type != "text" or number_format.lower() in ("general", "@"):
        return number
    if re.fullmatch("0+", number_format) and number == int(number) >= 0:
        return str(int(number)).zfill(len(number_format))
    return Flawed(text, NOT_TEXT)
