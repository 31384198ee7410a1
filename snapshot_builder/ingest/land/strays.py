"""Erased values in refused rows, whose ids may be unread and whose columns may have shifted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.engine.event_log import OFFENDS
from snapshot_builder.ingest.land.erasing import Columns, Input, as_text
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.subject_checks import identifying_fields, placing_fields


@dataclass(frozen=True)
class Strays:
    """Empties the texts of offending rows that may hold an erased value."""

    may_be_erased: Callable[[str], object]

    def reads(self, input: Input, file: StoredFile) -> list[str]:
        return [OFFENDS, *self._names(input)]

    def replacements(self, input: Input, rows: Mapping[str, pa.Array]) -> Columns:
        new = {}
        for name in (name for name in self._names(input) if name in rows and OFFENDS in rows):
            texts = pc.unique(as_text(rows[name]).filter(rows[OFFENDS])).drop_null().to_pylist()
            if found := list(filter(self.may_be_erased, texts)):
                hit = pc.and_(rows[OFFENDS], pc.is_in(rows[name], pa.array(found)))
                new[name] = pc.if_else(hit, None, rows[name])
        return new

    def _names(self, input: Input) -> list[str]:
        roles = identifying_fields(input.source) | placing_fields(input.source)
        return [name for name, each in input.fields.items() if each.is_free_text and name not in roles]
