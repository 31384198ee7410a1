"""A digest of a table's rows and their scopes that does not depend on how they are stored.

Pruned snapshots are restored against it, so it is a stored format: it avoids text that DuckDB may reformat.
"""

import hashlib

from snapshot_builder.engine.database import Database, one_row
from snapshot_builder.engine.table_files import TableFiles
from snapshot_builder.spec.decimals import SCALES, full_type
from snapshot_builder.spec.model import quote

_EXACT_TEXT = {
    "text": "strlen({0}) || ':' || {0}",
    "integer": "{0}::VARCHAR",
    "boolean": "{0}::INTEGER::VARCHAR",
    **{
        full_type("decimal", scale): f"({{0}}::DECIMAL(38, {scale}) * {10**scale})::BIGINT::VARCHAR"
        for scale in SCALES
    },
    "real": "{0}::BIT::VARCHAR",
    "date": "({0} - DATE '1970-01-01')::VARCHAR",
    "timestamp": "epoch_us({0})::VARCHAR",
    "timestamp_us": "epoch_us({0})::VARCHAR",
    "blob": "hex({0})",
}


def row_digest(database: Database, files: TableFiles) -> str:
    row = ", ".join(_exact_text(quote(name), type) for name, type in files.columns.items())
    count, upper, lower = one_row(
        database,
        "SELECT count(*), sum((digest >> 64)::UBIGINT), sum((digest & 18446744073709551615)::UBIGINT) "
        f"FROM (SELECT md5_number(concat_ws(',', {row})) AS digest FROM ({files.stored_rows()}))",
    )
    return hashlib.sha256(f"{count} {upper} {lower}".encode()).hexdigest()


def _exact_text(value: str, type: str) -> str:
    if type == "any":
        return ", ".join(
            _exact_text(f"{value}.{quote(each)}", each) for each in ("integer", "real", "text", "blob")
        )
    return f"coalesce({_EXACT_TEXT[type].format(value)}, '-')"
