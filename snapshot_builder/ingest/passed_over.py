"""A dismissed or corrected file may stay in its folder. It must not block again, nor slip in after an edit."""

from collections.abc import Sequence

from snapshot_builder.ingest.land.staging import Staged
from snapshot_builder.spec import paths
from snapshot_builder.spec.contract import Contract
from snapshot_builder.store.arrivals import Arrival, Dump, Rejection
from snapshot_builder.store.history import History


def passed_over(
    files: Sequence[Staged], contract: Contract, history: History
) -> list[tuple[Staged, Rejection]]:
    def identity(file: Arrival | Dump) -> tuple[object, ...]:
        source = contract.sources[file.source]
        if file.path is None:
            return file.source, file.name, file.sha256
        day = paths.date_in(file.path) if source.kind == "dumps" else None
        return file.source, file.name, file.sha256, day, source.place_of(file.path)

    def lookup(file: Arrival | Dump) -> Rejection | None:
        # Format 1 kept no path.
        return known.get(identity(file)) or known.get((file.source, file.name, file.sha256))

    sources = {staged.arrival.source for staged in files}
    known = {
        identity(each): each
        for each in history.rejections.values()
        # The same dump may come again for another time.
        if each.source in sources and (each.id in history.dismissed or not each.as_of)
    }
    accepted = {r.id for name in sources for each in history.files_of(name) if known and (r := lookup(each))}
    return [
        (staged, rejection)
        for staged in files
        if (rejection := lookup(staged.arrival))
        and rejection.id not in accepted
        and rejection.id not in history.open_rejections
    ]
