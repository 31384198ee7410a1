"""A large ingest as steps: workers check and store files, and one last step judges and commits them all.

The last step checks for itself any file that no worker has, so a lost or skipped step costs only time.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from snapshot_builder.engine.threads import in_parallel
from snapshot_builder.ingest.deduplicate.same_bytes import SameBytes
from snapshot_builder.ingest.ingest import expand
from snapshot_builder.ingest.land.masking import has_key, load_masker
from snapshot_builder.ingest.land.staging import CheckedFile, Incoming, Stager
from snapshot_builder.ingest.land.suppression import Suppression
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import StillframeError
from snapshot_builder.store.store import Store

_MOST_STEPS = 256


def plan_ingest(
    store: Store, contract: Contract, source: str, given: Iterable[str], state_folder: Path, step_bytes: float
) -> list[list[str]]:
    """Group a source's files for the workers. There are no groups if one process does as well."""
    if contract.sources[source].kind == "dumps":
        return []
    sizes = {path: Path(path).stat().st_size for path in expand(list(given), contract)}
    step_bytes, before = max(step_bytes, sum(sizes.values()) / _MOST_STEPS), 0
    groups: dict[float, list[str]] = defaultdict(list)
    for path, size in sizes.items():
        groups[before // step_bytes].append(path)
        before += size
    if len(groups) < 2:
        return []
    if contract.sources[source].masks:
        load_masker(state_folder, store.journal.history())
    return list(groups.values())


def check_step(
    store: Store, contract: Contract, source: str, paths: Sequence[str], state_folder: Path
) -> list[CheckedFile]:
    """Store the rows of the sound files. Nothing refers to them until the last step commits."""
    masks = contract.sources[source].masks
    # A worker must not make a key of its own.
    if masks and not has_key(state_folder):
        return []
    with store.writing() as (store, scratch):
        store.storage.prepare_to_write()
        history = store.journal.history()
        stager = Stager(
            contract,
            store.objects,
            scratch,
            load_masker(state_folder, history) if masks else None,
            Suppression(history, contract),
        )
        # Whose an event is can depend on another worker's file, and an erased value must never be stored.
        if stager.suppression.covers(source):
            return []
        known = SameBytes(contract.sources[source], history.files_of(source))

        def check(path: str) -> CheckedFile | None:
            # The last step meets the same trouble, if it is the file's and not this worker's, and reports it.
            with suppress(StillframeError):
                incoming = Incoming.of(Path(path), source)
                is_new = not known.all(incoming.sha256, incoming.end_of_path)
                if is_new and not (staged := stager.stage(incoming)).faults.counts:
                    return CheckedFile.of(staged, incoming.signature)
            return None

        checked = list(filter(None, in_parallel(check, paths)))
        store.objects.keep(f"{file.sha256}.parquet" for each in checked for file in each.arrival.files)
    return checked
