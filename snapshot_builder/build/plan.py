"""The plan of a build that many workers share, and what each of its steps hands on."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

from snapshot_builder.spec.errors import NotCompleted, listing
from snapshot_builder.spec.manifest import StoredFile
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import Instant


class Deal(Frozen):
    """Some deliveries of one source, which one step deals into the shards."""

    source: str
    deliveries: tuple[str, ...]


class BuildPlan(Frozen):
    work: str
    contract: StoredFile
    cutoff: Instant
    journal_position: int
    libraries: dict[str, str]
    deals: tuple[Deal, ...]
    shards: int


class Dealt(Frozen):
    work: str
    # Its index among the plan's deals.
    number: int
    # By shard.
    files: dict[int, tuple[StoredFile, ...]]


class FoldedFiles(Frozen):
    # The stage's index in the contract's recipe.
    stage: int
    tables: dict[str, StoredFile]
    offenders: dict[str, StoredFile]


class FoldedShard(Frozen):
    work: str
    number: int
    files: tuple[FoldedFiles, ...]


def libraries() -> dict[str, str]:
    return {name: version(name) for name in ("stillframe", "duckdb", "pyarrow")}


def require_same_libraries(plan: BuildPlan) -> None:
    # Another DuckDB may hash an entity into another shard, which would split its events.
    if plan.libraries != libraries():
        planned = listing(f"{name} {each}" for name, each in plan.libraries.items())
        raise NotCompleted(
            "worker_differs", f"This worker's libraries are not the plan's ({planned}). Install those."
        )


def require_all(plan: BuildPlan, results: Sequence[Dealt | FoldedShard], planned: int, what: str) -> None:
    """Trust no scheduler: a retry can skip steps and still run the one that collects them."""
    found = Counter(result.number for result in results if result.work == plan.work)
    wrong = [number for number in range(planned) if found[number] != 1]
    if wrong or len(results) != planned:
        raise NotCompleted(
            "shards_missing",
            f"Nothing was published: the plan has {planned} {what}, and there is not exactly one result of each "
            f"(see {listing(wrong) or 'those of another plan'}). Start a new run.",
        )
