"""Verifying that a file's quotes are as its source declares them.

Arrow reads any quotes without complaint: it drops a stray one, or lets it swallow the rows that follow.
"""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers.batches import Fault, Unreadable
from snapshot_builder.ingest.readers.text_files import MAX_ROW_BYTES, open_text, open_utf_8, row_too_long
from snapshot_builder.spec.sources import Source

_BLOCK_BYTES = 2**18
_NO_QUOTING = "If the file does not quote its values, set the source's `quote: none`."


@dataclass(frozen=True)
class Dialect:
    separator: str
    # Each is empty if the file has none.
    quote: str
    escape: str

    @classmethod
    def of(cls, source: Source, separator: str) -> Self:
        quote = {None: '"', "double": '"', "single": "'", "none": ""}[source.quote]
        return cls(separator, quote, "\\" if source.escape == "backslash" else "")

    # These patterns mean the same to RE2, which checks whole blocks, and to `re`, which finds the line.
    @cached_property
    def value(self) -> str:
        ends, quote = rf"{self.separator}\r\n", self.quote
        rest = self._run(ends, self._escaped)
        if not quote:
            return rest
        # A quote after padding would be kept as text, though its writer meant it to quote.
        first = "|".join([f"[^ {quote}{ends}{re.escape(self.escape)}]", *self._escaped])
        return f"(?:{self.opened}{quote} *| *(?:(?:{first}){rest})?)"

    @cached_property
    def opened(self) -> str:
        return self.quote + self._run(rf"{self.quote}\r\n", [self.quote * 2, *self._escaped])

    @property
    def _escaped(self) -> list[str]:
        # Arrow would read \n, \t and \N as the bare letters.
        return [rf"\\[\\\"'{self.separator}]"] if self.escape else []

    def _run(self, stops: str, pairs: list[str]) -> str:
        plain = f"[^{stops}{re.escape(self.escape)}]*"
        return f"{plain}(?:(?:{'|'.join(pairs)}){plain})*" if pairs else plain


@dataclass(frozen=True)
class Body:
    """The lines of a file below its header."""

    path: Path
    encoding: str
    first_line: int
    width: int

    def lines(self) -> Iterator[tuple[int, str]]:
        with open_text(self.path, self.encoding, newline=None) as stream:
            for number, line in islice(enumerate(stream, start=1), self.first_line - 1, None):
                yield number, line.removesuffix("\n")


def verify(body: Body, dialect: Dialect, *, is_declared: bool) -> tuple[Dialect, pa.Array | None]:
    """Return the dialect to read with and, if a row may span lines, the line on which each row starts."""
    if dialect.quote != '"':
        _refuse_doubled_quotes(body, dialect)
    whole_lines = rf"^{dialect.value}(?:[{dialect.separator}\r\n]{dialect.value})*$"
    if all(_matches(block, whole_lines) for block in _blocks_with(body, dialect.quote + dialect.escape)):
        return dialect, None
    if not is_declared and dialect.separator == "\t" and not dialect.escape and _quotes_only_words(body):
        return replace(dialect, quote=""), None
    return dialect, pa.array(array("q", _row_starts(body, dialect, is_declared=is_declared)), pa.int64())


def _blocks_with(body: Body, marks: str) -> Iterator[bytes]:
    """Yield blocks of whole lines, if they hold any of these characters."""
    wanted, rest = marks.encode(), b""
    with open_utf_8(body.path, body.encoding) as stream:
        for block in iter(partial(stream.read, _BLOCK_BYTES), b"") if marks else ():
            end = (block.rfind(b"\n") + 1) or (block.rfind(b"\r") + 1)
            if end and any(mark in block or mark in rest for mark in wanted):
                yield rest + block[:end]
            rest = block[end:] if end else rest + block
            if len(rest) > MAX_ROW_BYTES:
                raise row_too_long(None, "Write one row on each line.")
    if any(mark in rest for mark in wanted):
        yield rest


def _matches(block: bytes, pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.scalar(block), pattern).as_py())


def _refuse_doubled_quotes(body: Body, dialect: Dialect) -> None:
    edge, text = rf"[{dialect.separator}\r\n]", rf'[^"{dialect.separator}\r\n]*'
    doubled = f'(?:^|{edge})"{text}(?:""{text})+"(?:$|{edge})'
    if any(_matches(block, doubled) for block in _blocks_with(body, '"')):
        mend = "This value is in double quotes, and those inside it are doubled. Set the source's `quote: double`."
        for number, line in body.lines():
            if re.search(doubled, line):
                raise _fault("stray_quote", number, mend)


def _quotes_only_words(body: Body) -> bool:
    """Whether each value that starts with a quote is like `"Big" pizza`, which no writer that quotes makes."""
    values = (value.strip() for _, line in body.lines() if '"' in line for value in line.split("\t"))
    return all(re.fullmatch(r'"[^"]*[^"\\]"[^"](?:.*[^"])?', each) for each in values if each.startswith('"'))


def _row_starts(body: Body, dialect: Dialect, *, is_declared: bool) -> Iterator[int]:
    earlier_values = f"(?:{dialect.value}[{dialect.separator}])*"
    closed, left_open = (
        re.compile(earlier_values + dialect.value),
        re.compile(earlier_values + dialect.opened),
    )
    start, is_open, each_is_a_row = 0, False, True
    for number, line in body.lines():
        if not is_open:
            start, each_is_a_row = number, True
            yield number
            if dialect.quote not in line and not dialect.escape:
                continue
        each_is_a_row &= not line.strip() or line.count(dialect.separator) + 1 == body.width
        text = dialect.quote + line if is_open else line
        is_open = not closed.fullmatch(text)
        if is_open and not (dialect.quote and left_open.fullmatch(text)):
            raise _misquoted(start, number, line, dialect)
        if not is_open and number > start and each_is_a_row and not is_declared:
            mend = (
                f"Lines {start} to {number} are either one row with line breaks in quotes, or a row each. "
                f"{_NO_QUOTING} If it does, set `quote: double`."
            )
            raise _fault("unclear_quote", start, mend)
    if is_open:
        raise _unclosed(start)


def _misquoted(start: int, number: int, line: str, dialect: Dialect) -> Unreadable:
    if dialect.escape and "\\" in re.sub(rf"\\[\\\"'{dialect.separator}]", "", line):
        mend = (
            "With `escape: backslash`, a backslash may only come before a quote, the separator or a backslash. "
            "If backslashes are text in this file, remove that setting. Otherwise export it as standard CSV."
        )
        return _fault("stray_escape", number, mend)
    if not dialect.escape and f"\\{dialect.quote}" in line:
        mend = (
            "A quote has a backslash before it. If that is an escape, set the source's `escape: backslash`."
        )
        return _fault("stray_quote", number, mend)
    if number > start:
        return _unclosed(start)
    mend = f"A quoted value must fill its cell, with no space before it and its own quotes doubled. {_NO_QUOTING}"
    return _fault("stray_quote", number, mend)


def _unclosed(line: int) -> Unreadable:
    mend = (
        "A quote opens here and does not close properly. Check that the file is whole. If it writes a quote "
        f"inside a value as \\\", set the source's `escape: backslash`. {_NO_QUOTING}"
    )
    return _fault("unclosed_quote", line, mend)


def _fault(rule: str, line: int, mend: str) -> Unreadable:
    return Unreadable(Fault(rule, line, None, None, mend))
