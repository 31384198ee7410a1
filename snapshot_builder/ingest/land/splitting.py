"""Whether a stored file could split into other cells under an edited contract. Only the file could then tell."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from snapshot_builder.ingest.readers.footers import Footer
from snapshot_builder.ingest.readers.formats import splitting_of
from snapshot_builder.ingest.readers.text_files import is_gzipped
from snapshot_builder.spec.sources import Source
from snapshot_builder.store.arrivals import Cells

_QUOTES = {None: '"', "double": '"', "single": "'", "none": ""}
_BACKSLASH, _NOT_ASCII = "\\", "~"
_MARKS = f"\"'{_BACKSLASH}"
_BLOCK_BYTES = 2**18


def absent_marks(path: Path, source: Source) -> str:
    """Return those of the two quotes, the backslash and `~`, for anything beyond ASCII, that a file lacks."""
    absent = _MARKS + _NOT_ASCII
    if is_gzipped(path) or "encoding" not in splitting_of(path, source):
        return ""
    with path.open("rb", buffering=0) as stream:
        for block in iter(partial(stream.read, _BLOCK_BYTES), b""):
            absent = "".join(
                m for m in absent if (block.isascii() if m == _NOT_ASCII else ord(m) not in block)
            )
    return absent


def settings_that_matter(
    name: str, cells: Cells, landed: Source, today: Source, last_row: Callable[[], Sequence[str]]
) -> Iterator[str]:
    """Yield the edited settings that are not sure to give the same cells."""

    def lacks(marks: str) -> bool:
        return set(marks) <= set(cells.absent_marks)

    for setting in () if cells.is_frame else sorted(splitting_of(Path(name), today)):
        if getattr(landed, setting) == getattr(today, setting):
            continue
        match setting:
            case "encoding":
                is_same = (
                    lacks(_NOT_ASCII) and "a".encode(landed.encoding) == "a".encode(today.encoding) == b"a"
                )
            case "quote":
                is_same = lacks(_QUOTES[landed.quote] + _QUOTES[today.quote])
            case "escape":
                is_same = lacks(_BACKSLASH)
            case "table":
                # Without the setting, the file had only one.
                is_same = None in (landed.table, today.table)
            case _:
                added = [pattern for pattern in today.footer if pattern not in landed.footer]
                # A pattern with commas speaks of whole rows, of which some columns may not be stored.
                is_same = set(landed.footer) <= set(today.footer) and not any("," in each for each in added)
                is_same = is_same and not any(Footer(added).matches([cell]) for cell in last_row())
        if not is_same:
            yield setting
