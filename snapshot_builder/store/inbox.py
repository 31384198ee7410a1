"""Finding delivered files in a folder, and telling whole ones from those still being written."""

import fcntl
import os
import signal
import time
from pathlib import Path

# A marker holds one time, through which a source is complete.
MARKER_SUFFIX = ".complete"
# Office lock files, what Hadoop and Spark write beside the data, and the usual names of transfers in progress.
_IGNORED_STARTS = ("~$", "_SUCCESS", "_metadata", "_common_metadata", "_committed_", "_started_")
# Hadoop's tasks write here, also those that fail or run twice.
_ATTEMPTS = "_temporary"
_IGNORED_ENDS = (".tmp", ".part", ".partial", ".crdownload", ".filepart", ".swp", "~", MARKER_SUFFIX)
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")
# Text that stops in mid-line may be a stalled transfer, or only a file saved without a final newline.
_PATIENCE_IN_MID_LINE = 30
_STORED_PARTS = 8


def delivered_files(folder: Path) -> list[Path]:
    """List the files under a folder, at any depth, in order of name."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not any(part.startswith(".") or part == _ATTEMPTS for part in path.relative_to(folder).parts)
        and not path.name.startswith(_IGNORED_STARTS)
        and not path.name.lower().endswith(_IGNORED_ENDS)
    ]


def end_of_path(path: Path) -> str:
    """Return as much of a path as is stored with its delivery."""
    parts = Path(os.path.abspath(path)).parts[1:][-_STORED_PARTS:]  # noqa: PTH100 - a link's own name counts
    # A name that is not UTF-8 could be neither stored nor printed.
    return "/".join(parts).encode(errors="replace").decode()


def is_whole(path: Path, settle_seconds: float) -> bool:
    """Whether a file has lain still for long enough, and no process is writing it."""
    # The change time, because copying and unpacking set the modification time back.
    status = path.stat()
    age = time.time() - status.st_ctime
    with path.open("rb") as stream:
        if path.suffix.lower() in _TEXT_SUFFIXES:
            stream.seek(max(0, status.st_size - 2))
            if not stream.read().rstrip(b"\0").endswith((b"\n", b"\r")):
                settle_seconds *= _PATIENCE_IN_MID_LINE
        return (not settle_seconds or age >= settle_seconds) and not _has_writer(stream.fileno())


def _has_writer(descriptor: int) -> bool:
    """Linux refuses a read lease on a file that is open for writing. Elsewhere nothing is known."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return False
    try:
        # A writer arriving during the lease sends a signal, and the default one would end this process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
