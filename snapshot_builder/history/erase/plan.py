"""Working out an erasure. Until it is committed, all its new files are drafts and the store is as it was."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from snapshot_builder.history.erase import journal_text
from snapshot_builder.history.erase.snapshots import Refolding, holders
from snapshot_builder.history.erase.stored_rows import StoredRows, stored_rows
from snapshot_builder.history.erase.traces import Traces
from snapshot_builder.history.erase.whole_field import WholeField
from snapshot_builder.ingest.faults import offending_rows, pieces_of
from snapshot_builder.ingest.land.erasing import Input, Rewriter
from snapshot_builder.ingest.land.masking import load_masker
from snapshot_builder.ingest.land.strays import Strays
from snapshot_builder.ingest.land.suppression import People, Suppression
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, NotCompleted, Rejected, listing, suggestion
from snapshot_builder.spec.subject_checks import identifying_fields, placing_fields
from snapshot_builder.spec.time import now
from snapshot_builder.store.arrivals import Rejection
from snapshot_builder.store.erasures import ErasedEntities, Replacements
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Entry, Erasure, Publication, Record
from snapshot_builder.store.store import Store


@dataclass
class Plan:
    """`store` is a view for writing that is held alone."""

    store: Store
    scratch: Path
    today: Contract
    state_folder: Path

    history: History = field(init=False)
    stored: list[StoredRows] = field(init=False)
    record: Erasure = field(default_factory=lambda: Erasure(reason=""))
    entities: list[ErasedEntities] = field(default_factory=list)
    traces: Traces = field(default_factory=Traces)
    not_found: list[str] = field(default_factory=list)
    # The ids of the deliveries, dumps and refused files that change.
    arrivals: list[str] = field(default_factory=list)
    snapshots: list[Publication] = field(default_factory=list)
    # What the store holds that may be personal, and stays.
    left: list[str] = field(default_factory=list)
    _rewriter: Rewriter = field(init=False)

    def __post_init__(self) -> None:
        self.history = self.store.journal.history()
        self.stored = stored_rows(self.store, self.history)

    def of_people(self, subject: str, ids: Sequence[str]) -> None:
        if subject not in self.today.subjects:
            mend = suggestion(subject, self.today.subjects) or " Declare it under `subjects` in dataset.yaml."
            raise Invalid("unknown_subject", f"The contract has no subject {subject[:100]!r}.{mend}")
        suppression = Suppression(self.history, self.today)
        people = suppression.of(subject)
        self.left += self._gaps(people)
        before, markers = set(people.markers), self._markers(people, ids)
        people.markers.update(marker for own in markers.values() for marker in own)
        for each in self.stored:
            suppression.learn(self.store.objects, each.input, each.file)
        known = before | suppression.seen | {markers[id][0] for id in self._in_refused_rows(people, set(ids))}
        # An id that nothing names may be mistyped, and one day be someone else's.
        self.not_found = [id for id in ids if known.isdisjoint(markers[id])]
        found = {id: own for id, own in markers.items() if not known.isdisjoint(own)}
        people.markers = before.union(*found.values())
        if any(held.id in held.personal for held in people.held.values()):
            self.traces.ids = {id: own[0] for id, own in found.items() if id != own[0]}
        self.entities = suppression.learnt()
        new = tuple(sorted(people.markers - before))
        self.record = Erasure(reason="", subject=subject, markers=new, held=people.held)
        self._rewrite(Rewriter(self.store.objects, self.scratch, suppression), [])

    def of_field(self, name: str) -> None:
        """`name` is SOURCE.FIELD or SOURCE.TABLE.COLUMN. Today's contract says whether it is masked or gone."""
        input = max(
            (e for e in self.today.inputs.values() if name.startswith(f"{e}.")), key=len, default=None
        )
        input = input or name.rpartition(".")[0]
        own = [each for each in self.stored if each.input.name == input]
        today = Input(self.today, input) if input in self.today.inputs.values() else None
        short = name.removeprefix(f"{input}.")
        named = next(
            (e.named(short) for e in (today, *(s.input for s in own)) if e and short in e.fields), None
        )
        if not (named and own):
            stored = {f"{each.input.name}.{field}" for each in self.stored for field in each.input.fields}
            raise Invalid(
                "unknown_field", f"Nothing stored has a field {name[:300]!r}.{suggestion(name, stored)}"
            )
        if today and (kept := today.find(named)) and not today.fields[kept].is_masked:
            raise Rejected(
                "still_declared",
                f"The next delivery would store {name} again. First mask it, or remove it and list it under `drop`.",
            )
        for each in own:
            source = each.input.source
            if each.input.find(named) in {*identifying_fields(source), *placing_fields(source)} - {None}:
                raise Rejected(
                    "cannot_erase", f"{name} identifies or places events, so it cannot be erased whole."
                )
        mask = load_masker(self.state_folder, self.history).apply if today and today.find(named) else None
        earlier = (each for each in self.history.erasures if mask and each.field == f"{input}.{named.origin}")
        rule = WholeField(
            input, named, mask, {f.sha256 for each in earlier for f in each.replaced.files.values()}
        )
        self.record = Erasure(reason="", field=f"{input}.{named.origin}")
        edits = [(each.entry, edit) for each in own for edit in rule.edits(each)]
        self._rewrite(Rewriter(self.store.objects, self.scratch, rule), edits)

    @property
    def changes_the_store(self) -> bool:
        replaced = self.record.replaced
        return bool(self.record.markers or self.entities or replaced.files or replaced.entries)

    def refold(self, progress: Callable[[int, int], None] | None) -> None:
        draft = Entry(
            number=self.history.position + 1, previous=None, at=now(), operator="", records=(self.record,)
        )
        has_nulls = any(None in each.values() or not each for each in self.traces.values.values())
        done = Refolding(
            self.store, self.history.after([draft]), self._rewriter, self.traces, self.scratch, has_nulls
        )
        done.run(self.snapshots, progress)
        self.replace(manifests=done.manifests, row_digests=done.row_digests, emptied=done.emptied)

    def replace(self, **further: object) -> None:
        self.record = self.record.model_copy(
            update={"replaced": self.record.replaced.model_copy(update=further)}
        )

    def commit(self, reason: str) -> None:
        def decide(history: History) -> tuple[list[Record], None]:
            if history.position != self.history.position:
                raise NotCompleted(
                    "busy", "The store changed meanwhile, so nothing was erased. Run this again."
                )
            return [
                self.record.model_copy(update={"reason": self.traces.words.blanked(reason)}),
                *self.entities,
            ], None

        self.store.commit(decide)

    def _rewrite(self, rewriter: Rewriter, edits: list[journal_text.Edit]) -> None:
        self._rewriter = rewriter
        for each in {(e.input.name, e.file, e.cells and e.cells.texts): e for e in self.stored}.values():
            rewriter.rewrite(each.input, each.file, each.cells)
        for name, values in rewriter.values.items():
            self.traces.values[name] = self.traces.values.get(name, {}) | values
        files, strays = (
            rewriter.files,
            Rewriter(self.store.objects, self.scratch, Strays(self.traces.words.spans)),
        )
        for each in (each for each in self.stored if isinstance(each.record, Rejection)):
            strays.rewrite(each.input, file := files.get(each.file.sha256, each.file))
            files |= {each.file.sha256: strays.files[file.sha256]} if file.sha256 in strays.files else {}
        changed = [each for each in self.stored if each.file.sha256 in files]
        self.arrivals = list(dict.fromkeys(each.arrival for each in changed if each.arrival))
        since = min((each.entry for each in changed if not isinstance(each.record, Rejection)), default=0)
        self.snapshots = holders(self.store, self.history, set(self.arrivals), since) if since else []
        edits += [edit for each in changed for edit in journal_text.of_keys(each, rewriter)]
        edits += journal_text.of_corrections(self.history, self.traces)
        named = []
        for each in self.stored:
            if (own := journal_text.of_names(each, self.traces)) and journal_text.names_decide_rows(
                each.input.source
            ):
                named.append(str(each.arrival))
            else:
                edits += own
        if named:
            self.left.append(
                f"The names or folders of {listing(dict.fromkeys(named))}: they decide which rows count."
            )
        entries = dict(journal_text.redactions(self.store.journal, edits))
        self.record = self.record.model_copy(update={"replaced": Replacements(files=files, entries=entries)})

    def _markers(self, people: People, ids: Sequence[str]) -> dict[str, list[str]]:
        """Where the id is stored masked, the person is known by its mask."""
        spellings = [list(ids)]
        for input in (each.input for each in self.stored if each.input.name in people.held):
            if (id := input.find(people.held[input.name].id)) and input.fields[id].is_masked:
                masker = load_masker(self.state_folder, self.history)
                spellings.append(masker.apply(pa.array(ids, pa.string())).to_pylist())
                break
        return {own[0]: list(map(people.marker, own)) for own in zip(*spellings, strict=True)}

    def _in_refused_rows(self, people: People, ids: set[str]) -> set[str]:
        found = set()
        by_end: dict[str, list[str]] = {}
        has_parts = any(held.within for held in people.held.values())
        for id in ids:
            by_end.setdefault(id.rpartition("/")[2] if has_parts else id, []).append(id)
        personal = {each.name for held in people.held.values() for each in held.personal}
        id_fields = {tuple(each.name for each in (*held.within, held.id)) for held in people.held.values()}
        for path in sorted((self.state_folder / "rejected").rglob("*.csv")):
            for row in offending_rows(path):
                self.traces.refused.add(row.value)
                named = (
                    {"/".join(row.cells.get(name, "").strip() for name in names) for names in id_fields}
                    if any(row.cells.values())
                    else None
                )
                if own := ids & (
                    {id for piece in pieces_of(row) for id in by_end.get(piece, ())}
                    if named is None
                    else named
                ):
                    found |= own
                    self.traces.refused |= pieces_of(row) - own if named is None else set()
                    for name in (name for name in personal if row.cells.get(name)):
                        self.traces.values.setdefault(name, {})[row.cells[name]] = None
        return found

    def _gaps(self, people: People) -> Iterator[str]:
        """Say what was stored under earlier contracts, of which today's `subjects` cannot speak."""
        inputs = {id(each.input): each.input for each in self.stored}.values()
        if gone := sorted({each.name for each in inputs}.difference(self.today.inputs.values(), people.held)):
            yield f"What was stored of {listing(gone)}, which the contract no longer has."
        fields = set()
        for input in (each for each in inputs if each.name in people.held):
            held = people.held[input.name]
            personal = set(map(input.find, held.personal)) - {None}
            if personal and (lacking := [each for each in (*held.within, held.id) if not input.find(each)]):
                raise Rejected(
                    "cannot_erase",
                    f"Nothing was erased: some files of {input.name} were stored without {lacking[0].name}, so it is "
                    "not known whose their rows are. If it had another name then, give that as its `header`.",
                )
            today = Input(self.today, input.name) if input.name in self.today.inputs.values() else None
            fields |= {
                f"{input.name}.{name}"
                for name in input.fields.keys() - personal
                if today and not today.find(input.named(name))
            }
        if erased := sorted(fields - {each.field for each in self.history.erasures}):
            yield f"The former fields {listing(erased)}. If one is personal, run: stillframe erase --field NAME"
