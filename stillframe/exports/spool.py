"""An export's rows, held on disk from the sandbox until they are read."""

import os
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import PrivateAttr

from query_runtime.frames.arrays import best_type, converted, possible_types, stored
from query_runtime.frames.tables import schema_of
from query_runtime.results import ExportResult, Result, ResultColumn, Value

_ROWS_AT_ONCE = 2**15


class Spool:
    """Its file has no name, so it goes with this object or with the process, however that ends.

    A column's type is known only after its last value. So each chunk is stored in its own types.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._descriptor: int | None = None
        self._places: list[tuple[int, int]] = []
        self._possible: dict[int, set[pa.DataType]] = {}

    def add(self, chunk: list[list[Value]], columns: Sequence[ResultColumn]) -> None:
        arrays = list(map(stored, chunk, columns))
        for at, (array, column) in enumerate(zip(arrays, columns, strict=True)):
            if (own := possible_types(array, column)) is not None:
                self._possible[at] = self._possible.get(at, own) & own
        batch, data = pa.record_batch(arrays, [""] * len(arrays)), pa.BufferOutputStream()
        with pa.ipc.new_stream(data, batch.schema) as stream:
            stream.write_batch(batch)
        self._write(data.getvalue())

    def _write(self, data: pa.Buffer) -> None:
        if self._descriptor is None:
            with tempfile.TemporaryFile(dir=self._folder) as file:
                self._descriptor = os.dup(file.fileno())
            weakref.finalize(self, os.close, self._descriptor)
        with os.fdopen(self._descriptor, "ab", closefd=False) as file:
            self._places.append((file.tell(), data.size))
            file.write(data)

    def types(self, columns: Sequence[ResultColumn]) -> list[pa.DataType]:
        return [best_type(self._possible.get(at), column) for at, column in enumerate(columns)]

    def __iter__(self) -> Iterator[list[pa.Array]]:
        for start, size in self._places:
            assert self._descriptor is not None
            yield pa.ipc.open_stream(os.pread(self._descriptor, size, start)).read_next_batch().columns


class Export(ExportResult):
    """The result of an export. Its `rows` are None: they are on disk, and can be read any number of times."""

    _spool: Spool = PrivateAttr()

    @classmethod
    def of(cls, result: ExportResult, spool: Spool) -> "Export":
        export = cls.model_construct(**dict(result))
        export._spool = spool if result.error is None else Spool(None)
        return export

    def require_whole(self) -> None:
        if self.error:
            raise self.failure()

    def chunks(self) -> Iterator[list[pa.Array]]:
        self.require_whole()
        return iter(self._spool)

    def to_reader(self) -> pa.RecordBatchReader:
        """Return the rows as a stream of Arrow batches, of which one at a time is in memory."""
        types = self._spool.types(self.columns)
        schema = schema_of(self, types)
        batches = (
            pa.record_batch(list(map(converted, chunk, types)), schema=schema) for chunk in self.chunks()
        )
        return pa.RecordBatchReader.from_batches(schema, batches)

    def to_arrow(self) -> pa.Table:
        return self.to_reader().read_all()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.to_reader().__arrow_c_stream__(requested_schema)


def _stored_columns(rows: Sequence[Sequence[Value]], columns: Sequence[ResultColumn]) -> list[pa.Array]:
    return [stored([row[at] for row in rows], column) for at, column in enumerate(columns)]


def chunks_of(result: Result) -> Iterator[list[pa.Array]]:
    """Return any result's rows as stored arrays, or raise at once unless they are the whole answer."""
    if isinstance(result, Export):
        return result.chunks()
    rows = result.whole_rows()
    starts = range(0, len(rows), _ROWS_AT_ONCE)
    return (_stored_columns(rows[start : start + _ROWS_AT_ONCE], result.columns) for start in starts)
