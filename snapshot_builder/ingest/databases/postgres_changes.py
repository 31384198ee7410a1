"""Finding the changes to tables that a PostgreSQL transaction's snapshot does not hide.

After TRUNCATE, or an ALTER that rewrites a table, an older snapshot sees the table empty. Names and partitions are
also resolved as they are now. A query of the catalog shows the snapshot's state, and PostgreSQL's functions
show the present one, so the two can be compared.
"""

from collections.abc import Callable
from typing import Any

Rows = Callable[[str], list[tuple[Any, ...]]]

# The transaction's locks name all that it has read, also through views and functions.
_READ = """
SELECT DISTINCT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384"""
_REPLACED = f"""
SELECT present.identity FROM ({_READ}) AS read
CROSS JOIN pg_identify_object('pg_class'::regclass, read.relation, 0) AS present
LEFT JOIN pg_class c ON c.oid = read.relation LEFT JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE present.type IN ('table', 'view', 'materialized view')
  AND (present.identity IS DISTINCT FROM quote_ident(n.nspname) || '.' || quote_ident(c.relname)
       OR c.relfilenode <> pg_relation_filenode(read.relation))"""
_CHILDREN = """
SELECT inhparent::int8, inhrelid::int8, inhparent::regclass::text
FROM pg_inherits JOIN pg_class c ON c.oid = inhparent WHERE c.relkind IN ('r', 'p')"""


def replaced_tables(rows: Rows) -> set[str]:
    """Name the tables read so far that were truncated, rewritten, renamed or created since the snapshot."""
    return {name for (name,) in rows(_REPLACED)}


def regrouped_tables(rows: Rows, take_new_snapshot: Callable[[], None]) -> set[str]:
    """Name the tables that were read with a partition or child more, or less, than they had in the snapshot."""
    read = {oid for (oid,) in rows(f"SELECT relation::int8 FROM ({_READ}) AS read")}
    before = set(rows(_CHILDREN))
    take_new_snapshot()
    after = set(rows(_CHILDREN))
    gained = {name for parent, child, name in after - before if parent in read and child in read}
    return gained | {name for parent, child, name in before - after if parent in read and child not in read}
