"""The SQL functions that the guard calls where it cannot prove that a decimal stays within its digits.

A decimal is computed in units of its last place, as an integer. On overflow SQLite goes on in floating point.
"""

import math
from decimal import ROUND_HALF_UP, Decimal

from query_runtime.sandbox.protocol import Failure

# spec.decimals.DECIMAL_DIGITS, which a worker cannot import.
_DIGITS = 15
_LIMIT = 10**_DIGITS


def decimal_checked(units: int | float | None) -> int | None:
    if isinstance(units, float) or (units is not None and not -(2**63) <= units < 2**63):
        raise _overflow(18)
    return units


def decimal_value(units: int | float | None, scale: int) -> float | None:
    """Return the nearest double, if that identifies the decimal."""
    if (exact := decimal_checked(units)) is None:
        return None
    if abs(exact) >= _LIMIT and len(str(abs(exact)).rstrip("0")) > _DIGITS:
        raise _overflow(_DIGITS)
    return exact / int(10**scale)


def decimal_units(value: int | float | None, scale: int) -> int | None:
    """Take a real by its first 15 digits, as PostgreSQL does."""
    if isinstance(value, float):
        if math.isinf(value):
            raise _overflow(18)
        return decimal_checked(
            int(Decimal(f"{value:.{_DIGITS}g}").scaleb(scale).to_integral_value(ROUND_HALF_UP))
        )
    return None if value is None else decimal_checked(value * 10**scale)


def decimal_round(units: int | float | None, places: int) -> int | None:
    """Drop the last places. A half goes away from zero."""
    if (exact := decimal_checked(units)) is None:
        return None
    kept: int = (2 * abs(exact) + 10**places) // (2 * 10**places)
    return kept if exact >= 0 else -kept


def decimal_text(value: int | float | None, scale: int) -> str | None:
    """Spell it with all its places. SQLite would write 1.0e-08, or digits that only the double has."""
    return None if value is None else f"{Decimal(repr(value or 0)):.{scale}f}"


def _overflow(digits: int) -> Failure:
    return Failure(
        "decimal_overflow",
        f"A decimal in this query needs more than {digits} digits, counting those after the point. A product has the "
        "places of both factors, so round it sooner. If an approximate answer will do, CAST a factor to REAL.",
    )


DECIMAL_FUNCTIONS = (decimal_checked, decimal_value, decimal_units, decimal_round, decimal_text)
