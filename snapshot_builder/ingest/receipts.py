"""What an ingest reports about each file."""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from snapshot_builder.ingest.dump_parts import retracted_parts
from snapshot_builder.ingest.intent import ingest_command, replacing
from snapshot_builder.ingest.land.frames import Frame
from snapshot_builder.ingest.land.staging import Staged
from snapshot_builder.ingest.reread.one_file import Finding
from snapshot_builder.ingest.verdicts import Status, Verdict
from snapshot_builder.spec.errors import Rejected, command, counted, listing
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.sources import Source
from snapshot_builder.spec.time import utc_text
from snapshot_builder.store.arrivals import Arrival, Delivery, Dump, Rejection
from snapshot_builder.store.history import History
from snapshot_builder.store.readiness import name_to_dismiss
from snapshot_builder.store.succession import in_place_of

_MOST_SHOWN = 5


class Offence(Frozen):
    rule: str
    line: int | None
    field: str | None
    value: str | None
    mend: str


class Receipt(Frozen):
    file: str
    source: str
    status: Status
    # The delivery (d1, d2, ...) or rejection (r1, ...) that the journal knows the file as.
    id: str
    as_of: str | None = None
    new_events: int = 0
    repeated_events: int = 0
    # Offences per rule, the first few of each, and the file that holds them all.
    rules: dict[str, int] = {}
    offences: list[Offence] = []
    offending_rows: str | None = None
    message: str


def receipt(verdict: Verdict, source: Source, history: History, rejected_folder: Path) -> Receipt:
    """`history` is that after the ingest."""
    record, arrival = verdict.record, verdict.staged.arrival
    shown_path = _shown_path(verdict.staged)
    known = {"file": shown_path, "source": arrival.source, "status": verdict.status, "id": record.id}
    if isinstance(record, Rejection):
        rows = make_private_folder(rejected_folder) / f"{record.id}-{_stem(verdict.staged)}.csv"
        shutil.copyfile(verdict.faults.path, rows)
        return Receipt(
            **known,
            rules=dict(verdict.faults.counts),
            offences=[Offence(**fault._asdict()) for fault in verdict.faults.examples],
            offending_rows=str(rows),
            message=_refusal(shown_path, verdict, record, rows, history),
        )
    given = verdict.staged.path if isinstance(verdict.staged.path, Frame) else shown_path
    remarks = "".join(_remarks(verdict, source, history))
    if isinstance(record, Dump):
        return dump_receipt(given, verdict.status, record, verdict.replaces, history, remarks)
    assert isinstance(record, Delivery)
    new = record.counted if verdict.status == "accepted" else 0
    repeated = arrival.events.rows - new
    message = (
        f"{counted(new, 'new event')}{f', {repeated:,} known or retracted already' if repeated else ''}."
    )
    if verdict.status != "accepted":
        message = _sameness(given, verdict.status, record, history)
    message += _replacement(verdict.replaces) + remarks
    return Receipt(**known, new_events=new, repeated_events=repeated, message=f"{shown_path}: {message}")


def _remarks(verdict: Verdict, source: Source, history: History) -> Iterator[str]:
    arrival = verdict.staged.arrival
    if verdict.status == "accepted" and arrival.cells and arrival.events.rows:
        absent = source.fields.keys() - {*arrival.cells.headers, *source.path_fields}
        if absent := {name for name in absent if source.fields[name].optional}:
            yield f" It has no column for {listing(sorted(absent))}, so those are NULL."
    for old, kept in verdict.overwrites:
        yield f" Replaced: its partitions of {old.name} ({old.id}){f', which keeps {kept}' if kept else ''}."
    for id, replaced in history.overwriting.items() if verdict.status == "duplicate" else ():
        if verdict.record.id in replaced and history.counts(id):
            yield f" {history.file(id).name} ({id}) has since replaced some of its partitions."
    if verdict.settles:
        yield f" The rejected {listing(r.name for r in verdict.settles)} no longer blocks any cutoff."
    elif verdict.status == "accepted":
        for each in history.open_rejections.values():
            if (each.source, each.name) == (arrival.source, arrival.name):
                yield (
                    f" An earlier {each.name} ({each.id}) was refused, and still blocks. If this file has all that it "
                    f"should have had, run: {command('dismiss', each.id)}"
                )


