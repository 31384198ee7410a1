"""Reading the journal as its erasures leave it, so that no past state leads back to an erased value."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.store.erasures import Replacements, TextEdit
from snapshot_builder.store.records import Entry, Erasure, Pruning, Publication, Record, Restoration


def amended(entries: Sequence[Entry], done: int) -> list[Entry]:
    """Apply each erasure after the first `done` entries to all that comes before it."""
    later, found = _Later(), []
    for entry in reversed(entries):
        found.append(later.entry(entry))
        if entry.number > done and isinstance(erasure := found[-1].records[0], Erasure):
            later.add(erasure.replaced)
    return found[::-1]


class _Later:
    """What the erasures after some entry add up to. They are added last first."""

    def __init__(self) -> None:
        self._files: dict[str, StoredFile] = {}
        self._manifests: dict[str, list[str]] = {}
        self._row_digests: dict[str, dict[str, str]] = {}
        self._edits: dict[int, list[TextEdit]] = {}

    def add(self, replaced: Replacements) -> None:
        self._files |= replaced.files
        self._row_digests = replaced.row_digests | self._row_digests
        for name, manifest in replaced.manifests.items():
            self._manifests.setdefault(name, []).insert(0, manifest)
        for number, redaction in replaced.entries.items():
            self._edits.setdefault(number, [])[:0] = redaction.edits

    def entry(self, entry: Entry) -> Entry:
        records = list(entry.records)
        if edits := self._edits.get(entry.number):
            dumped: dict[Any, Any] = {
                e.path[0]: records[int(e.path[0])].model_dump(mode="json") for e in edits
            }
            for edit in edits:
                edit.apply(dumped)
            for index, fields in dumped.items():
                records[index] = type(records[index]).model_validate(fields)
        return entry.model_copy(update={"records": tuple(map(self._record, records))})

    def _record(self, record: Record) -> Record:
        if isinstance(record, Publication | Restoration) and (later := self._manifests.get(record.snapshot)):
            if isinstance(record, Restoration):
                return record.model_copy(update={"manifest": later[-1]})
            former = (*record.former_manifests, record.manifest, *later[:-1])
            return record.model_copy(update={"manifest": later[-1], "former_manifests": former})
        if isinstance(record, Pruning) and record.snapshot in self._row_digests:
            return record.model_copy(update={"row_digests": self._row_digests[record.snapshot]})
        return with_files(record, self._files) if self._files else record


def with_files(value: Any, files: Mapping[str, StoredFile]) -> Any:
    """Return a record, or a part of one, with other files in the place of some. Without any it is the same object."""
    if isinstance(value, StoredFile):
        return files.get(value.sha256, value)
    if not isinstance(value, BaseModel | dict):
        return value
    old = value if isinstance(value, dict) else vars(value)
    new = {key: found for key, each in old.items() if (found := with_files(each, files)) is not each}
    if not new:
        return value
    return value | new if isinstance(value, dict) else value.model_copy(update=new)
