"""Showing rows and columns in the Dagster UI."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dagster as dg

from snapshot_builder.spec.sources import Source
from snapshot_builder.spec.tables import Column, Table


def table(rows: Sequence[Mapping[str, Any]]) -> dg.MetadataValue[Any]:
    """Make a table of text. As numbers, the browser would round integers above 2^53."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    return dg.MetadataValue.table(
        [
            dg.TableRecord({name: "" if row.get(name) is None else str(row[name]) for name in names})
            for row in rows
        ],
        schema=dg.TableSchema([dg.TableColumn(name) for name in names]),
    )


def table_schema(declared: Table) -> dict[str, Any]:
    columns = [
        dg.TableColumn(
            name,
            column.full_type,
            " ".join(_column_sentences(column)) or None,
            dg.TableColumnConstraints(
                nullable=column.may_be_null,
                unique=declared.key == (name,),
                other=["key"] if name in declared.key else [],
            ),
        )
        for name, column in declared.columns.items()
    ]
    return {"dagster/column_schema": dg.TableSchema(columns)}


def source_schema(source: Source) -> dict[str, Any]:
    columns = [dg.TableColumn(name, field.type) for name, field in source.fields.items()]
    return {"dagster/column_schema": dg.TableSchema(columns)} if columns else {}


def _column_sentences(column: Column) -> Iterator[str]:
    if column.description:
        yield column.description
    if column.unit:
        yield f"In {column.unit}."
    if column.values:
        yield f"One of: {', '.join(column.values)}."
    if column.null_means:
        yield f"NULL means: {column.null_means}"
