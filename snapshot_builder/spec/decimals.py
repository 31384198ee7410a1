"""The type `decimal`: an exact number with a fixed count of decimal places, its scale."""

from decimal import Decimal
from typing import Any

# Each decimal of this many digits has a double of its own, in the same order. So an extract can hold it as a
# REAL, and SQLite still compares, groups and indexes it exactly.
DECIMAL_DIGITS = 15
SCALES = range(DECIMAL_DIGITS + 1)


def full_type(type: str, scale: int | None) -> str:
    """Name a type with its scale, as in decimal(2)."""
    return f"decimal({scale})" if type == "decimal" else type


def require_scale(type: str, scale: int | None) -> None:
    if type == "decimal" and scale not in SCALES:
        raise ValueError(
            f"A decimal needs its decimal places, up to {DECIMAL_DIGITS}: write {{type: decimal, scale: 2}}."
        )


def too_large(scale: int) -> str:
    return f"has more than {DECIMAL_DIGITS - scale} digits before the point, the most for a decimal of scale {scale}"


def likely_scales(declared: int) -> list[int]:
    """List the scales that a draft tries: the database's own, and then from that of money upwards."""
    return [each for each in dict.fromkeys((declared, *SCALES[2:], 1)) if each in SCALES[1:]]


def scale_of(number: Decimal) -> int | None:
    """Return the decimal places with which a number is written, or None if no decimal holds it."""
    _, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int) or -exponent > DECIMAL_DIGITS:
        return None
    return max(0, -exponent) if len(digits) + max(0, exponent) <= DECIMAL_DIGITS else None


def passes_for_another(number: Decimal) -> bool:
    """Whether a number has too many digits, and as a double would be taken for a decimal that it is not."""
    nearest = Decimal(repr(float(number)))
    return nearest != number and scale_of(nearest) is not None


def json_text(data: object, **options: Any) -> str:
    """Write JSON in which a Decimal is a number with all its digits."""
    import simplejson

    return simplejson.dumps(data, use_decimal=True, namedtuple_as_object=False, **options)
