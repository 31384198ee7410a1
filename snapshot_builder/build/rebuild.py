"""Folding a published snapshot again from the deliveries that it recorded, and restoring a pruned one."""

from pathlib import Path

from snapshot_builder.build.fold import Fold
from snapshot_builder.engine.database import connect
from snapshot_builder.engine.row_digest import row_digest
from snapshot_builder.engine.table_files import TableFiles
from snapshot_builder.spec.errors import Invalid, MissingData, Rejected, listing
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Publication, Record, Restoration
from snapshot_builder.store.snapshots import by_name
from snapshot_builder.store.store import Store


def refold(store: Store, publication: Publication, scratch: Path) -> Manifest:
    """Fold everything, under the snapshot's own contract and journal position."""
    history = store.journal.history().as_of(publication.journal_position)
    manifest, contract = store.manifest(publication.manifest), store.contract(publication.contract)
    fold = Fold(
        store,
        contract,
        history,
        publication.cutoff,
        scratch,
        format=manifest.format,
        is_erased=bool(publication.former_manifests),
    ).run()
    return manifest.model_copy(update={"tables": {name: fold.tables[name] for name in manifest.tables}})


def row_digests(store: Store, manifest: Manifest, scratch: Path) -> dict[str, str]:
    contract = store.contract(manifest.contract)
    with connect(scratch, store.disk.root) as database:
        return {
            name: row_digest(database, TableFiles(store.objects, contract, name, stored))
            for name, stored in manifest.tables.items()
        }


def prove_rebuildable(
    store: Store, history: History, publication: Publication
) -> tuple[dict[str, str], str | None]:
    """Return the digests of a snapshot's rows and, unless folding it again gives the same, what went wrong."""
    name = publication.snapshot
    try:
        with store.writing() as (drafting, scratch):
            expected = (
                history.pruned[name].row_digests
                if name in history.pruned
                else row_digests(store, store.manifest(history.layout_of(publication)), scratch)
            )
            found = row_digests(drafting, refold(drafting, publication, scratch), scratch)
    except (Invalid, MissingData, Rejected) as error:
        return {}, f"{name} cannot be folded again: {error.message}"
    if differing := [table for table in expected if found[table] != expected[table]]:
        return (
            {},
            f"Folding {name} again gives other rows in {listing(differing)}. Look for ties or chance in the SQL.",
        )
    return expected, None


def restore(store: Store, name: str) -> bool:
    """Bring a pruned snapshot back under its own name. Return False if it was not pruned."""
    with store.writing() as (store, scratch):
        history = store.journal.history()
        publication = by_name(history, name)
        if name not in history.pruned:
            return False
        layout = refold(store, publication, scratch)
        found, expected = row_digests(store, layout, scratch), history.pruned[name].row_digests
        if differing := [table for table in expected if found[table] != expected[table]]:
            raise MissingData(
                "restore_differs",
                f"{name} was pruned, and folding it again gives other rows in {listing(differing)}. Restore it "
                f"with the libraries that built it: {listing(f'{n} {v}' for n, v in layout.libraries.items())}.",
            )
        record = Restoration(
            snapshot=name, manifest=store.objects.add_json(layout.model_dump_json().encode())
        )

        def decide(history: History) -> tuple[list[Record], bool]:
            return [record] if name in history.pruned else [], True

        return store.commit(decide)
