"""Opening delivered text files, gzipped or not."""

import gzip
from pathlib import Path
from typing import TextIO

from snapshot_builder.ingest.batches import Fault, Unreadable

MAX_ROW_BYTES = 16 * 2**20


def open_text(path: Path, encoding: str) -> TextIO:
    opener = gzip.open if path.suffix == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def wrong_encoding(encoding: str, error: Exception) -> Unreadable:
    mend = (
        f"The file is not {encoding} text ({str(error)[:120]}). Save it as UTF-8, or state its encoding in "
        "the source's `encoding` setting, such as cp1252, utf-16 or gb18030."
    )
    return Unreadable(Fault("wrong_encoding", None, None, None, mend))


def row_too_long() -> Unreadable:
    mend = f"A row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. Look for a quote that never closes."
    return Unreadable(Fault("row_too_long", None, None, None, mend))
