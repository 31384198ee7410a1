"""Finding erased values in the journal's own text: reasons, file names, keys and bounds."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from snapshot_builder.engine import parquet
from snapshot_builder.history.erase.stored_rows import StoredRows
from snapshot_builder.history.erase.traces import Traces
from snapshot_builder.ingest.land.erasing import ANY_TEXT, Rewriter
from snapshot_builder.spec.sources import Source
from snapshot_builder.store import records
from snapshot_builder.store.arrivals import Parsed
from snapshot_builder.store.erasures import Redaction, TextEdit
from snapshot_builder.store.history import History
from snapshot_builder.store.journal import Journal, redacted

# With the number of its entry.
Edit = tuple[int, TextEdit]


def of_corrections(history: History, traces: Traces) -> Iterator[Edit]:
    for entry in history.entries:
        for index, record in enumerate(entry.records):
            reasons = [((index,), record.reason)] if isinstance(record, records.Correction) else []
            if isinstance(record, records.Reinstatement):
                reasons = [*reasons, ((index, "retraction"), record.retraction.reason)]  # type: ignore[list-item]
            for path, reason in reasons:
                if spans := traces.words.spans(reason):
                    yield entry.number, TextEdit(path=(*path, "reason"), spans=tuple(spans))
            if isinstance(record, records.Waiver):
                for name, value in traces.in_key(record.key).items() - record.key.items():
                    yield entry.number, TextEdit(path=(index, "key", name), value=value)


def of_keys(stored: StoredRows, rewriter: Rewriter) -> Iterator[Edit]:
    """An id that is personal is also in the bounds of its files, and in the ids of retracted events."""
    record = stored.record
    for path in rewriter.bounds(stored.input, stored.file):
        if isinstance(record, Parsed) and (path[1] in record.entity_ranges if path[1:] else record.id_range):
            yield stored.entry, TextEdit(path=(*stored.path, *path), value=list(ANY_TEXT))
        elif path == ("id_range",) and stored.arrival is None:
            event = parquet.read_table(rewriter.objects, rewriter.files[stored.file.sha256])
            value = event[stored.input.source.as_stored.id][0].as_py()
            yield stored.entry, TextEdit(path=(*stored.path, "event_id"), value=value)


def of_names(stored: StoredRows, traces: Traces) -> list[Edit]:
    texts = {name: getattr(stored.record, name, None) or "" for name in ("name", "path")}
    return [
        (stored.entry, TextEdit(path=(*stored.path, name), spans=tuple(spans)))
        for name, text in texts.items()
        if (spans := traces.words.spans(text))
    ]


def names_decide_rows(source: Source) -> bool:
    """Whether blanking the name of a file could change what counts."""
    return bool(source.path or source.overrides) or not (source.as_stored.id or source.partition)


def redactions(journal: Journal, edits: Iterable[Edit]) -> Mapping[int, Redaction]:
    by_entry: dict[int, list[TextEdit]] = defaultdict(list)
    for number, edit in edits:
        by_entry[number].append(edit)
    found = {number: _redaction(journal.stored_text(number), own) for number, own in by_entry.items()}
    return {number: each for number, each in found.items() if each}


def _redaction(text: bytes, edits: Sequence[TextEdit]) -> Redaction | None:
    new = redacted(text, edits)
    if json.loads(new)["records"] == json.loads(text)["records"]:
        return None
    return Redaction(edits=tuple(edits), sha256=hashlib.sha256(new).hexdigest())
