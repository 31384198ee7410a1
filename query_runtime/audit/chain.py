"""A hash chain: a JSON Lines file in which each line holds a record and the digest of the line before.

    {"digest":"<SHA-256 of the rest of this line>","number":1,"previous":"<digest>","record":{...}}

The rest starts at `"number"` and leaves out the newline. Before the first line stands the SHA-256 of the
chain's name, so a chain cannot pass for another.
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

SUFFIX = ".jsonl"
# In a shared store, a second continuation of one chain has this and a suffix after the chain's name.
COPY_MARK = "-"
_START = b'{"digest":"%b",'
# How a line starts once an erasure has rewritten it. Only `verify` can check it, against the journal.
ERASED_START = b'{"erased":"'
_START_BYTES = len(_START % (b"0" * 64))


class Link(NamedTuple):
    digest: str
    number: int
    previous: str
    record: dict[str, Any]
    is_erased: bool = False


def chain_paths(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.suffix == SUFFIX)
    except FileNotFoundError:
        return []


def origin_digest(path: Path) -> str:
    return hashlib.sha256(path.stem.partition(COPY_MARK)[0].encode(errors="surrogateescape")).hexdigest()


def make_line(number: int, previous: str, record: bytes) -> tuple[str, bytes]:
    """Return the digest and the line."""
    rest = b'"number":%d,"previous":"%b","record":%b}' % (number, previous.encode(), record)
    digest = hashlib.sha256(rest).hexdigest()
    return digest, _START % digest.encode() + rest + b"\n"


def read_link(line: bytes) -> Link | None:
    """Return what a line holds, or None if it fails its digest or is no record."""
    rest = line[_START_BYTES:].removesuffix(b"\n")
    is_erased = line.startswith(ERASED_START)
    if not is_erased and line[:_START_BYTES] != _START % hashlib.sha256(rest).hexdigest().encode():
        return None
    try:
        fields = json.loads(line)
        link = Link(fields.pop("erased" if is_erased else "digest"), **fields, is_erased=is_erased)
        found = (link.number, link.previous, link.record["query_id"], link.record["user"])
    except (ValueError, TypeError, KeyError):
        return None
    return link if tuple(map(type, found)) == (int, str, str, str) else None


def stated_digest(line: bytes) -> str:
    return line[len(ERASED_START) : len(ERASED_START) + 64].decode(errors="replace")


def lines_from(file: BinaryIO, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield each line with its offset, but not a last one that its writer has not finished."""
    file.seek(offset)
    for line in file:
        if not line.endswith(b"\n"):
            # A whole record is never taken for a torn one, even if its newline is gone or changed.
            if read_link(line) or read_link(line[:-1]):
                yield offset, line
            return
        yield offset, line
        offset += len(line)


def link_at(file: BinaryIO, offset: int) -> Link | None:
    file.seek(offset)
    return read_link(file.readline())
