"""What drafting and dumping need of any database, and opening one by its address."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from snapshot_builder.ingest.databases.addresses import is_url, postgres_url, shown_address
from snapshot_builder.spec.errors import Invalid, NotCompleted

# A table's name, after its schema's unless that is the default one.
Original = tuple[str, ...]
BATCH_BYTES = 16 * 2**20
ATTEMPTS = 3

T = TypeVar("T")


class FoundColumn(NamedTuple):
    name: str
    # The database's name for its type.
    declared: str
    required: bool
    description: str = ""
    # For a generated column, the columns that it is computed from.
    inputs: frozenset[str] = frozenset()


class ForeignKey(NamedTuple):
    columns: tuple[str, ...]
    parent: Original
    to: tuple[str, ...]


@dataclass
class FoundTable:
    original: Original
    # How the database's own SQL names it.
    relation: str
    is_view: bool = False
    description: str = ""
    columns: dict[str, FoundColumn] = field(default_factory=dict)
    key: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    indexes: list[tuple[str, ...]] = field(default_factory=list)
    # The tables that a view reads directly, or None if that cannot be known.
    reads: frozenset[Original] | None = frozenset()
    # Why a draft does not take it.
    obstacle: str | None = None


class Reading(NamedTuple):
    """How to read one column so that no value is lost."""

    type: str
    # The value in the database's SQL. Two of these are equal only if they are stored the same.
    sql: str
    collation: str | None = None
    # What a user of the database would not expect of the column in a snapshot.
    remarks: tuple[str, ...] = ()
    # Set if a draft should declare a decimal, to which a build then converts the dumped values.
    scale: int | None = None


class Unreadable(Invalid):
    """The database refused a statement, and would do so again. `reason` is its own explanation."""

    def __init__(self, address: str, reason: str) -> None:
        super().__init__(
            "unreadable_database",
            f"Cannot read {shown_address(address)}: {reason.rstrip('.')}. Check the address and your rights.",
        )
        self.reason = reason.rstrip(".")


class Interrupted(NotCompleted):
    """A statement failed for a reason that may pass, and so says nothing about its table."""

    def __init__(self, address: str, reason: str) -> None:
        super().__init__(
            "database_interrupted",
            f"Reading {shown_address(address)} was interrupted: {reason.rstrip('.')}. Nothing was stored. "
            "Run this again.",
        )
        self.reason = reason.rstrip(".")


class Overtaken(Interrupted):
    """A writer changed a table under the transaction. A new transaction is likely to succeed."""


@contextmanager
def naming(address: str, table: str) -> Iterator[None]:
    try:
        yield
    except (Unreadable, Interrupted) as error:
        raise type(error)(address, f"for the table {table}, {error.reason}") from None


class Reader(Protocol):
    """A database inside one read-only transaction."""

    name: str

    def lock(self, tables: Collection[Original]) -> None:
        """Fix the state that is read from here on, and keep these tables in it. Some may not exist."""

    def tables(self) -> dict[Original, FoundTable]: ...

    def survey(self, table: FoundTable, wanted: Mapping[str, str | None]) -> list[Reading]:
        """Look at the values of some columns. Each comes with the type that a contract gives it, if any."""

    def batches(self, table: FoundTable, readings: Sequence[Reading]) -> Iterator[list[pa.Array]]: ...

    def row(self, sql: str) -> tuple[Any, ...]: ...

    def as_compared(self, reading: Reading) -> str:
        """Return SQL under which values are equal if they are so in an extract."""


def read_database(address: str, read: Callable[[Reader], T]) -> T:
    """Return what `read` makes of one state of the database. It is called again if a writer overtook it."""
    for _ in range(ATTEMPTS - 1):
        with suppress(Overtaken):
            return _read_once(address, read)
    return _read_once(address, read)


def _read_once(address: str, read: Callable[[Reader], T]) -> T:
    with _open_database(address) as reader:
        return read(reader)


def _open_database(address: str) -> AbstractContextManager[Reader]:
    if not is_url(address):
        from snapshot_builder.ingest.databases.sqlite_reader import open_sqlite

        return open_sqlite(Path(address))
    url = postgres_url(address)
    try:
        from snapshot_builder.ingest.databases.postgres_reader import open_postgres
    except ImportError:
        raise Invalid(
            "missing_extra",
            "Reading PostgreSQL needs the extra postgres. In Stillframe's folder, run: pip install '.[postgres]'",
        ) from None
    return open_postgres(url)
