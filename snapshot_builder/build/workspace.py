"""A private database in which a contract's SQL runs at one cutoff."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from snapshot_builder.engine.database import Database, connect, timestamp
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.model import literal
from snapshot_builder.store.store import Store


@contextmanager
def workspace(
    store: Store, contract: Contract, cutoff: datetime, *, frugal: bool = False, one_of_many: bool = False
) -> Iterator[tuple[Database, Path]]:
    with (
        store.disk.scratch() as scratch,
        connect(scratch, store.disk.root, frugal=frugal, one_of_many=one_of_many) as database,
    ):
        define_macros(database, contract, cutoff)
        yield database, scratch


def define_macros(database: Database, contract: Contract, cutoff: datetime) -> None:
    database.execute(f"""
        CREATE MACRO cutoff() AS {timestamp(cutoff)};
        CREATE MACRO local_date(instant) AS
            timezone({literal(contract.time_zone)}, timezone('UTC', instant))::DATE""")
