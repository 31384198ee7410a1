"""Ingesting files: each is accepted whole or not at all, and all verdicts go into one journal entry."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from snapshot_builder.engine.database import connect_on_demand, frugally
from snapshot_builder.engine.event_log import EventLog
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.ingest.databases.addresses import is_url, shown_address
from snapshot_builder.ingest.decision import Decision, decide_source, declarations, named_in
from snapshot_builder.ingest.deduplicate.counting import Counting
from snapshot_builder.ingest.deduplicate.same_bytes import SameBytes
from snapshot_builder.ingest.dumps import DumpAdmission, free_second, stated_time, time_by_name
from snapshot_builder.ingest.intent import Intent, checked_reason
from snapshot_builder.ingest.land.frames import Frame
from snapshot_builder.ingest.land.masking import load_masker
from snapshot_builder.ingest.land.staging import CheckedFile, Incoming, Staged, Stager, size_of
from snapshot_builder.ingest.land.suppression import Suppression
from snapshot_builder.ingest.misdated_dumps import refuse_misdated
from snapshot_builder.ingest.parse.tally import Tally
from snapshot_builder.ingest.passed_over import passed_over
from snapshot_builder.ingest.receipts import Receipt, dismissal_receipt, dump_receipt, receipt, reread_receipt
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.time import now
from snapshot_builder.store.arrivals import Arrival, Delivery, Dump
from snapshot_builder.store.history import History
from snapshot_builder.store.inbox import delivered_files, end_of_path
from snapshot_builder.store.readings import read_otherwise
from snapshot_builder.store.records import Record, Withdrawal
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
    frame: Frame | None = None,
) -> list[Receipt]:
    """Check files, folders, patterns, databases or a frame, and record a delivery or a rejection for each."""
    given = list(given)
    routed = [
        (address, each)
        for address in expand(given, contract)
        for each in _sources_of(address, contract, intent)
    ]
    if frame:
        routed = [(frame.name, _source_of_frame(frame, contract, intent))]
    if not routed and (
        intent.replaces or intent.covers or not (intent.through or (intent.reread and not given))
    ):
        raise Invalid("no_files", "There is nothing to ingest. Name files, or a folder that holds some.")
    sources = list(dict.fromkeys(source for _, source in routed))
    if not sources:
        is_for_all = not (intent.source or intent.through)
        sources = list(contract.sources) if is_for_all else [contract.one_source(intent.source)]
    _check_fit(intent, contract, sources, bool(routed))
    with store.writing() as (store, scratch):
        run = _Ingest.of(store, contract, sources, intent, state_folder, scratch)
        databases = [pair for pair in routed if contract.sources[pair[1]].is_database]
        receipts = {pair: run.dump_database(*pair) for pair in databases}
        paths = [
            (frame or Path(address), source)
            for address, source in routed
            if (address, source) not in receipts
        ]
        files = run.stage(paths, {each.path: each for each in checked}, progress)
        # A folder or the inbox may still hold a dismissed file, so only naming it tries it again.
        named = given if (len(given) == 1 or intent.replaces or intent.adds) and not intent.unattended else []
        named_paths = {frame, *map(Path, named)}
        so_far = store.journal.history()
        left_out = passed_over([each for each in files if each.path not in named_paths], contract, so_far)
        receipts |= {_route(staged): dismissal_receipt(staged, old, so_far) for staged, old in left_out}
        files = [staged for staged in files if _route(staged) not in receipts]
        if not intent.adds:
            _require_same_source_name(contract, files, so_far)
        decisions = store.commit(lambda history: frugally(partial(run.decide, history, sources, files)))
        history, of_stored_files = store.journal.history(), []
        for decision in decisions:
            for verdict in decision.verdicts:
                source = contract.sources[decision.source]
                receipts[_route(verdict.staged)] = receipt(
                    verdict, source, history, state_folder / "rejected"
                )
            for finding in decision.reread if intent.reread else ():
                if again := run.given.get(finding.file.id):
                    receipts[str(again.path), again.source] = reread_receipt(finding, again.path)
                elif finding.change:
                    of_stored_files.append(reread_receipt(finding, None))
    return [receipts[pair] for pair in routed if pair in receipts] + of_stored_files


def follow_contract(store: Store, contract: Contract, state_folder: Path, *, commit: bool = True) -> None:
    """Make the stored events those of this contract, or raise if an edit changes what deliveries mean."""
    if not (sources := read_otherwise(store, store.journal.history(), contract)):
        return
    with store.writing() as (store, scratch):
        run = _Ingest.of(store, contract, sources, Intent(), state_folder, scratch)

        def decide(history: History) -> tuple[list[Record], None]:
            entry, _ = frugally(partial(run.decide, history, sources, []))
            return entry if commit else [], None

        store.commit(decide)


@dataclass
class _Ingest:
    store: Store
    stager: Stager
    intent: Intent
    # By delivery, the files that are landed anew.
    given: dict[str, Incoming] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        store: Store,
        contract: Contract,
        sources: Sequence[str],
        intent: Intent,
        state_folder: Path,
        scratch: Path,
    ) -> "_Ingest":
        history = store.journal.history()
        for name, override in [(n, each) for n in sources for each in contract.sources[n].overrides]:
            if override.through and int(override.through[1:]) >= history.next_delivery_number:
                raise Invalid(
                    "bad_contract",
                    f"An override of {name} holds through {override.through}, and there is no such delivery yet. "
                    "Name one that there is, or choose the files by their names with `files`.",
                )
        store.objects.add_json(contract.stored_form)
        masks = any(contract.sources[name].masks for name in sources)
        return cls(
            store,
            Stager(
                contract,
                store.objects,
                scratch,
                load_masker(state_folder, history) if masks else None,
                Suppression(history, contract),
            ),
            intent,
        )

    def dump_database(self, address: str, source: str) -> Receipt:
        from snapshot_builder.ingest.databases.dumping import dump_tables

        contract, masker, intent = self.stager.contract, self.stager.masker, self.intent
        shown = shown_address(address).encode(errors="replace").decode()
        name = shown if is_url(address) else Path(shown).name
        stated = stated_time(contract, source, name, intent)
        if not stated:
            free_second([source], self.store.journal.history())
        mask = masker.apply if masker else None
        dumped = dump_tables(address, contract, source, self.store.objects, self.stager.scratch, mask)
        draft = Dump(
            id="",
            source=source,
            name=name,
            contract=contract.digest,
            as_of=stated or dumped.at.replace(microsecond=0),
            read_until=None if stated else now(),
            tables=self.stager.suppression.applied_to_tables(
                self.store.objects, self.stager.scratch, source, dumped.tables
            ),
            mask_key=masker.fingerprint if masker and contract.sources[source].masks else None,
        )

        refuse_misdated(self.store, contract, draft, self.stager.scratch)

        def is_same(earlier: Dump) -> bool:
            return (earlier.as_of, earlier.tables) == (draft.as_of, draft.tables)

        def decide(history: History) -> tuple[list[Record], Receipt]:
            old = [
                d
                for d in named_in(history, source, intent)[0]
                if isinstance(d, Dump) and history.counts(d.id)
            ]
            if intent.reread:
                old += [
                    d
                    for d in history.dump_parts(source, draft.as_of)
                    if d.as_of == draft.as_of and not is_same(d)
                ]
            gone = [
                Withdrawal(delivery=id, reason=checked_reason(intent.reason)) for id in {d.id: d for d in old}
            ]
            admission = DumpAdmission(contract, replace(intent, adds=False), old)
            records, status, dump = admission.admit(draft, shown, history.supposing(gone), is_same)
            gone = [
                each.model_copy(update={"replaced_by": (dump.id,)}) for each in gone if status == "accepted"
            ]
            return [*gone, *records], dump_receipt(shown, status, dump, old if gone else [], history)

        return self.store.commit(decide)

    def stage(
        self,
        files: Sequence[tuple[Path | Frame, str]],
        checked: Mapping[str, CheckedFile],
        progress: Progress | None,
    ) -> list[Staged]:
        """`checked` has what workers have done beforehand, by path."""
        contract, history, intent = self.stager.contract, self.store.journal.history(), self.intent
        known = {
            name: SameBytes(contract.sources[name], history.files_of(name)) for name in {s for _, s in files}
        }
        retracted_in = {line.delivery for each in history.retractions for line in each.lines or ()}
        total_bytes = sum(size_of(path) for path, _ in files)

        def check(file: tuple[Path | Frame, str]) -> Staged | None:
            path, source = file
            if (done := checked.get(str(path))) and (adopted := self.stager.adopt(done, source)):
                return adopted
            incoming = Incoming.of(path, source)
            twins = known[source].all(incoming.sha256, incoming.end_of_path)
            # A retracted line of a file that replaces itself must be read as the file now is.
            self.given.update(
                {t.id: incoming for t in twins if intent.reread or (intent.replaces and t.id in retracted_in)}
            )
            if twins and isinstance(twin := twins[-1], Delivery) and not intent.replaces:
                place = {"id": "", "name": incoming.name, "path": incoming.end_of_path}
                arrival = Arrival(**{name: getattr(twin, name) for name in Arrival.model_fields} | place)
                staged = Staged(path, arrival, self.stager.no_faults(source), Tally(), twin.id)
            elif (
                twins
                and intent.reread
                and isinstance(twins[-1], Dump)
                and not (intent.as_of or time_by_name(contract, source, incoming.end_of_path))
            ):
                # A dump that is landed anew keeps its time.
                return None
            else:
                staged = self.stager.stage(incoming)
            if progress:
                progress(size_of(path), total_bytes)
            return staged

        return self.stager.without_erased(list(filter(None, in_parallel(check, files))))

    def decide(
        self, history: History, sources: Sequence[str], files: Sequence[Staged], frugal: bool
    ) -> tuple[list[Record], list[Decision]]:
        stager, entry, decisions = self.stager, list[Record](), []
        for name in (name for name in sources if not stager.contract.sources[name].is_database):
            own = [staged for staged in files if staged.arrival.source == name]
            given = {id: each for id, each in self.given.items() if each.source == name}
            with connect_on_demand(stager.scratch, self.store.disk.root, frugal=frugal) as database:
                counting = Counting(EventLog(self.store, stager.contract, name), database, stager.scratch)
                decisions.append(
                    decide_source(counting, stager, history.supposing(entry), self.intent, own, given)
                )
            entry += decisions[-1].records
        if all(verdict.status != "rejected" for each in decisions for verdict in each.verdicts):
            entry += [
                record for each in decisions for record in declarations(stager, history, self.intent, each)
            ]
        return entry and [*entry, *stager.suppression.learnt()], decisions


def _route(staged: Staged) -> tuple[str, str]:
    return str(staged.path), staged.arrival.source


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
    if intent.covers and any(contract.sources[name].calendar is None for name in sources):
        raise Invalid("no_calendar", "--covers names days of a source's calendar, and this source has none.")
    if intent.allow_empty and not dumps:
        raise Invalid("bad_request", "--allow-empty is for dumps. A file of events may always be empty.")
    if dumps and intent.through and not has_files:
        raise Invalid("bad_request", f"{dumps[0]} is complete only at the times of its dumps. Deliver one.")


def _sources_of(address: str, contract: Contract, intent: Intent) -> list[str]:
    if not is_url(address):
        return (
            [contract.one_source(intent.source)]
            if intent.source
            else contract.sources_taking(end_of_path(Path(address)))
        )
    databases = [
        n for n, source in contract.sources.items() if source.is_database and intent.source in (None, n)
    ]
    if len(databases) != 1:
        raise Invalid(
            "unknown_source", "An address needs one source that is a database. Name it with --source."
        )
    return databases


def _source_of_frame(frame: Frame, contract: Contract, intent: Intent) -> str:
    name = contract.one_source(intent.source)
    if contract.sources[name].is_database or contract.sources[name].kind == "changes":
        raise Invalid(
            "bad_request", f"The source {name} takes a database or a change log, and {frame} is a frame."
        )
    return name


def expand(given: Sequence[str], contract: Contract) -> list[str]:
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
            files = delivered_files(path) if path.is_dir() else [path]
            # A file that is named alone is meant, whatever its name.
            is_named = files == [whole] and len(given) == 1
            found += (str(each) for each in files if is_named or not contract.ignores(end_of_path(each)))
    return list(dict.fromkeys(found))
