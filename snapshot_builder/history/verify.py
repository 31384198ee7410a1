"""Checking a store against its digests and, on request, its snapshots against their events."""

from snapshot_builder.build.rebuild import prove_rebuildable
from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.spec.errors import MissingData
from snapshot_builder.spec.model import Frozen
from snapshot_builder.store.history import History
from snapshot_builder.store.records import Publication
from snapshot_builder.store.references import journal_objects, names_in
from snapshot_builder.store.snapshots import by_name
from snapshot_builder.store.store import Store


class Damage(Frozen):
    message: str
    # The snapshots that cannot be read, or did not fold to the same rows.
    snapshots: list[str] = []


class Verification(Frozen):
    journal_entries: int
    files: int
    snapshots: int
    rebuilt: int
    problems: list[Damage]
    # An erasure was stopped, and files that it replaces may still be there.
    erasure_unfinished: bool = False


def verify(opened: Store, name: str | None, *, rebuild: bool) -> Verification:
    """Check one snapshot and all that came before it, or the whole store."""
    # A store of its own, so that nothing is taken from memory.
    store = Store(opened.disk, opened.storage)
    with store.writing():
        history = store.journal.history()
        chosen = [by_name(history, name)] if name is not None else list(history.publications.values())
        if name is None:
            expected = journal_objects(history) | store.objects.sizes().keys()
        else:
            expected = journal_objects(history.as_of(chosen[0].journal_position))
        users: dict[str, list[str]] = {}
        for publication in chosen:
            for object_name in _objects_of(store, history, publication):
                users.setdefault(object_name, []).append(publication.snapshot)
        names = sorted(expected | users.keys())
        faults = zip(names, in_parallel(store.objects.fault_of, names), strict=True)
        problems = [Damage(message=fault, snapshots=users.get(each, [])) for each, fault in faults if fault]
        rebuilt = chosen if rebuild and not problems else []
        for each in rebuilt:
            if problem := prove_rebuildable(store, history, each)[1]:
                problems.append(Damage(message=problem, snapshots=[each.snapshot]))
    return Verification(
        journal_entries=history.position,
        files=len(names),
        snapshots=len(chosen),
        rebuilt=len(rebuilt),
        problems=problems,
        erasure_unfinished=history.erasures_ended < len(history.erasures),
    )


def _objects_of(store: Store, history: History, publication: Publication) -> set[str]:
    names = {*names_in(publication), f"{history.layout_of(publication)}.json"}
    if publication.snapshot in history.pruned:
        return names
    try:
        return names.union(names_in(store.manifest(history.layout_of(publication))))
    except MissingData:
        # The manifest is among the names, and is reported with the rest.
        return names
