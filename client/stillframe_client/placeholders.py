"""Turn `?` and lists into the single `:name` parameters that the server takes. No value enters the SQL."""

import re
from collections.abc import Iterable, KeysView, Mapping, Sequence, ValuesView
from datetime import tzinfo
from typing import Any

from stillframe_client.errors import ProgrammingError
from stillframe_client.values import to_json

Parameters = Mapping[str, Any] | Sequence[Any] | None

# Quoted text and comments are matched only to be passed over.
_PIECE = re.compile(
    r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?(?:\*/|\Z)
    |(?P<open>\(\s*)?(?P<mark>\?|(?<!:):[A-Za-z_]\w*)(?(open)\s*\))""",
    re.VERBOSE | re.DOTALL,
)
_LISTS = (list, tuple, set, frozenset, range, KeysView, ValuesView)


def _is_list(value: Any) -> bool:
    """NumPy's arrays and the Series of pandas and Polars count too."""
    return isinstance(value, _LISTS) or (hasattr(value, "dtype") and len(getattr(value, "shape", ())) == 1)


def prepared(sql: str, parameters: Parameters, zone: tzinfo | None) -> tuple[str, dict[str, Any]]:
    """Return the SQL and its values as JSON. A list stands for its items, as in `IN :ids` or `IN (:ids)`."""
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Mapping | Sequence | None):
        raise ProgrammingError("Give parameters as a mapping for :name, or as a list or tuple for ?.")
    named = dict(parameters) if isinstance(parameters, Mapping) else {}
    positional = list(parameters) if isinstance(parameters, Sequence) else []
    marks = [found["mark"] for found in _PIECE.finditer(sql) if found["mark"]]
    if marks.count("?") != len(positional):
        raise ProgrammingError(
            f"The SQL has {marks.count('?')} question marks, but {len(positional)} values were given by position."
            + (" Write ? in place of %s." if "%s" in sql else "")
        )
    taken, remaining = {*named, *(mark[1:] for mark in marks)}, iter(positional)
    values = {name: value for name, value in named.items() if not _is_list(value)}
    lists: dict[str, str] = {}

    def add(stem: str, items: Iterable[Any]) -> str:
        names = []
        for item in items:
            name = f"{stem}_{len(values) + 1}"
            while name in taken:
                name += "_"
            values[name] = item
            names.append(f":{name}")
        return ", ".join(names)

    def replace(found: re.Match[str]) -> str:
        mark = found["mark"]
        if mark == "?":
            value = next(remaining)
            if _is_list(value):
                return f"({add('value', value)})"
            # The space keeps a word that follows the mark out of the name.
            glued = re.match(r"[\w$(]", sql[found.end() : found.end() + 1]) and not found["open"]
            return found[0].replace("?", add("value", [value]) + (" " if glued else ""))
        if mark and _is_list(value := named.get(mark[1:])):
            lists[mark] = lists.get(mark) or f"({add(mark[1:], value)})"
            return lists[mark]
        return found[0]

    text = _PIECE.sub(replace, sql)
    for name in named:
        if name not in values and f":{name}" not in lists:
            raise ProgrammingError(f"The SQL has no parameter :{name}.")
    return text, {name: to_json(f":{name}", value, zone) for name, value in values.items()}
