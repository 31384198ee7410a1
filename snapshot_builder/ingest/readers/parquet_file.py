"""Reading a Parquet file. Columns match fields by name, and the folder's name adds none."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from snapshot_builder.ingest.readers.arrow_columns import read_arrow
from snapshot_builder.ingest.readers.batches import Fault, TextBatch, Unreadable
from snapshot_builder.ingest.readers.columns import BATCH_ROWS
from snapshot_builder.spec.sources import Source

_BUFFER_BYTES = 2**20


def read_parquet(path: Path, source: Source) -> Iterator[TextBatch]:
    try:
        # Read as nanoseconds, the old INT96 times would wrap round outside the years 1677 to 2262.
        with pq.ParquetFile(
            path,
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
        ) as file:
            yield from read_arrow(
                file.schema_arrow,
                lambda names: file.iter_batches(BATCH_ROWS, columns=names, use_threads=False),
                source,
            )
    except (pa.ArrowException, UnicodeError) as error:
        mend = f"The file cannot be read as Parquet ({str(error)[:120]}). Deliver a whole copy."
        raise Unreadable(Fault("damaged_file", None, None, None, mend)) from None
