"""The digest by which a replay is compared with the first answer."""

import hashlib
import heapq
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import IO

from query_runtime.results import Value

_RUN_BYTES = 96 * 2**20
# What a string takes in a list, beside its characters.
_LINE_OVERHEAD_BYTES = 60
_LINES_AT_ONCE = 512


def result_digest(rows: Iterable[Sequence[Value]], *, ordered: bool) -> str:
    """Return the SHA-256 of rows as a sequence, or as a multiset.

    Each row is a line, written as `ascii` writes a list. That keeps types apart, and unlike `repr` it does
    not depend on Python's Unicode tables.
    """
    lines = list(map(ascii, map(list, rows)))
    if not ordered:
        lines.sort()
    return hashlib.sha256("\n".join([_heading(ordered), *lines]).encode()).hexdigest()


class RowDigest:
    """The same digest in bounded memory: unordered rows are sorted in runs on disk, and merged."""

    def __init__(self, scratch: Path | None, run_bytes: int = _RUN_BYTES) -> None:
        self._scratch, self._run_bytes = scratch, run_bytes
        self._in_order = hashlib.sha256(_heading(True).encode())
        self._lines: list[str] = []
        self._held_bytes = 0
        self._runs: list[IO[str]] = []
        self._files = ExitStack()

    def add(self, rows: Iterable[Sequence[Value]], *, ordered: bool) -> None:
        lines = list(map(ascii, map(list, rows)))
        if ordered:
            self._in_order.update("\n".join(["", *lines]).encode())
            return
        self._lines += lines
        self._held_bytes += sum(map(len, lines)) + _LINE_OVERHEAD_BYTES * len(lines)
        if self._held_bytes > self._run_bytes:
            self._spill()

    def hexdigest(self, *, ordered: bool) -> str:
        if ordered:
            return self._in_order.hexdigest()
        self._lines.sort()
        runs = (map(str.rstrip, run) for run in self._runs)
        lines, digest = heapq.merge(self._lines, *runs), hashlib.sha256(_heading(False).encode())
        while some := list(islice(lines, _LINES_AT_ONCE)):
            digest.update("\n".join(["", *some]).encode())
        return digest.hexdigest()

    def close(self) -> None:
        self._lines = []
        self._files.close()

    def _spill(self) -> None:
        run = self._files.enter_context(tempfile.TemporaryFile("w+", encoding="ascii", dir=self._scratch))  # noqa: SIM115
        self._lines.sort()
        for start in range(0, len(self._lines), _LINES_AT_ONCE):
            run.write("\n".join([*self._lines[start : start + _LINES_AT_ONCE], ""]))
        run.seek(0)
        self._runs.append(run)
        self._lines, self._held_bytes = [], 0


def _heading(ordered: bool) -> str:
    return "ordered" if ordered else "unordered"
