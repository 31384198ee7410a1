"""The values that a snapshot's rows have in a scope dimension."""

from snapshot_builder.engine.database import connect
from snapshot_builder.engine.table_files import TableFiles, scope_columns
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.model import quote
from snapshot_builder.store.store import Store


def scope_values(store: Store, snapshot: Snapshot, dimension: str) -> set[str]:
    contract, found = snapshot.contract, set[str]()
    with store.disk.scratch() as scratch, connect(scratch, store.disk.root, frugal=True) as database:
        for name, stored in snapshot.manifest.tables.items():
            if column := scope_columns(contract, name).get(dimension):
                rows = TableFiles(store.objects, contract, name, stored).stored_rows()
                values = database.execute(f"SELECT DISTINCT {quote(column)} FROM ({rows})").fetchall()
                found.update(str(value) for (value,) in values if value is not None)
    return found