def reread_receipt(finding: Finding, path: Path | Frame | None) -> Receipt:
    file, shown = finding.file, str(path or finding.file.name).encode(errors="replace").decode()
    change = finding.change or "no value changed"
    return Receipt(
        file=shown,
        source=file.source,
        status="accepted",
        id=file.id,
        as_of=utc_text(file.as_of) if isinstance(file, Dump) else None,
        message=f"{shown} ({file.id}): read again; {change.replace(' would be ', ' is now ', 1)}.",
    )


def dismissal_receipt(staged: Staged, rejection: Rejection, history: History) -> Receipt:
    is_dismissed = rejection.id in history.dismissed
    path, what = _shown_path(staged), "dismissed" if is_dismissed else "was refused, has since been corrected"
    message = f"{path}: {what}, and stays out. To try it again, ingest this file alone."
    return Receipt(file=path, source=rejection.source, status="dismissed", id=rejection.id, message=message)


def _stem(staged: Staged) -> str:
    name = staged.arrival.name
    return re.sub(r"[^\w.-]", "_", name)[:50] if isinstance(staged.path, Frame) else Path(name).stem[:100]


def _shown_path(staged: Staged) -> str:
    if isinstance(staged.path, Frame):
        return staged.path.name
    return str(staged.path.with_name(staged.arrival.name)).encode(errors="replace").decode()


def dump_receipt(
    shown_as: str | Frame,
    status: Status,
    dump: Dump,
    replaced: Sequence[Arrival | Dump],
    history: History,
    remarks: str = "",
) -> Receipt:
    as_of = utc_text(dump.as_of)
    message = f"{counted(_rows(dump), 'row')} as of {as_of}.{_replacement(replaced)}{remarks}"
    return Receipt(
        file=str(shown_as),
        source=dump.source,
        status=status,
        id=dump.id,
        as_of=as_of,
        message=f"{shown_as}: {message if status == 'accepted' else _sameness(shown_as, status, dump, history)}",
    )


def _rows(record: Arrival | Dump) -> int:
    return (
        sum(table.rows.rows for table in record.tables.values())
        if isinstance(record, Dump)
        else record.events.rows
    )


def _sameness(shown_as: str | Frame, status: Status, twin: Arrival | Dump, history: History) -> str:
    same = f"the same as {twin.name} ({twin.id}), which"
    if status == "duplicate":
        return f"{same} counts once."
    if heirs := in_place_of(history, twin.id):
        return (
            f"{same} was taken back and stays so. To put it in the place of {listing(each.name for each in heirs)}, "
            f"run: {ingest_command(shown_as, *replacing(each.id for each in heirs))}"
        )
    if isinstance(twin, Dump) and (parts := retracted_parts(history, twin.source, twin.as_of))[1:]:
        return (
            f"{same} was taken back and stays so. To count that dump after all, give all its parts: "
            f"{command('ingest', 'FILES', *replacing(each.id for each in parts))}"
        )
    return (
        f"{same} was taken back and stays so. "
        f"To count it after all, run: {ingest_command(shown_as, '--replaces', twin.id)}"
    )


def _replacement(replaced: Sequence[Arrival | Dump]) -> str:
    names = listing(f"{old.name} ({old.id}, {counted(_rows(old), 'row')})" for old in replaced)
    return f" Replaced: {names}." if replaced else ""


def _refusal(path: str, verdict: Verdict, rejection: Rejection, rows: Path, history: History) -> str:
    counts = listing((f"{rule} x {count:,}" for rule, count in verdict.faults.counts.items()), 20)
    lines = [f"{path} is refused, and none of its events count ({counts})."]
    lines += verdict.faults.described(24)
    lines.append(f"All offending rows: {rows}")
    if rejection.id not in history.dismissed:
        after = rejection.blocks_after
        lines.append(
            f"It blocks {f'cutoffs after {utc_text(after)}' if after else 'every cutoff'} until its events "
            f"arrive in an accepted file, you give one with --replaces {rejection.id}, or you run: "
            f"{command('dismiss', name_to_dismiss(history, rejection))}"
        )
    return "\n".join(lines)


def require_accepted(receipts: list[Receipt]) -> list[Receipt]:
    if refused := [receipt.message for receipt in receipts if receipt.status == "rejected"]:
        more = (
            [f"{counted(len(refused) - _MOST_SHOWN, 'more file')} were refused."]
            if refused[_MOST_SHOWN:]
            else []
        )
        details = {"files": [receipt.model_dump() for receipt in receipts]}
        raise Rejected("file_rejected", "\n\n".join(refused[:_MOST_SHOWN] + more), details)
    return receipts
