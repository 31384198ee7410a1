"""Ingesting files: each is accepted whole or not at all, and all verdicts go into one journal entry."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from snapshot_builder.engine.database import Database, connect, frugally
from snapshot_builder.engine.event_log import EventLog
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.ingest import corrections
from snapshot_builder.ingest.admission import Admission
from snapshot_builder.ingest.databases.addresses import is_url, shown_address
from snapshot_builder.ingest.dumps import (
    admit_dump,
    has_same_rows,
    judge_dumped_files,
    stated_time,
    wait_for_a_free_second,
)
from snapshot_builder.ingest.intent import Intent, checked_reason
from snapshot_builder.ingest.masking import load_masker
from snapshot_builder.ingest.receipts import Receipt, dismissal_receipt, dump_receipt, receipt
from snapshot_builder.ingest.retracted_forms import RetractedForms
from snapshot_builder.ingest.staging import CheckedFile, Incoming, Staged, Stager, Tally
from snapshot_builder.ingest.verdicts import Verdict
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.store.history import History
from snapshot_builder.store.inbox import delivered_files
from snapshot_builder.store.records import Addition, Arrival, Delivery, Dump, Record, Rejection, Statement
from snapshot_builder.store.store import Store

# Called with the bytes of the file just checked, and the bytes of all files.
Progress = Callable[[int, int], None]


def ingest(
    store: Store,
    contract: Contract,
    given: Iterable[str],
    intent: Intent,
    state_folder: Path,
    progress: Progress | None = None,
    checked: Iterable[CheckedFile] = (),
) -> list[Receipt]:
    """Check files, folders, patterns or databases, and record a delivery or a rejection for each."""
    given = list(given)
    routed = [(address, _source_of(address, contract, intent)) for address in expand(given)]
    if not routed and (intent.replacing or not intent.complete_through):
        raise Invalid("no_files", "There is nothing to ingest. Name files, or a folder that holds some.")
    sources = list(dict.fromkeys(source for _, source in routed)) or [contract.one_source(intent.source)]
    _check_fit(intent, contract, sources, bool(routed))
    masks = any(contract.sources[name].masks for name in sources)
    with store.writing() as (store, scratch):
        store.objects.add_json(contract.stored_form)
        masker = load_masker(state_folder, store.journal.history()) if masks else None
        run = _Ingest(
            store,
            Stager(contract, store.objects, scratch, masker),
            intent,
            {each.path: each for each in checked},
        )
        databases = [pair for pair in routed if contract.sources[pair[1]].is_database]
        receipts = {address: run.dump_database(address, source) for address, source in databases}
        files = run.stage(
            [(Path(address), source) for address, source in routed if address not in receipts], progress
        )
        # A folder or the inbox may still hold a dismissed file, so only naming it tries it again.
        named = given if (len(given) == 1 or intent.replaces or intent.adds) and not intent.unattended else []
        named_paths = set(map(Path, named))
        so_far = store.journal.history()
        receipts |= _dismissed([each for each in files if each.path not in named_paths], so_far)
        files = [staged for staged in files if str(staged.path) not in receipts]
        if not intent.adds:
            _require_same_source_name(contract, files, so_far)
        verdicts = store.commit(lambda history: frugally(partial(run.decide, history, sources, files)))
        dismissed = store.journal.history().dismissed
        for verdict in verdicts:
            is_dismissed = verdict.record.id in dismissed
            receipts[str(verdict.staged.path)] = receipt(
                verdict, state_folder / "rejected", dismissed=is_dismissed
            )
    return [receipts[address] for address, _ in routed if address in receipts]


@dataclass
class _Ingest:
    store: Store
    stager: Stager
    intent: Intent
    # What workers have done beforehand, by path.
    checked: Mapping[str, CheckedFile]

    def dump_database(self, address: str, source: str) -> Receipt:
        from snapshot_builder.ingest.databases.dumping import dump_tables

        contract, masker = self.stager.contract, self.stager.masker
        shown = shown_address(address).encode(errors="replace").decode()
        name = shown if is_url(address) else Path(shown).name
        stated = stated_time(contract, source, name, self.intent)
        if not stated:
            wait_for_a_free_second(source, self.store.journal.history())
        mask = masker.apply if masker else None
        dumped = dump_tables(address, contract, source, self.store.objects, self.stager.scratch, mask)
        draft = Dump(
            id="",
            source=source,
            name=name,
            contract=contract.digest,
            as_of=stated or dumped.at.replace(microsecond=0),
            tables=dumped.tables,
            mask_key=masker.fingerprint if masker and contract.sources[source].masks else None,
        )

        def decide(history: History) -> tuple[list[Record], Receipt]:
            records, status, dump, replaced = admit_dump(draft, shown, contract, self.intent, history)
            return records, dump_receipt(shown, status, dump, replaced)

        return self.store.commit(decide)

    def stage(self, files: Sequence[tuple[Path, str]], progress: Progress | None) -> list[Staged]:
        contract = self.stager.contract
        # A file that was accepted under this very contract need not be read again.
        known = {
            (delivery.source, delivery.sha256): delivery
            for delivery in self.store.journal.history().deliveries.values()
            if delivery.contract == contract.digest and not self.intent.replacing
        }
        total_bytes = sum(path.stat().st_size for path, _ in files)

        def check(file: tuple[Path, str]) -> Staged:
            if (checked := self.checked.get(str(file[0]))) and (
                adopted := self.stager.adopt(checked, file[1])
            ):
                return adopted
            incoming = Incoming.of(*file)
            if twin := known.get((incoming.source, incoming.sha256)):
                arrival = Arrival(
                    **twin.model_dump(include=Arrival.model_fields.keys() - {"name"}), name=incoming.name
                )
                staged = Staged(incoming.path, arrival, self.stager.no_faults(twin.source), Tally())
            else:
                staged = self.stager.stage(incoming)
            if progress:
                progress(incoming.signature.size_bytes, total_bytes)
            return staged

        return in_parallel(check, files)

    def decide(
        self, history: History, sources: Sequence[str], files: Sequence[Staged], frugal: bool
    ) -> tuple[list[Record], list[Verdict]]:
        entry: list[Record] = []
        verdicts: list[Verdict] = []
        for name in sources:
            own, so_far = (
                [staged for staged in files if staged.arrival.source == name],
                history.supposing(entry),
            )
            with connect(self.stager.scratch, self.store.disk.root, frugal=frugal) as database:
                if self.stager.contract.sources[name].kind == "dumps":
                    same = partial(has_same_rows, database, self.store.objects)
                    records, judged = judge_dumped_files(own, self.stager, self.intent, so_far, same)
                else:
                    records, judged = self._judge_events(database, name, own, so_far)
            entry += records
            verdicts += judged
        through = self.intent.complete_through
        if through and all(verdict.status != "rejected" for verdict in verdicts):
            entry += [
                Statement(source=name, complete_through=through)
                for name in sources
                if self.stager.contract.sources[name].kind != "dumps"
                and ((stated := history.stated_complete.get(name)) is None or stated < through)
            ]
        return entry, verdicts

    def _judge_events(
        self, database: Database, name: str, files: Sequence[Staged], history: History
    ) -> tuple[list[Record], list[Verdict]]:
        intent, scratch = self.intent, self.stager.scratch
        replaced = self._replaced(name, files, history)
        log = EventLog(self.store, self.stager.contract, name)
        withdrawals = corrections.withdraw(self.store, database, scratch, history, replaced, intent.reason)
        sound = [staged.arrival for staged in files if intent.replacing and not staged.faults.counts]
        so_far = history.supposing(record for record in withdrawals if record.kind == "reinstatement")
        withdrawals += RetractedForms(log, database, scratch).reconciled(so_far, sound, replaced)
        admission = Admission(log, database, scratch, history.supposing(withdrawals), intent, replaced)
        records, verdicts = admission.judge(files)
        refused = [verdict for verdict in verdicts if verdict.status == "rejected"]
        if refused and intent.replacing and withdrawals:
            # Beside the deliveries that they were to replace, the other files would count twice.
            return [record for record in records if isinstance(record, Rejection)], refused
        accepted = [verdict for verdict in verdicts if verdict.status == "accepted"]
        for verdict in (accepted or verdicts)[:1]:
            verdict.replaces = replaced
        successors = {"replaced_by": tuple(verdict.record.id for verdict in accepted)}
        records[:0] = [r.model_copy(update=successors) if r.kind == "withdrawal" else r for r in withdrawals]
        if intent.adds or (intent.replaces and not replaced):
            records += [
                Addition(delivery=v.record.id, reason=checked_reason(intent.reason)) for v in accepted
            ]
        return records, verdicts

    def _replaced(self, source: str, files: Sequence[Staged], history: History) -> list[Delivery]:
        named = [corrections.one_delivery(history, wanted) for wanted in self.intent.replaces]
        if wrong := [old for old in named if old.source != source]:
            raise Invalid(
                "wrong_source", f"{wrong[0].name} belongs to the source {wrong[0].source}, not {source}."
            )
        ids, again = (
            {old.id for old in named},
            {staged.arrival.sha256 for staged in files if self.intent.reread},
        )
        return [old for old in history.deliveries_of(source) if old.id in ids or old.sha256 in again]


def _dismissed(files: Sequence[Staged], history: History) -> dict[str, Receipt]:
    """A dismissed file that still lies in its folder must not slip in when the contract comes to allow it."""
    rejections = [history.rejections[id] for id in sorted(history.dismissed)]
    known = {(each.source, each.name, each.sha256): each for each in rejections}
    accepted: list[Delivery | Dump] = [*history.deliveries.values(), *history.dumps.values()]
    for since in accepted:
        known.pop((since.source, since.name, str(since.sha256)), None)
    return {
        str(staged.path): dismissal_receipt(staged, rejection)
        for staged in files
        if (rejection := known.get((staged.arrival.source, staged.arrival.name, staged.arrival.sha256)))
    }


def _require_same_source_name(contract: Contract, files: Sequence[Staged], history: History) -> None:
    """Corrections belong to a source's name, so under a new one all that was taken back would count again."""
    withdrawn: list[Delivery | Dump] = [*history.withdrawn.values(), *history.withdrawn_dumps.values()]
    former = {each.source for each in withdrawn} | {each.source for each in history.retractions}
    if not (former := former - contract.sources.keys()):
        return
    known: list[Delivery | Dump] = [*withdrawn, *history.deliveries.values(), *history.dumps.values()]
    sources = {each.sha256: each.source for each in known if each.source in former}
    since = {(each.source, each.sha256) for each in known}
    for new in (staged.arrival for staged in files):
        if new.sha256 in sources and (new.source, new.sha256) not in since:
            raise Invalid(
                "source_renamed",
                f"{new.name} was delivered to the source {sources[new.sha256]}, whose corrections do not hold for "
                f'{new.source}. Change the name back or, to start without them, add --adds --reason "WHY".',
            )


