"""Which stored files the journal and the manifests refer to."""

from collections.abc import Iterator

from pydantic import BaseModel

from snapshot_builder.spec.manifest import Manifest, StoredFile
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Record


def names_in(record: Record | Manifest) -> Iterator[str]:
    """Yield the names of the objects that a record or a manifest refers to directly."""
    for field in ("contract", "manifest"):
        if sha256 := getattr(record, field, None):
            yield f"{sha256}.json"
    yield from (f"{file.sha256}.parquet" for file in _files_in(record))


def _files_in(value: object) -> Iterator[StoredFile]:
    if isinstance(value, StoredFile):
        yield value
    elif isinstance(value, BaseModel | dict | tuple):
        members = (
            vars(value).values()
            if isinstance(value, BaseModel)
            else value.values()
            if isinstance(value, dict)
            else value
        )
        for member in members:
            yield from _files_in(member)


def journal_objects(history: History) -> set[str]:
    """Name all that the journal refers to. None of it is ever deleted: any past state can be folded again."""
    return {name for entry in history.entries for record in entry.records for name in names_in(record)}
