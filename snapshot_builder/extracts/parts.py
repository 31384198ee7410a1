"""A snapshot's parts, checked against their digests and kept in memory for the next extract."""

import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from snapshot_builder.engine import parquet
from snapshot_builder.engine.table_files import PART, POSITION
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.manifest import Part, ScopeValue, StoredFile
from snapshot_builder.store.objects import Objects

T = TypeVar("T")
Bound = Sequence[ScopeValue | None] | None

_KEPT_BYTES = 128 * 2**20
# Parsed, a footer takes about this much for each column of each row group.
_BYTES_PER_CHUNK = 1024
# Beyond these, loading the rows into SQLite costs far more than selecting them again.
_FEW_ROWS = 4096
_MOST_SELECTED = 256


class Selected(NamedTuple):
    rows: pa.Table
    # Where in their part they stand.
    positions: pa.Array


class OpenPart:
    """The very bytes whose digest was checked, and where each row group starts and what scopes it spans."""

    def __init__(self, content: bytes, scope_positions: Sequence[int]) -> None:
        self._content = pa.py_buffer(content)
        self._metadata = pq.read_metadata(pa.BufferReader(self._content))
        groups = [self._metadata.row_group(index) for index in range(self._metadata.num_row_groups)]
        self.bounds = [_scope_bounds(group, scope_positions) for group in groups]
        self.starts = [0, *accumulate(group.num_rows for group in groups)]
        self.size_bytes = len(content) + _BYTES_PER_CHUNK * len(groups) * self._metadata.num_columns

    def read(self, groups: range, columns: list[str]) -> pa.Table:
        # A reader serves one thread at a time, so each read has its own.
        file = pq.ParquetFile(pa.BufferReader(self._content), metadata=self._metadata, pre_buffer=False)
        return file.read_row_groups(groups, columns, use_threads=False)

    def take(self, positions: pa.Array, columns: Sequence[str]) -> pa.Table:
        """Read the rows at some ascending positions."""
        first, last = (bisect_right(self.starts, positions[at].as_py()) - 1 for at in (0, -1))
        rows = self.read(range(first, last + 1), list(columns)).select(columns)
        return rows.take(pc.subtract(positions, self.starts[first]))


class Parts:
    """Thread-safe. Files are named by their content, so nothing kept here goes out of date."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._lock = threading.Lock()
        self._kept: OrderedDict[object, tuple[object, int]] = OrderedDict()
        self._kept_bytes = 0
        self._of_requests: WeakKeyDictionary[Deadline, dict[object, Selected]] = WeakKeyDictionary()

    def open(self, part: Part, scope_positions: Sequence[int]) -> OpenPart:
        def load() -> tuple[OpenPart, int]:
            opened = OpenPart(self._objects.read_parquet(part), scope_positions)
            return opened, opened.size_bytes

        return self._get((part.sha256, *scope_positions), load)

    def selected(self, request: Deadline | None, key: object, select: Callable[[], Selected]) -> Selected:
        """Select from a part once in a request, whose snapshots may share it. Its deadline stands for it."""
        with self._lock:
            known = {} if request is None else self._of_requests.setdefault(request, {})
        if key in known:
            return known[key]
        found = select()
        if found.rows.num_rows <= _FEW_ROWS and len(known) < _MOST_SELECTED:
            known[key] = found
        return found

    def removed_positions(self, file: StoredFile) -> dict[int, pa.Array]:
        """Map the index of each part to the positions in it that no longer hold."""

        def load() -> tuple[dict[int, pa.Array], int]:
            removed = parquet.read_table(self._objects, file)
            return positions_by_part(removed), removed[POSITION].nbytes

        return self._get(file.sha256, load)

    def _get(self, key: object, load: Callable[[], tuple[T, int]]) -> T:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return cast(T, self._kept[key][0])
        value, size_bytes = load()
        with self._lock:
            if key not in self._kept:
                self._kept[key] = value, size_bytes
                self._kept_bytes += size_bytes
            while self._kept_bytes > _KEPT_BYTES:
                self._kept_bytes -= self._kept.popitem(last=False)[1][1]
        return value


def positions_by_part(places: pa.Table) -> dict[int, pa.Array]:
    """Split rows of PART and POSITION that are sorted by part."""
    runs, positions = pc.run_end_encode(places[PART].combine_chunks()), places[POSITION].combine_chunks()
    slices = (positions[start:end] for start, end in pairwise([0, *runs.run_ends.to_pylist()]))
    return dict(zip(runs.values.to_pylist(), slices, strict=True))


def _scope_bounds(group: pq.RowGroupMetaData, positions: Sequence[int]) -> tuple[Bound, Bound]:
    """Bound a row group's scopes by its statistics, for as many dimensions as they can vouch for."""
    first, last = [], []
    for position in positions:
        statistics = group.column(position).statistics
        if not (statistics and statistics.has_min_max) or statistics.null_count:
            break
        first.append(statistics.min)
        last.append(statistics.max)
        if first != last:
            break
    return first, last
