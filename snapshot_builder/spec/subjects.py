"""The part of a contract that says whose personal data can be erased, and what takes its place."""

import hashlib

from pydantic import Field

from snapshot_builder.spec.model import Frozen, Name, Names

# What stands for an erased person's text. It is the same wherever they appear, so keys and joins still hold.
MARKER_PATTERN = "^erased-[0-9a-f]{20}$"
_MARKER_START = "erased-"
# What stands for the text of a field that was erased whole.
NOBODY = _MARKER_START + "0" * 20


class Holding(Frozen):
    """What one source, or one table of a database, holds about a kind of person."""

    id: Name = Field(description="The field that names the person. It stays unless it is `personal` too.")
    within: Names = Field((), description="The fields within which the id is unique, such as a tenant's.")
    personal: Names = Field(min_length=1, description="The fields whose values are erased.")


def marker_of(salt: str, subject: str, id: str) -> str:
    """An id that is a marker already is its own."""
    if id.startswith(_MARKER_START) and len(id) == len(_MARKER_START) + 20:
        return id
    return _MARKER_START + hashlib.sha256(f"{salt} {subject} {id}".encode(errors="replace")).hexdigest()[:20]
