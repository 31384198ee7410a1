"""A frame, held so that it can be read as often as a file can.

A stream may be readable only once and larger than memory, and its digest is needed before it is landed. So it is
spooled to disk. That copy still has the masked and dropped columns, and is therefore encrypted under a key that
exists only in this process.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import pyarrow as pa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from snapshot_builder.ingest.land.frame_digest import FrameDigest
from snapshot_builder.ingest.readers.arrow_columns import read_arrow
from snapshot_builder.ingest.readers.batches import TextBatch
from snapshot_builder.ingest.readers.columns import BATCH_ROWS
from snapshot_builder.ingest.readers.dataframes import open_stream
from snapshot_builder.spec.errors import Invalid, StillframeError
from snapshot_builder.spec.sources import Source

_LONGEST_NAME = 255
_BATCH_BYTES = 32 * 2**20


class _Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._cipher = AESGCM(AESGCM.generate_key(256))
        self._places: list[tuple[int, int]] = []

    def add(self, rows: pa.Table) -> None:
        plain = pa.BufferOutputStream()
        with pa.ipc.new_stream(plain, rows.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as out:
            out.write_table(rows)
        sealed = self._cipher.encrypt(len(self._places).to_bytes(12), plain.getvalue().to_pybytes(), None)
        self._places.append((self._file.tell(), len(sealed)))
        self._file.write(sealed)
        self._file.flush()

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for number, (start, size) in enumerate(self._places):
            sealed = os.pread(self._file.fileno(), size, start)
            yield from pa.ipc.open_stream(self._cipher.decrypt(number.to_bytes(12), sealed, None))


@dataclass(frozen=True, eq=False)
class Frame:
    name: str
    sha256: str
    body_sha256: str | None
    size_bytes: int
    schema: pa.Schema
    _spool: _Spool = field(repr=False)

    def __str__(self) -> str:
        return self.name

    def read(self, source: Source) -> Iterator[TextBatch]:
        return read_arrow(self.schema, lambda _: self._spool, source)


@dataclass(frozen=True)
class OwnDelivery:
    """A frame that is stored even if another name has delivered the same cells, as that one may be replaced."""

    frame: object


@contextmanager
def spooled(frame: object, name: str | None, folder: Path) -> Iterator[Frame]:
    """Read a frame to its end. If that fails nothing is recorded, as for a file that cannot be opened."""
    if name is not None:
        _check_name(name)
    with tempfile.TemporaryFile(dir=folder) as file:
        spool, size_bytes = _Spool(file), 0
        with _failures_explained():
            schema, batches = open_stream(frame.frame if isinstance(frame, OwnDelivery) else frame)
        digest = FrameDigest(schema)
        for rows in _evenly(batches):
            with _failures_explained():
                digest.add(rows)
            spool.add(rows)
            size_bytes += rows.nbytes
        sha256 = digest.hexdigest()
        if isinstance(frame, OwnDelivery):
            sha256 = hashlib.sha256(f"{sha256} {name}".encode()).hexdigest()
        yield Frame(name or f"frame-{sha256[:12]}", sha256, digest.of_body(), size_bytes, schema, spool)


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > _LONGEST_NAME or not name.isprintable():
        raise Invalid(
            "bad_name", f"A frame's name is up to {_LONGEST_NAME} printable characters, such as 'load-17'."
        )
    if re.fullmatch("[dr][0-9]+", name):
        raise Invalid(
            "bad_name", f"Corrections would take {name!r} for a delivery's id. Name it 'load-{name}'."
        )


def _evenly(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Join small batches and split large ones, since each becomes a row group."""
    held: list[pa.RecordBatch] = []
    rows = size_bytes = 0
    with _failures_explained():
        for batch in batches:
            step = max(1, min(BATCH_ROWS, _BATCH_BYTES * batch.num_rows // (batch.nbytes or 1)))
            for start in range(0, batch.num_rows, step):
                held.append(piece := batch.slice(start, step))
                rows += piece.num_rows
                size_bytes += batch.nbytes * piece.num_rows // batch.num_rows
                if rows >= BATCH_ROWS or size_bytes >= _BATCH_BYTES:
                    yield _joined(held)
                    held, rows, size_bytes = [], 0, 0
        if held:
            yield _joined(held)


def _joined(batches: list[pa.RecordBatch]) -> pa.Table:
    table = pa.Table.from_batches(batches)
    for at, each in enumerate(table.schema):
        # Arrow cannot read such a dictionary back from the spool.
        if pa.types.is_dictionary(each.type) and isinstance(each.type.value_type, pa.BaseExtensionType):
            decoded = pa.chunked_array([chunk.dictionary_decode() for chunk in table.column(at).chunks])
            table = table.set_column(at, each.name, decoded)
    try:
        return table.combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # Some dictionaries cannot be merged.
        return table


@contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except StillframeError:
        raise
    except Exception as error:
        # The stream runs its maker's code, which may raise anything.
        raise Invalid(
            "unreadable_frame",
            f"The frame cannot be read to its end as a table, so nothing was ingested. {str(error)[:300]}",
        ) from error
