"""Showing rows in the Dagster UI."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg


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
