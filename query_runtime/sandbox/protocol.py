"""What a pool and its workers say to each other: messages, each preceded by its length.

A request is marshalled, because a worker trusts its parent. A reply is JSON, because the reverse is not so.
"""

import struct
from typing import Any, Literal, NamedTuple

LENGTH = struct.Struct("!Q")
RECEIVE_BYTES = 1 << 16
MOST_ATTACHED = 8
# This version writes every value in full, so a row's size depends on its values alone.
PLAIN_MARSHAL = 2
# A chunk ends with the row that passes this size. The parent answers each with NEXT, so one at most is on its way.
CHUNK_BYTES = 1 << 19
NEXT = b"+"


class Opening(NamedTuple):
    """Comes with a descriptor, and one for each attached name, and replaces what the worker has open."""

    zone_file: bytes
    week_starts: int
    attached: tuple[str, ...] = ()


class Query(NamedTuple):
    sql: str
    parameters: dict[str, Any]
    cutoff_utc: str
    max_rows: int
    max_bytes: int
    explain: bool
    delivery: Literal["whole", "chunks", "none"] = "whole"


class Failure(Exception):
    """A query's failure inside a worker. The parent chooses the outcome by its code."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message


def framed(message: bytes) -> bytes:
    return LENGTH.pack(len(message)) + message


def missing_bytes(received: bytearray) -> int:
    """Return how many more bytes the message needs, as far as its start tells. Negative is too many."""
    if len(received) < LENGTH.size:
        return LENGTH.size - len(received)
    length: int = LENGTH.unpack_from(received)[0]
    return LENGTH.size + length - len(received)
