"""Users from a CSV file with a row for each grant. A mistake in a user's rows is that user's alone."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from snapshot_builder.spec.errors import Invalid, listing, suggestion
from snapshot_builder.spec.grants import EVERYTHING
from snapshot_builder.spec.policy_file import POLICY_FILE, PolicyFile, ValueRules
from snapshot_builder.spec.problems import unknown_names
from snapshot_builder.spec.standing import Granted, Place, Standing, Written

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
# A command asks for a few users. After that many searches it is quicker to read every row once.
_MOST_SEARCHES = 20
_USER, _ROLE, _IDENTITIES = "user", "role", "identities"
_NOTE = "#"


class _Row(NamedTuple):
    line: int
    cells: list[str]
    fault: str | None = None


class UserTable:
    """A user's rows are found and checked only when that user is asked for, so a command starts quickly."""

    def __init__(self, path: Path, content: bytes, file: PolicyFile, rules: ValueRules) -> None:
        self.path, self._file, self._rules = path, file, rules
        if b"\0" in content:
            raise self._error("It is not UTF-8 text, or is half written. Save it as CSV in UTF-8.")
        # A byte that is not UTF-8 spoils only its own row.
        lines = io.StringIO(content.decode("utf-8-sig", "replace"), newline=None).readlines()
        start, self._delimiter, self._header = self._find_header(lines)
        self._at = self._positions(start + 1)
        self._lines, self._start = lines, start + 1
        self._searches_left = _MOST_SEARCHES
        self._unended = None if lines[-1].endswith("\n") else lines[-1]
        # Where a row can span lines, only reading all of them tells where each begins.
        is_plain = b'"' not in content and max(map(len, lines)) < csv.field_size_limit()
        self._all_rows = None if is_plain or self._has_a_row_a_line() else self._read_all()

    def __contains__(self, name: str) -> bool:
        return bool(name and self._rows_of(name))

    def __iter__(self) -> Iterator[str]:
        return filter(None, self._rows)

    def rows_without_user(self) -> list[int]:
        return [row.line for row in self._rows_of("") if any(cell.strip() for cell in row.cells)]

    @cached_property
    def users_by_identity(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self if _IDENTITIES in self._at else ():
            for identity in self._identities(self._rows[name]):
                found.setdefault(identity, []).append(name)
        return found

    def values(self, dimension: str) -> set[str]:
        return {self._cell(row, dimension) for rows in self._rows.values() for row in rows} - {"", EVERYTHING}

    def standing(self, name: str) -> Standing:
        rows = self._rows_of(name)
        for row in rows:
            if fault := self._shape_fault(row) or self._cell_fault(name, row, rows[0]):
                return Standing.denied(name, "bad_user", f"{self.path}, line {row.line}: {fault}")
        role, granted = self._cell(rows[0], _ROLE), []
        for row in rows:
            cells = {each: self._cell(row, each) for each in self._rules.dimensions}
            grant: Written = {
                each: EVERYTHING if cell == EVERYTHING else (cell,) for each, cell in cells.items()
            }
            granted.append(Granted(grant, Place(line=row.line)))
        return Standing.of(name, role, Place(line=rows[0].line), granted, self._identities(rows))

    @property
    def _rows(self) -> dict[str, list[_Row]]:
        if self._all_rows is None:
            self._all_rows = self._read_all()
        return self._all_rows

    def _rows_of(self, name: str) -> list[_Row]:
        found = self._search(name)
        return (self._rows if found is None else found).get(name, [])

    def _users_with(self, identity: str) -> list[str]:
        if (found := self._search(identity)) is None:
            return self.users_by_identity[identity]
        return [name for name, rows in found.items() if name and identity in self._identities(rows)]

    def _search(self, text: str) -> dict[str, list[_Row]] | None:
        """Read just the lines that hold a text. Return None if it takes all rows, or they are read already."""
        self._searches_left -= 1
        if self._all_rows is not None or self._searches_left < 0 or not text or '"' in text:
            return None
        numbers = [n for n, line in enumerate(self._lines, 1) if text in line and n > self._start]
        return self._by_user(map(_Row, numbers, self._reader(self._lines[n - 1] for n in numbers)))

    def _read_all(self) -> dict[str, list[_Row]]:
        return self._by_user(self._read(self._lines, self._start))

    def _by_user(self, rows: Iterable[_Row]) -> dict[str, list[_Row]]:
        found: dict[str, list[_Row]] = {}
        for row in rows:
            name = self._cell(row, _USER)
            # Files that were joined end to end repeat their header.
            if name[-4:].lower() != _USER or list(map(_folded, row.cells)) != self._header:
                found.setdefault(name, []).append(row)
        return found

    def _has_a_row_a_line(self) -> bool:
        try:
            rows = sum(1 for _ in self._reader(self._lines[self._start :]))
        except csv.Error:
            return False
        return rows == len(self._lines) - self._start

    def _reader(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)

    def _cell(self, row: _Row, column: str) -> str:
        at = self._at.get(column)
        return row.cells[at].strip() if at is not None and at < len(row.cells) else ""

    def _identities(self, rows: Sequence[_Row]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (self._cell(row, _IDENTITIES) for row in rows))))

    def _shape_fault(self, row: _Row) -> str | None:
        if row.fault:
            return row.fault
        if row.line == len(self._lines) and self._unended is not None and not self._ends_whole(row):
            return (
                "The file ends without a line break, so the last value of this row may be cut short. "
                "If it is whole, end the line."
            )
        if len(row.cells) <= max(self._at.values()):
            return f"The row has only {len(row.cells)} cells. Give it one for each column."
        for at, cell in enumerate(row.cells):
            column = self._header[at] if at < len(self._header) else ""
            if not column and cell.strip():
                return f"{cell[:60]!r} is in no column. Give each grant a row of its own."
            if not column.startswith(_NOTE) and "\ufffd" in cell:
                return "The row is not UTF-8 text. Save the file as CSV in UTF-8."
            if not column.startswith(_NOTE) and "\n" in cell.strip():
                return "A cell holds a line break. Close its quotes, and give each grant a row of its own."
        return None

    def _ends_whole(self, row: _Row) -> bool:
        """Whether the file's last cell cannot be the start of another value: T1 may be what is left of T12."""
        assert self._unended is not None
        at, cell = len(row.cells) - 1, row.cells[-1].strip()
        if at == self._at[_ROLE]:
            return not any(role != cell and role.startswith(cell) for role in self._file.roles)
        is_quoted = self._unended.endswith(f'"{row.cells[-1]}"')
        return at not in self._at.values() or not cell or is_quoted

    def _cell_fault(self, name: str, row: _Row, first: _Row) -> str | None:
        role, identity = self._cell(row, _ROLE), self._cell(row, _IDENTITIES)
        if fault := self._file.name_fault(name):
            return fault
        if name in self._file.users:
            return f"{POLICY_FILE} has this user too. Keep them in one place."
        if not role:
            return "The role is empty. Repeat it on each of the user's rows."
        for problem in unknown_names((), [role], self._file.roles, "role"):
            return problem.message
        if role != (other := self._cell(first, _ROLE)):
            return f"The role is {role!r} here and {other!r} on line {first.line}. A user has one role."
        for dimension in self._rules.dimensions:
            if not (value := self._cell(row, dimension)):
                return f"{dimension} is empty. Give one value, or * for all."
            if value != EVERYTHING and (fault := self._rules.fault(dimension, value)):
                return fault
        if identity:
            others = [self._file.users_by_identity.get(identity), *self._users_with(identity)]
            if sharing := [each for each in others if each not in (None, name)]:
                return f"{sharing[0]!r} has the identity {identity!r} too. Keep it for one."
        return None

    def _find_header(self, lines: Sequence[str]) -> tuple[int, str, list[str]]:
        for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
            for delimiter in _DELIMITERS:
                cells = list(map(_folded, _split(line, delimiter)))
                if _USER in cells and _ROLE in cells:
                    return index, delimiter, cells
        wanted = ",".join([_USER, _ROLE, *self._rules.dimensions])
        raise self._error(f"It has no header. Start it with the line: {wanted}")

    def _positions(self, line: int) -> dict[str, int]:
        names = [_USER, _ROLE, *self._rules.dimensions]
        known = {_folded(name): name for name in (_IDENTITIES, *names)}
        if len(known) <= len(names):
            raise self._error(
                "A scope dimension has the name of another of its columns. Rename the dimension."
            )
        positions: dict[str, int] = {}
        for at, cell in enumerate(self._header):
            if not cell or cell.startswith(_NOTE):
                continue
            if cell not in known:
                # Passed over, a column that was meant as a limit would limit nothing.
                mend = (
                    suggestion(cell, known.values()) or f" If it is only a note, name it {_NOTE}{cell[:60]}."
                )
                raise self._error(f"The column {cell[:60]!r} on line {line} is no scope dimension.{mend}")
            if positions.setdefault(known[cell], at) != at:
                raise self._error(f"Line {line} has the column {cell!r} twice. Keep one of them.")
        if missing := [name for name in names if name not in positions]:
            raise self._error(
                f"Line {line} has no column {listing(missing)}. Add it, with a value or * in each row."
            )
        return positions

    def _read(self, lines: Sequence[str], done: int) -> Iterator[_Row]:
        while done < len(lines):
            start = done
            reader = self._reader(islice(lines, start, None))
            try:
                for cells in reader:
                    first, done = done + 1, start + reader.line_num
                    if done > first and done == len(lines) and self._unended is not None:
                        yield _Row(
                            first, cells, "The file ends without a line break. If it is whole, end the line."
                        )
                    else:
                        yield _Row(first, cells)
            except csv.Error:
                fault = "A quote is not closed, or text follows a closing one. Mend the quotes."
                if start + reader.line_num > done + 1 and any(c.startswith(_NOTE) for c in self._header):
                    # The next lines may be the rest of a note, which must never be read as grants.
                    raise self._error(f"Line {done + 1}: {fault}") from None
                yield _Row(done + 1, _split(lines[done], self._delimiter), fault)
                done += 1

    def _error(self, problem: str) -> Invalid:
        return Invalid("bad_policy", f"{self.path}: {problem}")


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.replace("\ufeff", "").strip().casefold())
