"""The manifest: what a snapshot holds, and what went into it."""

from functools import cached_property
from typing import Final, Literal, NamedTuple

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import listing
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.reconstruction import Unknown
from snapshot_builder.spec.time import Instant, utc_text

ScopeValue = str | int
# Of journal entries and manifests. A snapshot is rebuilt by the rules of the format that it was written in.
FORMAT: Final = 2


class StoredFile(Frozen):
    """A Parquet file in the store, named by its content."""

    sha256: str
    size_bytes: int
    rows: int


class Part(StoredFile):
    """Some rows of a table, sorted by scope and then by key."""

    # The parts that one build wrote form a layer; the base is layer 0.
    layer: int
    # The scope values of its first and last row. None is NULL, which sorts last.
    first_scope: tuple[ScopeValue | None, ...]
    last_scope: tuple[ScopeValue | None, ...]


class StoredTable(Frozen):
    """A table's rows: those of its parts, less the positions listed in `removed`."""

    rows: int
    parts: tuple[Part, ...]
    removed: StoredFile | None = None
    # Bounds on each integer column, and on each decimal in units of its last place. They need not be tight.
    integer_ranges: dict[str, tuple[int, int]] = {}


class Completeness(Frozen):
    """How far a source is known to have delivered."""

    # For a source that was carried forward or reconstructed, the time of its dump.
    through: Instant
    basis: Literal["stated", "inferred", "carried_forward", "reconstructed"]


class WaivedRow(Frozen):
    """A row that breaks a rule, and was published on an operator's word."""

    rule: str
    table: str
    key: dict[str, str]
    # Its scope values by dimension; several if they come through children.
    scopes: tuple[dict[str, ScopeValue | None], ...] = ()


class Fingerprint(Frozen):
    """Digests of all that decides whose a table's rows are, and what they hold in the clear."""

    # The SQL of the table, and of every table that it reads or takes its scope from.
    tables: dict[str, str]
    # How their sources are read.
    inputs: dict[str, str]
    # How each dimension reaches it.
    scopes: dict[str, str]
    masked: tuple[str, ...] = ()
    # The `history` of those of its tables that were wound back.
    histories: dict[str, str] = {}


class Manifest(Frozen):
    format: Literal[1, 2] = FORMAT
    snapshot: str
    version: int
    cutoff: Instant
    published_at: Instant
    # The number of the last journal entry that the build saw.
    journal_position: int
    contract: str
    deliveries: tuple[str, ...]
    corrections: tuple[int, ...]
    completeness: dict[str, Completeness]
    rules: tuple[str, ...]
    waived: tuple[WaivedRow, ...] = ()
    # For each waived rule, the columns of which a breach tells something.
    rule_columns: dict[str, dict[str, tuple[str, ...]]] = {}
    # By table, the inferred references that the rows break.
    lapsed: dict[str, tuple[str, ...]] = {}
    fingerprints: dict[str, Fingerprint] = {}
    # The tables that were made from a later dump, and what that leaves unknown.
    wound_back: tuple[str, ...] = ()
    unknown: Unknown = Unknown()
    libraries: dict[str, str]
    tables: dict[str, StoredTable]

    @cached_property
    def cutoff_utc(self) -> str:
        return utc_text(self.cutoff)

    @cached_property
    def reconstruction(self) -> list[str]:
        """Say, for each time of a later dump, which sources were wound back from it."""
        dumps = {
            name: each.through for name, each in self.completeness.items() if each.basis == "reconstructed"
        }
        return [
            f"The rows of {listing(name for name in dumps if dumps[name] == time)} are reconstructed from the dump "
            f"as of {utc_text(time)}. Rows that were deleted before that dump are unknown."
            for time in sorted(set(dumps.values()))
        ]

    @property
    def schema_version(self) -> str:
        return self.contract[:12]

    @property
    def row_counts(self) -> dict[str, int]:
        return {name: table.rows for name, table in self.tables.items() if name not in self.unknown.tables}


class Snapshot(NamedTuple):
    """A published snapshot, with what the journal has learnt about its cutoff since."""

    manifest: Manifest
    manifest_sha256: str
    # As it holds for these rows: see `as_reconstructed` and `with_lapses`.
    contract: Contract
    newer_version: str | None
    # Whether later deliveries, corrections or rejected files affect its cutoff.
    stale: bool
    withdrawn: bool = False
    # Whether the deliveries that made its cutoff complete were taken back.
    unsupported: bool = False
    # Whether today's deliveries reach its cutoff.
    buildable: bool = True
    # Every later version of its cutoff, oldest first. One may have given a row another scope.
    later_versions: tuple[str, ...] = ()
    # Whether rows were taken back while its cutoff lay pruned, so that no later version could show that.
    missed_corrections: bool = False
    journal_head: str | None = None
    # The digests that its manifest had before erasures.
    former_manifests: tuple[str, ...] = ()
