"""Folding snapshots again from the erased deliveries, each under its own contract and journal position."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from snapshot_builder.build.fold import Fold
from snapshot_builder.build.plan import libraries
from snapshot_builder.build.rebuild import row_digests
from snapshot_builder.engine.database import connect, one_row
from snapshot_builder.engine.table_files import TableFiles
from snapshot_builder.history.erase.patching import NotPatchable, Patcher
from snapshot_builder.history.erase.traces import Traces
from snapshot_builder.ingest.land.erasing import Rewriter
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, MissingData, Rejected, listing
from snapshot_builder.spec.manifest import FORMAT, Manifest, StoredTable
from snapshot_builder.spec.model import quote
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Publication
from snapshot_builder.store.store import Store


def holders(store: Store, history: History, arrivals: Collection[str], since: int) -> list[Publication]:
    """List the snapshots that may hold rows of some files, of which the first came with the entry `since`."""

    def may_hold(manifest: Manifest) -> bool:
        # Rows that no longer hold lie on in the parts that a snapshot shares with an earlier one.
        has_old_rows = manifest.journal_position >= since and any(t.removed for t in manifest.tables.values())
        return has_old_rows or any(id in arrivals for id in manifest.deliveries)

    found = (
        p
        for p in history.publications.values()
        if arrivals and may_hold(store.manifest(history.layout_of(p)))
    )
    return sorted(found, key=lambda each: each.journal_position)


@dataclass
class Refolding:
    store: Store
    # As it will be after the erasure, but with the old manifests.
    history: History
    rewriter: Rewriter
    traces: Traces
    scratch: Path
    # Whether any value has become NULL.
    has_nulls: bool

    manifests: dict[str, str] = field(default_factory=dict)
    row_digests: dict[str, dict[str, str]] = field(default_factory=dict)
    emptied: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def run(self, publications: Sequence[Publication], progress: Callable[[int, int], None] | None) -> None:
        by_contract: dict[str, list[Publication]] = {}
        for each in publications:
            by_contract.setdefault(each.contract, []).append(each)
        for alike in by_contract.values():
            patched, base = self._patched(alike), None
            for each, then in zip(alike, _histories(self.history, alike), strict=True):
                if not (new := patched.get(each.snapshot)):
                    # Each starts from the one before it, so that they share parts as they did.
                    old = self.store.manifest(self.history.layout_of(each))
                    new = self._refolded(old, then, base if old.format == FORMAT else None)
                base = new if new.format == FORMAT else None
                self.manifests[each.snapshot] = self.store.objects.add_json(new.model_dump_json().encode())
                if each.snapshot in self.history.pruned:
                    self.row_digests[each.snapshot] = row_digests(self.store, new, self.scratch)
                if progress:
                    progress(1, len(publications))

    def _patched(self, alike: Sequence[Publication]) -> dict[str, Manifest]:
        """A pruned snapshot has no parts to patch, but others may share some that it wrote."""
        before = self.store.journal.history()
        manifests = [self.store.manifest(before.layout_of(each)) for each in alike]
        built = list(zip(manifests, _histories(before, alike), strict=True))
        patcher = Patcher(
            self.store, self.store.contract(alike[0].contract), self.rewriter, self.scratch, built
        )
        try:
            found = patcher.patched([each for each in manifests if each.snapshot not in before.pruned])
        except (NotPatchable, Invalid, MissingData, Rejected):
            # A whole fold does without the old parts, and can say what is wrong.
            return {}
        for name, columns in patcher.emptied.items():
            self._note_emptied(name, columns)
        return {each.snapshot: each for each in found}

    def _note_emptied(self, table: str, columns: Collection[str]) -> None:
        if columns:
            self.emptied[table] = tuple(sorted({*self.emptied.get(table, ()), *columns}))

    def _refolded(self, old: Manifest, then: History, base: Manifest | None) -> Manifest:
        contract = self.store.contract(old.contract)
        anything = {name: table.columns.keys() for name, table in contract.tables.items() if self.has_nulls}
        fold = Fold(self.store, contract, then, old.cutoff, self.scratch, base, format=old.format)
        try:
            tables = replace(fold, is_erased=True, emptied=anything).run().tables
        except (Invalid, MissingData, Rejected) as error:
            # Its message would quote rows, and name files in a scratch folder.
            broken = [each["rule"] for each in error.details.get("rules", ()) if each["offending"]]
            raise Rejected(
                "cannot_erase",
                f"Nothing was erased: without these values, {old.snapshot} "
                + (
                    f"would break {listing(broken)}. Take the fields that this rests on out of `personal`."
                    if broken
                    else f"cannot be folded again. {error.message}"
                ),
            ) from None
        for name in anything.keys() - old.unknown.tables.keys():
            unknown = old.unknown.columns.get(name, ())
            self._note_emptied(name, set(self._with_nulls(contract, name, tables[name])).difference(unknown))
        in_key = self.traces.in_key
        waived = (
            row.model_copy(update={"key": in_key(row.key), "scopes": tuple(map(in_key, row.scopes))})
            for row in old.waived
        )
        return old.model_copy(
            update={
                "tables": {n: tables[n] for n in old.tables},
                "waived": tuple(waived),
                "libraries": libraries(),
            }
        )

    def _with_nulls(self, contract: Contract, name: str, table: StoredTable) -> Iterator[str]:
        if names := [
            each for each, column in contract.tables[name].columns.items() if not column.may_be_null
        ]:
            with connect(self.scratch, self.store.disk.root) as database:
                rows = TableFiles(self.store.objects, contract, name, table).rows()
                counts = ", ".join(f"count(*) - count({quote(each)})" for each in names)
                nulls = one_row(database, f"SELECT {counts} FROM ({rows})")
            yield from (each for each, count in zip(names, nulls, strict=True) if count)


def _histories(history: History, publications: Sequence[Publication]) -> Iterator[History]:
    then = History()
    for each in publications:
        if each.journal_position > then.position:
            then = then.with_amended(history.entries[then.position : each.journal_position])
        yield then
