"""Erasing every value of a field that should have been masked or dropped from the start."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.history.erase.stored_rows import StoredRows
from snapshot_builder.ingest.land.erasing import Columns, Input
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.subjects import NOBODY
from snapshot_builder.store.erasures import Named, TextEdit


@dataclass(frozen=True)
class WholeField:
    """Masks every value of a field that was stored in the clear or, without a `mask`, removes it."""

    input: str
    field: Named
    mask: Callable[[pa.Array], pa.Array] | None
    # The files that an earlier erasure of this field wrote.
    done: Collection[str]

    def reads(self, input: Input, file: StoredFile) -> list[str]:
        name = input.find(self.field) if input.name == self.input and file.sha256 not in self.done else None
        return [name] if name and not (self.mask and input.fields[name].is_masked) else []

    def replacements(self, input: Input, rows: Mapping[str, pa.Array]) -> Columns:
        if (name := str(input.find(self.field))) not in rows:
            return {}
        old = rows[name]
        if not (input.fields[name].is_free_text and pa.types.is_string(old.type)):
            return {name: pa.nulls(len(old), old.type)}
        return {name: self.mask(old) if self.mask else pc.if_else(pc.is_valid(old), NOBODY, old)}

    def edits(self, stored: StoredRows) -> Iterator[TextEdit]:
        """Say what a file's cells now are, so that no contract reads them as the delivered ones."""
        if not (cells := stored.cells) or not (names := self.reads(stored.input, stored.file)):
            return
        name, path = names[0], (*stored.path, "cells")
        if name not in cells.headers:
            return
        if self.mask and stored.input.fields[name].is_free_text:
            yield TextEdit(path=(*path, "masked"), value=sorted({*cells.masked, name}))
        else:
            yield TextEdit(path=(*path, "dropped"), value=[*cells.dropped, cells.headers[name]])
            yield TextEdit(
                path=(*path, "headers"), value={n: h for n, h in cells.headers.items() if n != name}
            )
