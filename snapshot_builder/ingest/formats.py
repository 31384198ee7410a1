"""Which reader a file goes to."""

from collections.abc import Callable, Iterator
from pathlib import Path

from snapshot_builder.ingest.batches import TextBatch
from snapshot_builder.ingest.delimited import read_delimited
from snapshot_builder.spec.sources import Source

Reader = Callable[[Path, Source], Iterator[TextBatch]]


def reader_for(path: Path) -> Reader:
    return read_delimited
