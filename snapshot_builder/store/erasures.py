"""The journal's records of erasures. These models are a stored format: add to them, never rename."""

from typing import Any, Literal, NamedTuple

from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.words import Span, blanked


class Named(NamedTuple):
    """A field, and its name in files or in the database, by which it is known if it is renamed."""

    name: str
    origin: str


class HeldFields(Frozen):
    """A subject's fields in one input."""

    id: Named
    personal: tuple[Named, ...]
    entity: tuple[Named, ...] = ()
    within: tuple[Named, ...] = ()


class TextEdit(Frozen):
    """A change to a record's JSON that does not repeat what it removes: parts of a text to blank, or a new value."""

    path: tuple[str | int, ...]
    spans: tuple[Span, ...] = ()
    value: Any = None

    def apply(self, records: Any) -> None:
        for key in self.path[:-1]:
            records = records[key]
        records[self.path[-1]] = blanked(records[self.path[-1]], self.spans) if self.spans else self.value


class Redaction(Frozen):
    """How an earlier entry is rewritten. It keeps its digest for the chain, and its new text has `sha256`."""

    edits: tuple[TextEdit, ...]
    sha256: str


class ErasedEntities(Frozen):
    """All events of these entities are an erased person's. Each key maps to the person's marker."""

    kind: Literal["erased_entities"] = "erased_entities"
    subject: str
    input: str
    entities: dict[str, str]


class ErasureEnd(Frozen):
    """Nothing that the erasure before it replaced is left in the store."""

    kind: Literal["erasure_end"] = "erasure_end"


class Replacements(Frozen):
    """What takes the place of all that held the erased values. It holds for every earlier entry."""

    # By the digest of the old file.
    files: dict[str, StoredFile] = {}
    # By snapshot: its new manifest and, if it is pruned, the digests of its new rows.
    manifests: dict[str, str] = {}
    row_digests: dict[str, dict[str, str]] = {}
    # By table, the columns that were declared to have no NULL, and now do.
    emptied: dict[str, tuple[str, ...]] = {}
    entries: dict[int, Redaction] = {}
    # By the digest of an audit record or attachment: its new digest, and the text to write at some offsets.
    audit: dict[str, tuple[str, tuple[tuple[int, str], ...]]] = {}