def _check_fit(intent: Intent, contract: Contract, sources: Sequence[str], has_files: bool) -> None:
    dumps = [name for name in sources if contract.sources[name].kind == "dumps"]
    if intent.as_of and dumps != sources:
        raise Invalid("bad_request", "--as-of is the time of a dump. For events, use --complete-through.")
    if intent.allow_empty and not dumps:
        raise Invalid("bad_request", "--allow-empty is for dumps. A file of events may always be empty.")
    if dumps and not has_files:
        raise Invalid("bad_request", f"{dumps[0]} is complete only at the times of its dumps. Deliver one.")


def _source_of(address: str, contract: Contract, intent: Intent) -> str:
    if not is_url(address):
        return (
            contract.one_source(intent.source)
            if intent.source
            else contract.source_taking(Path(address).name)
        )
    databases = [
        n for n, source in contract.sources.items() if source.is_database and intent.source in (None, n)
    ]
    if len(databases) != 1:
        raise Invalid(
            "unknown_source", "An address needs one source that is a database. Name it with --source."
        )
    return databases[0]


def expand(given: Iterable[str]) -> list[str]:
    found: list[str] = []
    for text in given:
        if is_url(text):
            found.append(text)
            continue
        root, whole = Path(Path(text).anchor), Path(text)
        matches = [whole] if whole.exists() else sorted(root.glob(str(whole.relative_to(root))))
        if not matches or not text:
            raise Invalid("no_such_file", f"There is no file {shown_address(text)!r}. Check the path.")
        for path in matches:
            if not path.is_dir() and not path.is_file():
                raise Invalid("not_a_file", f"{path} is not a regular file. Save its content to one first.")
            found += map(str, delivered_files(path) if path.is_dir() else [path])
    return list(dict.fromkeys(found))
