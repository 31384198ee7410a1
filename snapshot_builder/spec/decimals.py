"""The type `decimal`: an exact number with a fixed count of decimal places, its scale."""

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
