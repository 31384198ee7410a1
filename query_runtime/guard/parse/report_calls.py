"""Find where SQL reads a report as a relation: `FROM reports.NAME`, or `reports.NAME(status = 'open')`."""

from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from query_runtime.guard.parse.keywords import words
from query_runtime.guard.parse.tokens import Token, excerpt, fold
from snapshot_builder.spec.errors import Invalid

SCHEMA = "reports"
_AFTER_FROM = words("select values where group having order limit union except intersect")
_NO_ALIAS = _AFTER_FROM | words("window join inner left right full cross natural on using")


class Placeholder(NamedTuple):
    name: str


Argument = str | Decimal | Placeholder


class ReportCall(NamedTuple):
    name: str
    arguments: dict[str, Argument]
    # The characters that it spans.
    start: int
    end: int
    has_alias: bool


def report_calls(sql: str, tokens: Sequence[Token]) -> Iterator[ReportCall]:
    for at in _table_positions(tokens):
        if _names_a_report(tokens, at):
            arguments, after = _arguments(sql, tokens, at + 4) if tokens[at + 3].key == "(" else ({}, at + 3)
            following = tokens[after]
            has_alias = following.kind in ("word", "name", "string") and following.key not in _NO_ALIAS
            yield ReportCall(
                tokens[at + 2].text, arguments, tokens[at].start, tokens[after - 1].end, has_alias
            )


def schema_prefixes(tokens: Sequence[Token]) -> Iterator[tuple[int, int]]:
    """Yield the characters of `reports.` in each `reports.NAME.COLUMN`."""
    for at, token in enumerate(tokens):
        if _names_a_report(tokens, at) and tokens[at + 3].key == ".":
            yield token.start, tokens[at + 2].start


def _is_name(token: Token) -> bool:
    return token.kind in ("word", "name")


def _names_a_report(tokens: Sequence[Token], at: int) -> bool:
    is_schema = _is_name(tokens[at]) and fold(tokens[at].text) == SCHEMA and tokens[at - 1].key != "."
    return is_schema and tokens[at + 1].key == "." and _is_name(tokens[at + 2])


def _table_positions(tokens: Sequence[Token]) -> Iterator[int]:
    """Elsewhere, `reports.x` is a column of a table that is called reports."""
    in_from, is_table = [False], False
    for at, token in enumerate(tokens):
        if is_table and tokens[at + 3 : at + 4] and tokens[at + 3].key != ".":
            yield at
        if token.key == "(":
            in_from.append(is_table)
            continue
        if token.key == ")" and len(in_from) > 1:
            in_from.pop()
        begins = token.key == "join" or (token.key == "from" and tokens[at - 1].key != "distinct")
        in_from[-1] = begins or (in_from[-1] and token.key not in _AFTER_FROM)
        is_table = begins or (token.key == "," and in_from[-1])


def _arguments(sql: str, tokens: Sequence[Token], at: int) -> tuple[dict[str, Argument], int]:
    """Read up to the closing bracket, and also return the position after it."""
    arguments: dict[str, Argument] = {}
    while tokens[at].key != ")":
        name = tokens[at]
        if not _is_name(name) or tokens[at + 1].key != "=" or name.text in arguments:
            raise _unreadable(sql, name)
        arguments[name.text], at = _value(sql, tokens, at + 2)
        if tokens[at].key not in (",", ")"):
            raise _unreadable(sql, tokens[at])
        at += tokens[at].key == ","
    return arguments, at + 1


def _value(sql: str, tokens: Sequence[Token], at: int) -> tuple[Argument, int]:
    sign = tokens[at].key if tokens[at].key in ("-", "+") else ""
    token, after = tokens[at + len(sign)], at + len(sign) + 1
    if token.kind == "number":
        try:
            return Decimal(sign + token.text), after
        except InvalidOperation:
            raise _unreadable(sql, token) from None
    if sign or not (token.kind in ("string", "parameter") or token.key in ("true", "false")):
        raise _unreadable(sql, token)
    return Placeholder(token.text) if token.kind == "parameter" else token.key or token.text, after


def _unreadable(sql: str, token: Token) -> Invalid:
    place = "its end" if token.kind == "end" else excerpt(sql, token.start, token.end)
    return Invalid(
        "syntax",
        f"A report's arguments cannot be read at {place}. Give each once, as a name with a literal or a parameter: "
        "reports.NAME(status = 'open', window = :days).",
    )
