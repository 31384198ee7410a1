"""One caller's tables with nothing ungranted left in them. Ranking and text start from here."""

import hashlib
import threading

from cachetools import LRUCache, cached

from query_runtime.ask.context.redaction import Redactor, redactor_for
from query_runtime.ask.context.result import Join
from query_runtime.ask.ranking.schema import ColumnName, Schema
from query_runtime.catalog import Catalog, View
from query_runtime.memo import IdentityMemo
from snapshot_builder.spec.grants import holds
from snapshot_builder.spec.tables import Column, Table

_SCHEMAS = IdentityMemo[Schema](256)


def shared_schema(view: View) -> Schema:
    """Return the visible schema, as one object for all the callers who are shown the same."""
    return _SCHEMAS.get(view.basis, None, lambda: _first_equal(visible_schema(view)))


@cached(LRUCache(32), lock=threading.Lock())
def _first_equal(schema: Schema) -> Schema:
    return schema


def visible_schema(view: View) -> Schema:
    catalog, redactor = view.catalog, redactor_for(view)
    tables = {name: _table(view, name, redactor) for name in catalog.access.columns}
    joins = _joins(catalog)
    description = redactor.scrubbed(catalog.contract.description)
    digest = hashlib.sha256(repr((description, list(tables), joins)).encode())
    for table in tables.values():
        digest.update(table.model_dump_json(exclude_defaults=True).encode())
    return Schema(description, tables, joins, digest.hexdigest())


def _joins(catalog: Catalog) -> tuple[Join, ...]:
    """List the references whose columns are all granted, on both sides. Of two alike, the surer one stays."""
    granted, found = catalog.access.columns, dict[object, Join]()
    for name in granted:
        references = catalog.contract.tables[name].references.values()
        for reference in sorted(references, key=lambda each: (each.guess, each.inferred)):
            if reference.table not in granted:
                continue
            own, to = reference.columns, catalog.contract.parent_columns(reference)
            if len(own) == len(to) and holds(granted, {name: own}) and holds(granted, {reference.table: to}):
                is_key = set(own) == set(catalog.tables[name].key)
                join = Join(
                    table=name,
                    columns=own,
                    parent=reference.table,
                    parent_columns=to,
                    cardinality="one_to_one" if is_key else reference.cardinality,
                    kind="unconfirmed"
                    if reference.guess
                    else "inferred"
                    if reference.inferred
                    else "declared",
                )
                found.setdefault((name, own, reference.table, to), join)
    return tuple(found.values())


def _table(view: View, name: str, redactor: Redactor) -> Table:
    table = view.catalog.tables[name]
    # Built anew, so that a setting which a later release adds is not shown by default.
    return Table.model_construct(
        description=redactor.scrubbed(table.description, name),
        grain=redactor.scrubbed(table.grain, name),
        key=table.key,
        columns={each: _column(view, (name, each), redactor) for each in table.columns},
    )


def _column(view: View, at: ColumnName, redactor: Redactor) -> Column:
    table, name = at
    column = view.catalog.tables[table].columns[name]
    values = column.values or {}
    if (allowed := view.catalog.granted_values.get(view.catalog.scope_holders.get(at, ""))) is not None:
        values = {value: meaning for value, meaning in values.items() if value in allowed}
    return Column.model_construct(
        type=column.type,
        scale=column.scale,
        description=redactor.scrubbed(column.description, table),
        unit=redactor.scrubbed(column.unit or "", table) or None,
        measure=column.measure or None,
        values={value: redactor.scrubbed(meaning, table) for value, meaning in values.items()} or None,
        nullable=column.may_be_null,
        null_means=redactor.scrubbed(column.null_means or "", table) or None,
        null_is_zero=column.null_is_zero,
        form=column.form,
        collation=column.collation,
        show_values=view.today.tables[table].columns[name].show_values and not column.values,
    )
