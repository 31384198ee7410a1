"""From a folder to the files that may make each table, by their names and columns."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from snapshot_builder.drafting.answers import Answers
from snapshot_builder.drafting.files.file_names import DATA_ENDINGS, DataFile
from snapshot_builder.drafting.files.layout import (
    Piece,
    damage_as_fault,
    header_of,
    piece_of,
    refusal,
    sheet_heads,
)
from snapshot_builder.ingest.databases.selection import Remark, usable_names
from snapshot_builder.ingest.readers.batches import Unreadable, header_key
from snapshot_builder.ingest.readers.formats import require_named_format
from snapshot_builder.store.inbox import delivered_files, end_of_path
from snapshot_builder.store.objects import file_sha256

_NOTES = re.compile(
    r"(read.?me|licen[cs]e|notes?|changelog|_?metadata|manifest)\b.*\.(txt|json)", re.IGNORECASE
)
_OTHER_ENDINGS = {
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as xlsx or CSV to include it."),
    **dict.fromkeys((".zip", ".7z", ".tar", ".bz2", ".zst"), "Unpack it to include it."),
    **dict.fromkeys(
        (".sqlite", ".sqlite3", ".db"), "A database makes a project of its own: give it to --from."
    ),
}


@dataclass(eq=False)
class Group:
    name: str
    pieces: list[Piece]

    @property
    def files(self) -> list[DataFile]:
        return [piece.file for piece in self.pieces]

    @property
    def headers(self) -> list[str]:
        """Each column once, as the last file that has it names it."""
        spelt = {header_key(header): header for piece in self.pieces for header in piece.headers}
        return list(spelt.values())


@dataclass
class Folder:
    """A folder, or a single file. `exclude` loses the patterns that name files or sheets."""

    root: Path
    exclude: list[str]
    answers: Answers
    omissions: list[Remark] = field(default_factory=list)
    _used: set[str] = field(default_factory=set)

    @cached_property
    def files(self) -> list[DataFile]:
        found = delivered_files(self.root) if self.root.is_dir() else [self.root]
        base = self.root if self.root.is_dir() else self.root.parent
        names = (path.relative_to(base).as_posix().encode(errors="replace").decode() for path in found)
        return [DataFile(path, PurePosixPath(name)) for path, name in zip(found, names, strict=True)]

    @property
    def name(self) -> str:
        return end_of_path(self.root).rpartition("/")[2] if self.root.is_dir() else self.files[0].stem

    def groups(self) -> list[Group]:
        families: dict[tuple[tuple[str, ...], str | None], list[Piece]] = defaultdict(list)
        for file in self.files:
            for piece in self._pieces(file):
                families[tuple(each.casefold() for each in file.family), piece.sheet].append(piece)
        self.exclude = [pattern for pattern in self.exclude if pattern not in self._used]
        sets = [each for pieces in families.values() for each in _by_columns(self._without_copies(pieces))]
        wishes = [self._names(pieces) for pieces in sets]
        uses = Counter(names[-1].casefold() for names in wishes)
        names = [each[-1] if uses[each[-1].casefold()] == 1 else "_".join(each) for each in wishes]
        return list(map(Group, usable_names(names), sets))

    def _names(self, pieces: Sequence[Piece]) -> list[str]:
        """Return a table's name, after those of what holds it."""
        file, period = pieces[0].file, pieces[0].file.period
        is_series = len(pieces) > 1 or file.is_part or (period and (period[1] - period[0]).days == 1)
        names = [*file.family] if is_series else [*file.relative.parts[:-1], file.stem]
        return [*(names or [self._own_name]), *[str(pieces[0].sheet)][: pieces[0].is_named_by_sheet]]

    @property
    def _own_name(self) -> str:
        return re.sub(r"\W+", "_", self.name) if self.root.is_dir() else self.name

    def _pieces(self, file: DataFile) -> Iterator[Piece]:
        table, place = (file.family or [self._own_name])[-1], str(file.relative)
        if self._is_excluded(place, file.relative.name, file.stem, table):
            return
        if self.root.is_dir() and (file.ending not in DATA_ENDINGS or _NOTES.fullmatch(file.relative.name)):
            self._leave_out(place, _OTHER_ENDINGS.get(file.ending, "It is not a data file."))
            return
        try:
            with damage_as_fault():
                require_named_format(file.path)
                if file.ending in (".xlsx", ".xlsm"):
                    yield from self._sheets(file)
                    return
                piece = piece_of(file, table, self.answers)
        except Unreadable as error:
            raise refusal(place, error.faults, shlex.quote(file.relative.name)) from None
        if not piece.headers and (piece.separator or not file.path.stat().st_size):
            self._leave_out(place, "It is empty.")
        elif file.ending == ".txt" and len(piece.headers) < 2 and self.root.is_dir():
            self._leave_out(place, "It has no columns. If it is a table of one column, name it *.csv.")
        else:
            yield piece

    def _sheets(self, file: DataFile) -> Iterator[Piece]:
        if not (heads := sheet_heads(file)):
            self._leave_out(str(file.relative), "It is empty.")
        notes = [name for name, head in heads.items() if len(heads) > 1 and _is_notes(head)]
        for name, head in heads.items():
            piece = Piece(
                file, [], name if len(heads) > 1 else None, is_named_by_sheet=len(heads) - len(notes) > 1
            )
            if self._is_excluded(str(piece), name):
                continue
            if name in notes:
                self._leave_out(str(piece), "It holds notes, and no table.")
                continue
            try:
                piece.headers = header_of(head, is_sheet=True)
            except Unreadable as error:
                raise refusal(piece, error.faults, shlex.quote(piece.sheet or file.relative.name)) from None
            yield piece

    def _is_excluded(self, place: str, *names: str) -> bool:
        patterns = [
            pattern
            for pattern in self.exclude
            if any(fnmatchcase(each.lower(), pattern.lower()) or each == pattern for each in (place, *names))
        ]
        self._used.update(patterns)
        if patterns:
            self._leave_out(place, f"It matches --exclude {patterns[0]}.")
        return bool(patterns)

    def _without_copies(self, pieces: list[Piece]) -> list[Piece]:
        """Leave out what is named as a copy and is one."""
        if not any(piece.file.is_copy for piece in pieces):
            return pieces
        originals: dict[str, Piece] = {}
        copies = []
        for piece in sorted(pieces, key=lambda each: each.file.is_copy):
            original = originals.setdefault(file_sha256(piece.file.path), piece)
            if original is not piece and piece.file.is_copy:
                self._leave_out(str(piece), f"It is a copy of {original.file.relative}.")
                copies.append(piece)
        return [piece for piece in pieces if piece not in copies]

    def _leave_out(self, place: str, reason: str) -> None:
        self.omissions.append(Remark(kind="left_out", table=place, message=reason))


def _is_notes(head: Sequence[Sequence[str]]) -> bool:
    """Whether a sheet is one cell, or lines of prose."""
    rows = [cells for row in head if (cells := [cell for cell in row if cell.strip()])]
    return all(len(cells) == 1 for cells in rows) and (len(rows) < 2 or len(rows[0][0].split()) > 2)


def _by_columns(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Keep together the files with the same columns. Over time, a table may gain or lose some."""
    sets: list[tuple[set[str], list[Piece]]] = []
    for piece in pieces:
        own = set(map(header_key, piece.headers))
        may_differ = piece.file.names_a_time or piece.file.is_part
        for columns, members in sets:
            if own == columns or (may_differ and 2 * len(own & columns) > min(len(own), len(columns))):
                members.append(piece)
                break
        else:
            sets.append((own, [piece]))
    return [members for _, members in sets]
