"""Opening delivered text files, gzipped or not."""

import gzip
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.compute as pc

from snapshot_builder.ingest.readers.batches import Fault, Unreadable

MAX_ROW_BYTES = 16 * 2**20
_BLOCK_CHARACTERS = 2**22


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression="gzip" if is_gzipped(path) else None)


def open_utf_8(path: Path, encoding: str) -> pa.NativeFile:
    return pa.transcoding_input_stream(open_bytes(path), encoding, "utf-8")


def open_text(path: Path, encoding: str, newline: str | None = "") -> TextIO:
    opener = gzip.open if is_gzipped(path) else open
    return opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline=newline)


def numbered_lines(path: Path, encoding: str) -> Iterator[tuple[pa.Array, pa.Array]]:
    """Yield the numbers and the trimmed text of the lines that are not blank, a block at a time."""
    first = 1
    try:
        with open_text(path, encoding, newline=None) as stream:
            while block := stream.read(_BLOCK_CHARACTERS):
                rest = stream.readline(MAX_ROW_BYTES + 1)
                lines = pc.split_pattern(pa.array([(block + rest).removesuffix("\n")]), "\n").flatten()
                if (long := pc.index(pc.greater(pc.binary_length(lines), MAX_ROW_BYTES), True).as_py()) >= 0:
                    raise row_too_long(first + long, "Write one record on each line.")
                # Files that were joined end to end have a byte order mark at each seam.
                lines = pc.utf8_trim(lines, " \t\ufeff")
                filled = pc.not_equal(lines, "")
                if filled.true_count:
                    yield pa.arange(first, first + len(lines)).filter(filled), lines.filter(filled)
                first += len(lines)
    except UnicodeError as error:
        raise wrong_encoding(encoding, error) from None


def unended_line(path: Path, encoding: str) -> str:
    """Return what follows the file's last line break."""
    if encoding == "utf-8" and not is_gzipped(path):
        with open_bytes(path) as raw:
            if raw.read_at(1, max(0, raw.size() - 1)) == b"\n":
                return ""
    with open_text(path, encoding, newline=None) as stream:
        return "".join(deque(stream, maxlen=1)).rpartition("\n")[2]


def wrong_encoding(encoding: str, error: Exception) -> Unreadable:
    mend = (
        f"The file is not {encoding} text ({str(error)[:120]}). Save it as UTF-8, or state its encoding in "
        "the source's `encoding` setting, such as cp1252, utf-16 or gb18030."
    )
    return Unreadable(Fault("wrong_encoding", None, None, None, mend))


def row_too_long(line: int | None, advice: str) -> Unreadable:
    mend = f"A row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. {advice}"
    return Unreadable(Fault("row_too_long", line, None, None, mend))
