"""Reading a file through its reader and the field checks, without a project."""

from datetime import UTC, datetime

from snapshot_builder.ingest.parse.field_checks import check_batch
from snapshot_builder.ingest.readers.batches import Unreadable
from snapshot_builder.ingest.readers.formats import reader_for
from snapshot_builder.spec.sources import Source


def read(path, fields, **settings):
    """Return the rows by line. A value that breaks a rule, and a line or file that does, is the rule's name."""
    source, lines = Source(fields=fields, **settings), {}
    try:
        for batch in reader_for(path)(path, source):
            values, breaches = check_batch(batch, source.as_read, datetime.now(UTC))
            columns = {name: values[name].to_pylist() for name in fields}
            for name, breach in breaches:
                for index, broken in enumerate(breach.rows.to_pylist()):
                    if broken:
                        columns[name][index] = breach.rule
            lines |= dict(zip(batch.lines.to_pylist(), zip(*columns.values(), strict=True), strict=True))
            lines |= {fault.line: fault.rule for fault in batch.broken}
    except Unreadable as unreadable:
        lines |= {fault.line: fault.rule for fault in unreadable.faults}
    return lines


def advice(path, fields, **settings):
    """Return all that a file's refusal says."""
    source, faults = Source(fields=fields, **settings), []
    try:
        for batch in reader_for(path)(path, source):
            faults += batch.broken
            faults += [breach for _, breach in check_batch(batch, source.as_read, datetime.now(UTC)).breaches]
    except Unreadable as unreadable:
        faults += unreadable.faults
    return " ".join(fault.mend for fault in faults)


def saved(folder, text, name="a.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def values(path, field):
    """Return the values of a file whose only column is v."""
    return [row if isinstance(row, str) else row[0] for row in read(path, {"v": field}).values()]


def utc(text):
    return datetime.fromisoformat(text)
