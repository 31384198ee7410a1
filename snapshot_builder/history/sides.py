"""One side of a comparison: a snapshot, whole or as one caller may see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from snapshot_builder.build.compiled import fingerprints_for
from snapshot_builder.engine.database import Database
from snapshot_builder.engine.table_files import TableFiles
from snapshot_builder.extracts.granted_rows import GrantedRows
from snapshot_builder.extracts.moved_rows import withheld_positions
from snapshot_builder.extracts.parts import Parts
from snapshot_builder.spec.grants import Access, holds
from snapshot_builder.spec.manifest import Fingerprint, Snapshot
from snapshot_builder.spec.reconstruction import Unknown
from snapshot_builder.spec.tables import Table
from snapshot_builder.spec.visibility import visible_tables
from snapshot_builder.store.snapshots import Snapshots
from snapshot_builder.store.store import Store


@dataclass
class Side:
    snapshots: Snapshots
    snapshot: Snapshot
    access: Access | None = None
    # Whether the caller may know who made a correction, and why.
    reads_reasons: bool = True
    # For each table that has been read, the positions that were withheld.
    withheld: dict[str, dict[int, pa.Array]] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        return self.snapshots.store

    @property
    def unknown(self) -> Unknown:
        return self.snapshot.manifest.unknown

    @cached_property
    def tables(self) -> Mapping[str, Table]:
        contract = self.snapshot.contract
        visible = visible_tables(contract, self.access) if self.access else contract.tables
        return {name: table for name, table in visible.items() if name in contract.tables}

    @cached_property
    def fingerprints(self) -> Mapping[str, Fingerprint]:
        manifest = self.snapshot.manifest
        return manifest.fingerprints or fingerprints_for(self.store.contract(manifest.contract))

    @property
    def has_every_column(self) -> bool:
        tables = self.snapshot.contract.tables
        every = {name: tuple(tables[name].columns) for name in tables if name not in self.unknown.tables}
        return self.access is None or holds(self.access.columns, every)

    @property
    def is_whole(self) -> bool:
        return self.access is None or (self.access.has_every_row and self.has_every_column)

    def all_rows(self, name: str) -> str:
        snapshot = self.snapshot
        return TableFiles(self.store.objects, snapshot.contract, name, snapshot.manifest.tables[name]).rows()

    def rows(self, database: Database, name: str, alias: str) -> str:
        """Select a table's granted rows. Only its columns in `tables` may be taken from them."""
        if self.access is None or self.access.has_every_row:
            return self.all_rows(name)
        if name not in self.withheld:
            self.withheld[name] = withheld_positions(self.snapshots, self.snapshot, self.access, name)
        granted = GrantedRows(
            Parts(self.store.objects), self.snapshot, name, self.access.grants, self.withheld[name]
        )
        database.register(alias, granted.read_once(list(self.tables[name].columns), None))
        return f"FROM {alias}"
