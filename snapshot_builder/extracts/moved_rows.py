"""The rows of an old version that a later version of its cutoff has given to a scope which the caller lacks."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from snapshot_builder.engine.database import Database, connect, one_row
from snapshot_builder.engine.table_files import PART, POSITION, TableFiles, scope_columns
from snapshot_builder.extracts.parts import positions_by_part
from snapshot_builder.spec.grants import Access, Grant, allows
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.model import quote
from snapshot_builder.store.snapshots import Snapshots

_PLACE = f"{PART}, {POSITION}"


def withheld_positions(
    snapshots: Snapshots, snapshot: Snapshot, access: Access, table: str
) -> dict[int, pa.Array]:
    """Map the index of each part to the positions in it that the grant covers, but the caller may not see."""
    if not access.withholding or not scope_columns(snapshot.contract, table):
        return {}
    own, store = snapshot.manifest.tables[table], snapshots.store
    versions = {name: snapshots.restored(name) for each in access.withholding for name in each.versions}
    if all(each.manifest.tables.get(table, own) == own for each in versions.values()):
        return {}
    with store.writing() as (store, scratch), connect(scratch, store.disk.root) as database:
        files = {
            each.manifest.snapshot: TableFiles(
                store.objects, each.contract, table, each.manifest.tables[table]
            )
            for each in (snapshot, *versions.values())
            # A version that does not know whose the rows were has moved none.
            if table in each.manifest.tables
            and (each is snapshot or table not in each.manifest.unknown.tables | each.manifest.unknown.scopes)
        }
        search = _Search(database, snapshot, table, files)
        for names, held in access.withholding:
            search.run([versions[name] for name in reversed(names) if name in files], access.grants, held)
        return positions_by_part(
            database.sql("SELECT DISTINCT * FROM withheld ORDER BY ALL").to_arrow_table()
        )


class _Search:
    def __init__(
        self, database: Database, old: Snapshot, table: str, files: Mapping[str, TableFiles]
    ) -> None:
        self._database, self._old, self._table, self._files = database, old, table, files
        self._dimensions = list(scope_columns(old.contract, table))
        database.execute(f"CREATE TABLE withheld ({PART} BIGINT, {POSITION} BIGINT)")

    def run(self, newest_first: Sequence[Snapshot], granted: Sequence[Grant], held: Sequence[Grant]) -> None:
        """The newest version that has a row says whose it is."""
        database = self._database
        for number, later in enumerate(newest_first):
            is_keyed, is_exact = self._expose(later)
            database.execute(f"""
                CREATE OR REPLACE TABLE gone AS
                FROM (FROM old {f"SEMI JOIN untraced USING ({_PLACE})" if number else ""}) AS old
                ANTI JOIN new ON {_same("identity", "scope", "copy")}""")
            self._mark("gone", "own_scope", granted, self._dimensions)
            database.execute("DELETE FROM gone WHERE NOT held")
            if not one_row(database, "SELECT count(*) FROM gone")[0]:
                return
            # Where the identity can repeat across scopes, a row that was there before is another row.
            changed = "" if is_exact else f"ANTI JOIN old ON {_same('cells', 'scope', 'copy')}"
            related = f"SEMI JOIN gone AS old ON {_same('identity')}" if is_keyed else ""
            database.execute(f"CREATE OR REPLACE TABLE arrived AS FROM (FROM new {related}) AS new {changed}")
            self._mark("arrived", "scope", held, self._compared_dimensions(later))
            database.execute(f"""
                CREATE OR REPLACE TABLE traced AS
                SELECT {_PLACE}, new.held FROM gone AS old LEFT JOIN (
                    SELECT identity, {"bool_or" if is_exact else "bool_and"}(held) AS held FROM arrived GROUP BY 1
                ) AS new ON {_same("identity")};
                INSERT INTO withheld SELECT {_PLACE} FROM traced WHERE NOT held;
                CREATE OR REPLACE TABLE untraced AS SELECT {_PLACE} FROM traced WHERE held IS NULL""")
            if not is_keyed:
                # A row that is gone cannot be told from one that has both moved and changed.
                database.execute(
                    "INSERT INTO withheld FROM untraced WHERE EXISTS (FROM arrived WHERE NOT held)"
                )

    def _expose(self, later: Snapshot) -> tuple[bool, bool]:
        """Create `old` and `new`. Say whether rows have a key, and whether that is the same in every scope."""
        old, new = (each.contract.tables[self._table] for each in (self._old, later))
        scoping = {
            c for each in (self._old, later) for c in scope_columns(each.contract, self._table).values()
        }
        unknown = {
            c for each in (self._old, later) for c in each.manifest.unknown.columns.get(self._table, ())
        }
        shared = [name for name in old.columns if name in new.columns and name not in unknown]
        key = old.key if set(old.key) <= set(shared) else ()

        def packed(names: Sequence[str]) -> str:
            cast = {
                n: "" if old.columns[n].full_type == new.columns[n].full_type else "::VARCHAR" for n in names
            }
            return f"row({', '.join(['0', *(quote(n) + cast[n] for n in names if n not in scoping)])})"

        for view, snapshot in (("old", self._old), ("new", later)):
            scope = self._scope(snapshot, self._compared_dimensions(later))
            copy = (
                "0"
                if key
                else f"row_number() OVER (PARTITION BY {packed(shared)}, {scope} ORDER BY {_PLACE})"
            )
            self._database.execute(f"""
                CREATE OR REPLACE VIEW {view} AS
                SELECT {_PLACE}, {packed(key or shared)} AS identity, {packed(shared)} AS cells, {copy} AS copy,
                       {scope} AS scope, {self._scope(snapshot, self._dimensions)} AS own_scope
                FROM ({self._files[snapshot.manifest.snapshot].stored_rows()})""")
        return bool(key), bool(key) and scoping.isdisjoint(key)

    def _compared_dimensions(self, later: Snapshot) -> list[str]:
        table = later.contract.tables[self._table]
        return [
            each for each in self._dimensions if each in later.contract.scope and not table.reach(each).public
        ]

    def _scope(self, snapshot: Snapshot, dimensions: Sequence[str]) -> str:
        stored = scope_columns(snapshot.contract, self._table)
        values = (f"{quote(stored[each])}::VARCHAR" if each in stored else "NULL" for each in dimensions)
        return f"[{', '.join(values)}]::VARCHAR[]"

    def _mark(self, rows: str, scope: str, grants: Sequence[Grant], dimensions: Sequence[str]) -> None:
        """Add `held` to some rows: whether the grants allow their scope."""
        found = self._database.execute(f"SELECT DISTINCT {scope} FROM {rows}").fetchall()
        is_allowed = allows(grants)
        allowed = [values for (values,) in found if is_allowed(dict(zip(dimensions, values, strict=True)))]
        self._database.register("allowed", pa.table({"scope": pa.array(allowed, pa.list_(pa.string()))}))
        self._database.execute(f"""
            CREATE OR REPLACE TABLE {rows} AS
            SELECT own.*, allowed.scope IS NOT NULL AS held FROM {rows} AS own
            LEFT JOIN allowed ON own.{scope} IS NOT DISTINCT FROM allowed.scope""")


def _same(*columns: str) -> str:
    return " AND ".join(f"old.{name} IS NOT DISTINCT FROM new.{name}" for name in columns)
