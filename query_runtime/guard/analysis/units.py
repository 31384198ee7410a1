"""Arithmetic on units, so that "fen/units" times "units" is "fen". The empty unit is a pure number."""

from collections import Counter

_MAX_POWER = 4


def combined_unit(left: str | None, right: str | None, *, dividing: bool) -> str | None:
    if left is None or right is None:
        return None
    powers = _powers(left)
    (powers.subtract if dividing else powers.update)(_powers(right))
    if sum(map(abs, powers.values())) > _MAX_POWER:
        return None
    above, below = sorted((+powers).elements()), sorted((-powers).elements())
    return "/".join(["*".join(above) or ("1" if below else ""), *below])


def _powers(unit: str) -> Counter[str]:
    above, *below = (part.strip() for part in unit.split("/"))
    powers = Counter(name.strip() for name in above.split("*") if name not in ("", "1"))
    powers.subtract(below)
    return powers
