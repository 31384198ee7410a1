"""What stands for a file's bytes in a frame: a digest of its cells.

It does not depend on the library, the batches, the order of columns, or the width and unit of a type. It is stored
with deliveries, so it must never change.
"""

import hashlib
import json

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers import kinds
from snapshot_builder.ingest.readers.arrow_columns import text_column
from snapshot_builder.ingest.readers.batches import INDEX_NAMES, Unreadable
from snapshot_builder.ingest.readers.columns import Column


class FrameDigest:
    def __init__(self, schema: pa.Schema) -> None:
        self._rows = 0
        self._columns = {
            at: (each.name, hashlib.sha256(), hashlib.sha256())
            for at, each in enumerate(schema)
            if not (each.name in INDEX_NAMES and pa.types.is_integer(each.type))
        }

    def add(self, rows: pa.Table) -> None:
        self._rows += rows.num_rows
        for at, (name, lengths, contents) in self._columns.items():
            for values in rows.column(at).chunks:
                cells = _cells(values, name)
                sizes = pc.binary_length(cells)
                lengths.update(sizes.buffers()[1][: 4 * len(sizes)])
                contents.update(
                    pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "")[0].as_buffer()
                )

    def hexdigest(self) -> str:
        parts = sorted((name, a.hexdigest(), b.hexdigest()) for name, a, b in self._columns.values())
        return hashlib.sha256(json.dumps(["frame", parts]).encode()).hexdigest()

    def of_body(self) -> str | None:
        """Digest the cells without the columns' names, if there are any."""
        parts = [(a.hexdigest(), b.hexdigest()) for _, a, b in self._columns.values()]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest() if self._rows else None


def _cells(values: pa.Array, name: str) -> pa.Array:
    """Spell each cell after a letter for its kind, since the text 1.500 and that number may be read differently."""
    try:
        column = text_column(values, name)
    except Unreadable:
        # No field can read such a column whole, yet it tells one delivery from another.
        text = pa.array([None if cell is None else ascii(cell) for cell in _plain(values)], pa.string())
        column = Column(text, pa.nulls(len(text), pa.string()))
    # Empty text is read as NULL.
    text = pc.if_else(pc.equal(column.text, ""), None, column.text)
    is_time = pc.equal(column.kinds, kinds.TIME)
    if is_time.true_count:
        text = pc.if_else(pc.fill_null(is_time, False), _without_padding(text), text)
    letters = pc.fill_null(pc.if_else(is_time, "t", "n"), "s")
    return pc.fill_null(pc.binary_join_element_wise(letters, text, ""), "")


def _plain(values: pa.Array) -> list[object]:
    # As Python objects, nanoseconds need pandas.
    cells: list[object] = (
        values.cast(pa.int64()) if pa.types.is_duration(values.type) else values
    ).to_pylist()
    return cells


def _without_padding(times: pa.Array) -> pa.Array:
    bare = pc.ascii_rtrim(times, "Z")
    bare = pc.if_else(pc.match_substring(bare, "."), pc.ascii_rtrim(pc.ascii_rtrim(bare, "0"), "."), bare)
    return pc.binary_join_element_wise(bare, pc.if_else(pc.ends_with(times, "Z"), "Z", ""), "")
