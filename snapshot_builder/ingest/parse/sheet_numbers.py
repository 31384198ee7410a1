"""What a worksheet's number stands for in a field."""

import re
from decimal import Decimal

from snapshot_builder.ingest.parse.floats import INEXACT, exact_below
from snapshot_builder.ingest.readers.columns import Cell, Flaw, Flawed
from snapshot_builder.spec.fields import SourceField

# Excel keeps 15 digits, and turns the rest of a longer number into zeros as it is typed.
_DIGITS = 15
# What subtraction leaves of binary fractions is less than this part of the field's last decimal place.
_RESIDUE = Decimal("1e-6")
_GENERAL_DIGITS = 10
# In a number format: quoted and escaped text, padding, colours and currencies.
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[[^\]<>=]*\]')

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
    if field.type in ("integer", "decimal"):
        return _without_residue(number, field.scale or 0, number_format)
    if field.type != "text" or number_format.lower() in ("general", "@"):
        return number
    if re.fullmatch("0+", number_format) and number == int(number) >= 0:
        return str(int(number)).zfill(len(number_format))
    return Flawed(text, NOT_TEXT)


def _without_residue(number: Decimal, scale: int, number_format: str) -> Decimal:
    """Read 1234.56 - 1234.55, which is stored as 0.00999999999999091, as the 0.01 that the cell shows."""
    meant = round(number, scale)
    is_residue = 0 < abs(number - meant) < _RESIDUE.scaleb(-scale)
    # Adding 0 turns -0 into 0.
    return meant + 0 if is_residue and _as_shown(number, number_format) == meant else number


def _as_shown(number: Decimal, number_format: str) -> Decimal | None:
    if number_format.lower() == "general":
        return Decimal(f"{number:.{_GENERAL_DIGITS}g}")
    sections = _DECORATION.sub("", number_format).split(";")
    section = sections[1] if number < 0 and len(sections) > 1 else sections[0]
    digits = re.fullmatch(r"[^0#?]*[0#?,]*[0#?](?:\.([0#?]*))?[^0#?,]*", section)
    if not digits:
        return None
    return Decimal(f"{number:.{len(digits[1] or '') + 2 * section.count('%')}f}")
