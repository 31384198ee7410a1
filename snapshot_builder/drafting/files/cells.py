"""Reading a table's files through ingest's readers, as text, into a scratch file."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.drafting.answers import SPLITTING, Answers
from snapshot_builder.drafting.files.footers import footer_of
from snapshot_builder.drafting.files.grouping import Group
from snapshot_builder.drafting.files.layout import Piece, damage_as_fault, refusal
from snapshot_builder.engine.parquet import draft_path
from snapshot_builder.ingest.databases.secrets import looks_secret
from snapshot_builder.ingest.databases.selection import SECRET, usable_names
from snapshot_builder.ingest.readers.batches import Fault, Unreadable, header_key
from snapshot_builder.ingest.readers.formats import reader_for
from snapshot_builder.spec.fields import SourceField
from snapshot_builder.spec.sources import Source
from snapshot_builder.store.inbox import end_of_path

_NESTED = "It holds lists or bytes, which no column can."
_NO_COLUMN_HOLDS = {
    "nested_value": _NESTED,
    "binary_value": _NESTED,
    "unreadable_type": "It holds durations.",
}
_LINE, _PIECE = "line", "piece"


@dataclass
class Cells:
    """All rows of a table's files, and the settings of a source that reads them so."""

    group: Group
    scratch: Path
    # The columns that are not read, by header, with the reason.
    dropped: dict[str, str]
    path: str | None = None
    splitting: dict[str, Any] = field(default_factory=dict)
    _tables: list[pa.Table] = field(default_factory=list)

    @cached_property
    def headers(self) -> dict[str, str]:
        """Each field's name, with its header."""
        dropped = set(map(header_key, self.dropped))
        headers = [each for each in self.group.headers if header_key(each) not in dropped]
        headers += Source.model_construct(path=self.path).path_fields
        return dict(zip(usable_names(list(map(field_name, headers))), headers, strict=True))

    def drop(self, header: str, reason: str) -> None:
        self.dropped[header] = reason
        self.__dict__.pop("headers", None)

    def source(self, fields: Mapping[str, SourceField], encoding: str | None = None) -> Source:
        pieces, named = self.group.pieces, {}
        for name, header in self.headers.items():
            is_same = header_key(header) == header_key(name)
            named[name] = fields[name] if is_same else fields[name].model_copy(update={"header": header})
        return Source(
            fields=named,
            drop=tuple(self.dropped),
            path=self.path,
            table=pieces[0].sheet,
            **{**self.splitting, "encoding": encoding or pieces[-1].encoding},
        )

    def read(self, answers: Answers) -> None:
        """Read until the settings suit every file. A fault that names a setting can add it."""
        name, pieces = self.group.name, self.group.pieces
        self.splitting = {key: value for key in SPLITTING if (value := answers.given(key, name))}
        self.splitting["footer"] = (self.splitting["footer"],) if "footer" in self.splitting else ()
        read_with: dict[Piece, Source] = {}
        positions = {piece: index for index, piece in enumerate(pieces)}
        tables: dict[Piece, pa.Table] = {}
        while stale := [piece for piece in pieces if read_with.get(piece) != self._as_text(piece)]:
            for piece in stale:
                source = self._as_text(piece)
                try:
                    with damage_as_fault():
                        tables[piece], faults = self._read(piece, source, positions[piece])
                    footer = footer_of(tables[piece], faults, self.headers, piece)
                    if new := [each for each in footer if each not in self.splitting["footer"]]:
                        self.splitting["footer"] += tuple(new)
                    elif faults:
                        raise Unreadable(*faults)
                    else:
                        read_with[piece] = source
                except Unreadable as error:
                    if not self._mend(piece, error.faults[0]):
                        raise self.refusal(piece, error.faults[0]) from None
        self._tables = [tables[piece] for piece in pieces]

    def refusal(self, piece: Piece, fault: Fault) -> Exception:
        whole = piece.sheet or piece.file.relative.name
        is_of_column = fault.field in self.headers and fault.rule != "repeated_column"
        return refusal(
            piece,
            [fault],
            shlex.quote(f"{self.group.name}.{fault.field}" if is_of_column else whole),
            self.group.name,
        )

    @property
    def table(self) -> pa.Table:
        """`text:FIELD` and `kind:FIELD`, with each row's `line` and `piece`."""
        return pa.concat_tables(self._tables)

    def _as_text(self, piece: Piece) -> Source:
        return self.source(dict.fromkeys(self.headers, SourceField(type="text")), piece.encoding)

    def _read(self, piece: Piece, source: Source, index: int) -> tuple[pa.Table, list[Fault]]:
        names = [f"{part}:{name}" for name in source.fields for part in ("text", "kind")]
        schema = pa.schema(
            [(_LINE, pa.int64()), (_PIECE, pa.int32()), *((name, pa.string()) for name in names)]
        )
        from_path = source.path_values(end_of_path(piece.file.path)) or {}
        faults: list[Fault] = []
        with pa.ipc.new_file(str(path := draft_path(self.scratch, "arrow")), schema) as output:
            for batch in reader_for(piece.file.path)(piece.file.path, source):
                count, none = len(batch.lines), pa.nulls(len(batch.lines), pa.string())
                faults += batch.broken[:100]
                faults += _faults(batch.lines, batch.fields, batch.breaches)
                texts = batch.fields | {
                    n: pa.repeat(pa.scalar(v, pa.string()), count) for n, v in from_path.items()
                }
                columns = [each.get(name, none) for name in source.fields for each in (texts, batch.kinds)]
                numbers = pa.repeat(pa.scalar(index, pa.int32()), count)
                output.write_batch(pa.record_batch([batch.lines, numbers, *columns], schema=schema))
        with pa.memory_map(str(path)) as mapped:
            return pa.ipc.open_file(mapped).read_all(), faults

    def _mend(self, piece: Piece, fault: Fault) -> bool:
        header = self.headers.get(fault.field or "", fault.field)
        if header and fault.rule in _NO_COLUMN_HOLDS and header not in self.dropped:
            self.drop(header, _NO_COLUMN_HOLDS[fault.rule])
        elif header and fault.rule == "unknown_column" and header not in piece.headers:
            piece.headers.append(header)
            self.__dict__.pop("headers", None)
            if looks_secret(header, ""):
                self.drop(header, SECRET)
        else:
            return False
        return True


def field_name(header: str) -> str:
    """Name a column as its header does, but on one line and without the dots of a record."""
    if unnamed := re.fullmatch(r"Unnamed: ([0-9]+)|__index_level_([0-9]+)__", header):
        return f"column_{int(unnamed[1] or unnamed[2]) + 1}"
    return re.sub(r"(?<=\w)\.(?=\w)", "_", " ".join(header.replace("\ufeff", "").split()))


def _faults(lines: pa.Array, texts: Mapping[str, pa.Array], breaches: Any) -> Iterator[Fault]:
    for name, (rule, rows, mend) in breaches:
        row = pc.index(rows, True).as_py()
        yield Fault(rule, lines[row].as_py(), name, texts[name][row].as_py(), mend)
