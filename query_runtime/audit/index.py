"""Finds records in a chain without reading it all.

Beside each chain lies an index with one entry per record: short digests of its query id and user, and its
offset. It is only a cache. It is never synced, it may lag, and one that does not fit its chain is ignored.
"""

import hashlib
import os
import struct
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from query_runtime.audit.chain import Link, lines_from, link_at, read_link
from snapshot_builder.spec.durable import open_private

ENTRY = struct.Struct("!8s8sQ")
_BLOCK_BYTES = 4096 * ENTRY.size

Filter = tuple[Literal["query_id", "user"], str]


def index_path(chain: Path) -> Path:
    return chain.with_suffix(".index")


def index_entry(query_id: str, user: str, offset: int) -> bytes:
    return ENTRY.pack(query_tag(query_id), _tag("user", user), offset)


def entry_of(link: Link, offset: int) -> bytes:
    return index_entry(link.record["query_id"], link.record["user"], offset)


def query_tag(query_id: str) -> bytes:
    return _tag("query_id", query_id)


def _tag(field: str, value: str) -> bytes:
    return hashlib.sha256(f"{field}={value}".encode(errors="surrogatepass")).digest()[:8]


def usable_index(chain: Path, file: BinaryIO) -> tuple[int, int]:
    """Return how many bytes of the index can be used, and the offset of the last line that they cover."""
    try:
        with index_path(chain).open("rb") as index:
            size = index.seek(0, os.SEEK_END) // ENTRY.size * ENTRY.size
            index.seek(max(0, size - ENTRY.size))
            last = index.read(ENTRY.size)
    except FileNotFoundError:
        return 0, 0
    if len(last) == ENTRY.size and (offset := ENTRY.unpack(last)[2]) < os.fstat(file.fileno()).st_size:
        link = link_at(file, offset)
        if link and entry_of(link, offset) == last:
            return size, offset
    return 0, 0


def unindexed_entries(file: BinaryIO, index_bytes: int, last_offset: int) -> bytes:
    """Return the entries that would bring a usable index up to date."""
    entries = bytearray()
    for offset, line in lines_from(file, last_offset):
        if (offset > last_offset or not index_bytes) and (link := read_link(line)):
            entries += entry_of(link, offset)
    return bytes(entries)


def bring_up_to_date(chain: Path) -> None:
    """Index a chain that no writer holds."""
    with chain.open("rb") as file:
        index_bytes, last_offset = usable_index(chain, file)
        entries = unindexed_entries(file, index_bytes, last_offset)
    with os.fdopen(open_private(index_path(chain), os.O_WRONLY | os.O_APPEND | os.O_CREAT), "ab") as index:
        index.truncate(index_bytes)
        index.write(entries)


def newest_links(chain: Path, wanted: Filter | None, start: bytes | None = None) -> Generator[Link]:
    """Yield the sound links that pass the filter, from the last one written or from one with a query's tag."""
    tag = _tag(*wanted) if wanted else None
    with chain.open("rb") as file:
        for block in _blocks_from_end(chain, file):
            if start:
                if (found := block.rfind(start)) < 0:
                    continue
                block, start = block[: found + ENTRY.size], None
            for offset in _offsets_from_end(block, tag):
                link = link_at(file, offset) if offset < os.fstat(file.fileno()).st_size else None
                if link and (wanted is None or link.record[wanted[0]] == wanted[1]):
                    yield link


def _blocks_from_end(chain: Path, file: BinaryIO) -> Iterator[bytes]:
    index_bytes, last_offset = usable_index(chain, file)
    yield unindexed_entries(file, index_bytes, last_offset)
    if index_bytes:
        with index_path(chain).open("rb", buffering=0) as index:
            for end in range(index_bytes, 0, -_BLOCK_BYTES):
                start = index.seek(max(0, end - _BLOCK_BYTES))
                yield index.read(end - start)


def _offsets_from_end(block: bytes, tag: bytes | None) -> Iterator[int]:
    end = len(block) // ENTRY.size * ENTRY.size
    while (found := block.rfind(tag, 0, end) if tag else end - 1) >= 0:
        end = found - found % ENTRY.size
        yield ENTRY.unpack_from(block, end)[2]
