"""The digest by which a replay is compared with the first answer."""

import hashlib
from collections.abc import Iterable, Sequence

from query_runtime.results import Value


def result_digest(rows: Iterable[Sequence[Value]], *, ordered: bool) -> str:
    """Return the SHA-256 of rows as a sequence, or as a multiset.

    Each row is a line, written as `ascii` writes a list. That keeps types apart, and unlike `repr` it does
    not depend on Python's Unicode tables.
    """
    lines = list(map(ascii, map(list, rows)))
    if not ordered:
        lines.sort()
    return hashlib.sha256("\n".join(["ordered" if ordered else "unordered", *lines]).encode()).hexdigest()
