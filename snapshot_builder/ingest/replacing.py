"""What `--replaces` takes back: whole deliveries, or only the partitions that the new files hold."""

from collections.abc import Sequence

from snapshot_builder.engine.event_log import all_rows, counted_rows
from snapshot_builder.ingest.deduplicate.counting import Counting
from snapshot_builder.ingest.deduplicate.partitions import partitions_beside, removes_rows, share_a_partition
from snapshot_builder.ingest.land.staging import Staged
from snapshot_builder.ingest.verdicts import Verdict
from snapshot_builder.spec.errors import Invalid, command, listing
from snapshot_builder.store.arrivals import Delivery, Dump
from snapshot_builder.store.history import History
from snapshot_builder.store.succession import in_place_of


def keeps_partitions(counting: Counting, old: Delivery | Dump, files: Sequence[Staged]) -> bool:
    """A file replaces only the partitions that it holds. If it holds none of a delivery's, it replaces that whole."""
    log, new = counting.log, [all_rows(staged.arrival) for staged in files]
    return (
        bool(log.source.partition)
        and all(map(log.can_read, [all_rows(old), *new]))
        and share_a_partition(log, counting.database, new, all_rows(old))
    )


def require_current(history: History, named: Sequence[Delivery | Dump]) -> None:
    """Without ids or partitions, a second replacement of one delivery would count beside the first."""
    for old in named:
        if heirs := in_place_of(history, old.id):
            raise Invalid(
                "already_replaced",
                f"{listing(f'{each.name} ({each.id})' for each in heirs)} has taken the place of {old.name} "
                f"({old.id}), so nothing was changed. To replace that, give "
                f"{' '.join(f'--replaces {each.id}' for each in heirs)}. If both are to count, add --adds.",
            )


def require_effect(
    counting: Counting, history: History, partly: Sequence[Delivery | Dump], new: Sequence[Verdict]
) -> None:
    """If no shared partition loses a row, the operator may mean the others, as when dates were corrected."""
    log, own = counting.log, [all_rows(verdict.staged.arrival) for verdict in new]
    earlier = history.deliveries_of(log.name)
    done = {each.sha256 for each in earlier if each.id in history.overwriting}
    is_retry = all(verdict.staged.arrival.sha256 in done for verdict in new)
    if is_retry or removes_rows(log, counting.database, list(map(counted_rows, earlier)), own):
        return
    for old in partly:
        if others := partitions_beside(log, counting.database, [all_rows(old)], own):
            raise Invalid(
                "nothing_replaced",
                f"No row would be removed or changed, so nothing was done: {old.name} ({old.id}) would keep {others}. "
                "If those rows are right, leave out --replaces. If they are not, first run: "
                f"{command('retract', '--delivery', old.id)}",
            )
