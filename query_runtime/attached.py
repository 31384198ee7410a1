"""Further snapshots in one query. To the guard their tables are other tables, named DATABASE.TABLE."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from query_runtime.catalog import Catalog
from query_runtime.sandbox.protocol import MOST_ATTACHED
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.grants import Columns
from snapshot_builder.spec.tables import Table


def require_usable_names(names: Collection[str]) -> None:
    if len(names) > MOST_ATTACHED:
        raise Invalid(
            "bad_request", f"At most {MOST_ATTACHED} snapshots can be attached. For more, ask for a series."
        )
    taken = {"main", "temp", "reports"}
    for name in names:
        if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,59}", name) or name.lower() in taken:
            raise Invalid(
                "bad_request",
                f"{name[:60]!r} cannot name an attached snapshot. Use a word of its own, such as previous.",
            )
        taken.add(name.lower())


def combined(main: Catalog, attached: Mapping[str, Catalog]) -> Catalog:
    tables, columns = dict(main.contract.tables), dict(main.access.columns)
    ranges, closed, origins = dict(main.integer_ranges), dict(main.closed), {}
    own_names = set(map(str.lower, tables))
    for database, catalog in attached.items():
        for name, table in catalog.contract.tables.items():
            if (whole := f"{database}.{name}").lower() in own_names:
                raise Invalid("bad_request", f"A table is already named {whole}. Attach under another name.")
            tables[whole], origins[whole] = _within(database, table), (database, name)
        columns |= {f"{database}.{name}": each for name, each in catalog.access.columns.items()}
        ranges |= {f"{database}.{name}": each for name, each in catalog.integer_ranges.items()}
        closed |= {f"{database}.{name}": each for name, each in catalog.closed.items()}
    return Catalog(
        main.contract.amended(tables), replace(main.access, columns=columns), ranges, closed, attached=origins
    )


def _within(database: str, table: Table) -> Table:
    references = {
        name: each.model_copy(update={"table": f"{database}.{each.table}"})
        for name, each in table.references.items()
    }
    scope = table.scope
    if not isinstance(scope, str):
        scope = {
            dimension: reach.model_copy(
                update={"children": reach.children and f"{database}.{reach.children}"}
            )
            for dimension, reach in scope.items()
        }
    return table.model_copy(update={"references": references, "scope": scope})


def columns_of(database: str | None, columns: Columns, origins: Mapping[str, tuple[str, str]]) -> Columns:
    """Pick one snapshot's tables from those of all, under their own names. None is the main one."""
    if not origins:
        return columns
    parts = ((origins.get(name, (None, name)), names) for name, names in columns.items())
    return {table: names for (own, table), names in parts if own == database}
