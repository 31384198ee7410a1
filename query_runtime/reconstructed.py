"""Keeping requests from what a snapshot that was wound back from a later dump does not know."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from query_runtime.catalog import Catalog
from query_runtime.results import Notice
from snapshot_builder.spec.contract import authorized_relation
from snapshot_builder.spec.errors import MissingData, listing
from snapshot_builder.spec.grants import EVERYTHING, Access, Columns, holds
from snapshot_builder.spec.manifest import Manifest
from snapshot_builder.spec.reconstruction import Gap
from snapshot_builder.spec.visibility import dimensions_through, tables_showing


def without_unknown(catalog: Catalog, manifest: Manifest) -> Catalog:
    """Take the unknown columns out of the caller's access, so that no extract holds them."""
    access, unknown = catalog.access, manifest.unknown
    reasons: dict[str, dict[str, str]] = defaultdict(dict)

    def note(table: str, columns: tuple[str, ...], subject: str, gap: Gap) -> None:
        is_granted = holds(access.columns, {gap.table: (gap.column,) if gap.column else ()})
        cause = (
            f"{gap} Then run:" if is_granted else "An operator may be able to declare its `history`, and run:"
        )
        message = (
            f"{subject} is not known for {manifest.cutoff_utc}, which has no dump of its own. "
            f"{cause} stillframe build"
        )
        reasons[table] |= dict.fromkeys(columns, message)

    for table, columns in access.columns.items():
        scopes = {} if access.has_every_row else unknown.scopes.get(table, {})
        if gap := unknown.tables.get(table):
            note(table, columns, f"The table {table}", gap)
        elif limited := [
            each for each in scopes if any(grant[each] != EVERYTHING for grant in access.grants)
        ]:
            note(table, columns, f"Which {limited[0]} the rows of {table} belonged to", scopes[limited[0]])
        else:
            for name, gap in unknown.columns.get(table, {}).items():
                if name in columns:
                    note(table, (name,), f"The column {table}.{name}", gap)
    if not reasons:
        return catalog
    known = {t: tuple(n for n in names if n not in reasons.get(t, ())) for t, names in access.columns.items()}
    return replace(
        catalog,
        access=replace(access, columns={table: names for table, names in known.items() if names}),
        unknown=dict(reasons),
    )


def require_known(catalog: Catalog, reads: Columns) -> None:
    """`reads` comes from checking a query against `catalog.nameable`, where `*` has the unknown columns too."""
    if not catalog.unknown:
        return
    for table, columns in reads.items():
        reasons = catalog.unknown.get(table, {})
        for name in columns if table in catalog.tables else (*columns, *reasons):
            if name in reasons:
                raise MissingData("not_known", reasons[name] + _instead(catalog, table))
    for dimension in catalog.contract.scope:
        if authorized_relation(dimension) in reads and not _lists_all(catalog, dimension):
            raise MissingData(
                "not_known",
                f"{authorized_relation(dimension)} takes its values from tables or columns that are not known "
                f"for this cutoff: {listing(unknown_names(catalog))}. Take them from another table.",
            )


def unknown_names(catalog: Catalog) -> list[str]:
    """Name the tables and columns that the caller is granted, but that are not known."""
    return [
        name
        for table, columns in catalog.unknown.items()
        for name in ([f"{table}.{each}" for each in columns] if table in catalog.tables else [table])
    ]


def unknown_notices(catalog: Catalog) -> Iterator[Notice]:
    if names := unknown_names(catalog):
        yield Notice(
            code="not_known", message=f"Not known for this cutoff, and left out: {listing(names, 20)}."
        )


def reconstruction_notices(manifest: Manifest) -> list[Notice]:
    return [Notice(code="reconstructed", message=each) for each in manifest.reconstruction]


def _instead(catalog: Catalog, table: str) -> str:
    known = catalog.access.columns.get(table)
    return f"\nThe columns of {table} that are known: {listing(known, 20)}." if known else ""


def _lists_all(catalog: Catalog, dimension: str) -> bool:
    """Under "*" the values come from the data."""
    contract = catalog.contract

    def showing(access: Access) -> list[list[str]]:
        return [
            tables_showing(contract, access, [each])
            for each in dimensions_through(contract, dimension)
            if any(grant[each] == EVERYTHING for grant in access.grants)
        ]

    return showing(catalog.access) == showing(catalog.nameable.access)
