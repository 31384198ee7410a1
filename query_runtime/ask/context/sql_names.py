"""Names and values as a model should write them."""

import re

import apsw

from snapshot_builder.spec.model import literal, quote

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_KEYWORDS = frozenset(apsw.keywords) | {"TRUE", "FALSE"}


def sql_name(name: str) -> str:
    return name if _PLAIN.fullmatch(name) and name.upper() not in _KEYWORDS else one_line(quote(name))


def sql_value(value: object, type: str) -> str:
    return one_line(str(value) if type == "integer" else literal(str(value)))


def one_line(text: str) -> str:
    """Escape what could start a line of its own, or hide from a reader."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
