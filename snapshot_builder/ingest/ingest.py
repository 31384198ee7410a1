"""Ingesting files: each is accepted whole or not at all, and all verdicts go into one journal entry."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from snapshot_builder.engine import parquet
from snapshot_builder.engine.database import Database, connect, in_parallel
from snapshot_builder.engine.event_log import EventLog
from snapshot_builder.ingest import corrections
from snapshot_builder.ingest.admission import Admission, Verdict
from snapshot_builder.ingest.faults import FaultLog
from snapshot_builder.ingest.receipts import Receipt, receipt
from snapshot_builder.ingest.staging import Incoming, Staged, stage
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.time import now, utc_text
from snapshot_builder.store.disk import signature
from snapshot_builder.store.history import History
from snapshot_builder.store.inbox import delivered_files
from snapshot_builder.store.objects import file_sha256
from snapshot_builder.store.records import Addition, Arrival, Record, Statement
from snapshot_builder.store.store import Store

# Called with the bytes of the file just checked, and the bytes of all files.
Progress = Callable[[int, int], None]


@dataclass(frozen=True, kw_only=True)
class Intent:
    """What the operator says about the files."""

    source: str | None = None
    complete_through: datetime | None = None
    replaces: str | None = None
    adds: bool = False
    reason: str | None = None

    @property
    def declared(self) -> bool:
        return self.adds or self.replaces is not None


def ingest(
    store: Store,
    contract: Contract,
    paths: Iterable[Path],
    intent: Intent,
    rejected_folder: Path,
    progress: Progress | None = None,
) -> list[Receipt]:
    """Check files, folders or patterns, and record a delivery or a rejection for each file."""
    files = [
        (path, contract.one_source(intent.source) if intent.source else contract.source_taking(path.name))
        for path in _expand(paths)
    ]
    _check_intent(intent, len(files))
    sources = list(dict.fromkeys(source for _, source in files)) or [contract.one_source(intent.source)]
    history = store.journal.history()
    known = {(d.source, d.sha256): d for d in history.deliveries.values()} if not intent.declared else {}
    total_bytes = sum(path.stat().st_size for path, _ in files)
    store.objects.add_json(contract.stored_form)

    with store.disk.scratch() as scratch, connect(scratch, store.disk.root) as database:

        def check(file: tuple[Path, str]) -> Staged:
            incoming = _identify(*file)
            if twin := known.get((incoming.source, incoming.sha256)):
                arrival = Arrival(**{name: getattr(twin, name) for name in Arrival.model_fields})
                no_faults = FaultLog(contract.sources[twin.source], parquet.draft_path(scratch, "csv"))
                staged = Staged(incoming.path, arrival.model_copy(update={"name": incoming.name}), no_faults)
            else:
                staged = stage(incoming, contract, store.objects, scratch)
            if progress:
                progress(incoming.signature.size_bytes, total_bytes)
            return staged

        staged_files = in_parallel(check, files)

        def decide(history: History) -> tuple[list[Record], list[Verdict]]:
            entry: list[Record] = []
            verdicts: list[Verdict] = []
            for name in sources:
                own = [staged for staged in staged_files if staged.arrival.source == name]
                log = EventLog(store, contract, name)
                records, judged = _judge(log, database, scratch, history.supposing(entry), own, intent)
                entry += records
                verdicts += judged
            return entry, sorted(verdicts, key=lambda verdict: staged_files.index(verdict.staged))

        verdicts = store.journal.commit(decide)
        dismissed = store.journal.history().dismissed
        return [receipt(v, rejected_folder, dismissed=v.record.id in dismissed) for v in verdicts]


def _judge(
    log: EventLog,
    database: Database,
    scratch: Path,
    history: History,
    files: Sequence[Staged],
    intent: Intent,
) -> tuple[list[Record], list[Verdict]]:
    def judge(supposed: Sequence[Record]) -> tuple[list[Record], list[Verdict]]:
        admission = Admission(log, database, scratch, history.supposing(supposed))
        return admission.judge(files, declared=intent.declared)

    withdrawal: list[Record] = []
    if intent.replaces:
        old = corrections.one_delivery(history, intent.replaces)
        if old.source != log.name:
            raise Invalid("wrong_source", f"{old.name} belongs to the source {old.source}, not {log.name}.")
        if old.sha256 != files[0].arrival.sha256:
            withdrawal = corrections.withdrawal(
                log.store, database, scratch, history, old, str(intent.reason)
            )
    records, verdicts = judge(withdrawal)
    if any(verdict.status == "rejected" for verdict in verdicts):
        # A refused file replaces nothing, and a delivery with a refused file is not complete.
        return records, verdicts
    if withdrawal:
        withdrawal[0] = withdrawal[0].model_copy(update={"replaced_by": verdicts[0].record.id})
    if intent.adds:
        reason = corrections.checked_reason(intent.reason)
        records += [Addition(delivery=v.record.id, reason=reason) for v in verdicts if v.status == "accepted"]
    stated = history.stated_complete.get(log.name)
    if intent.complete_through and (stated is None or stated < intent.complete_through):
        records.append(Statement(source=log.name, complete_through=intent.complete_through))
    return withdrawal + records, verdicts


def _check_intent(intent: Intent, file_count: int) -> None:
    if intent.declared:
        corrections.checked_reason(intent.reason)
    if intent.replaces is not None and (intent.adds or file_count != 1):
        raise Invalid("bad_request", "--replaces takes exactly one file, and does not go with --adds.")
    if not file_count and not intent.complete_through:
        raise Invalid("no_files", "There is nothing to ingest. Name files, or a folder that holds some.")
    if intent.complete_through and intent.complete_through > now():
        raise Invalid(
            "in_the_future",
            f"A source cannot be complete through {utc_text(intent.complete_through)}, which is in the future. "
            "State a past time.",
        )


def _expand(paths: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for given in paths:
        root = Path(given.anchor)
        matches = [given] if given.exists() else sorted(root.glob(str(given.relative_to(root))))
        if not matches:
            raise Invalid("no_such_file", f"There is no file {str(given)!r}. Check the path.")
        for path in matches:
            if not path.is_dir() and not path.is_file():
                raise Invalid("not_a_file", f"{path} is not a regular file. Save its content to one first.")
            files += delivered_files(path) if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def _identify(path: Path, source: str) -> Incoming:
    try:
        before = signature(path.stat())
        return Incoming(path, source, file_sha256(path), before)
    except OSError as error:
        raise Invalid("unreadable_file", f"Cannot read {path}: {error.strerror}.") from None
