"""What SQLite may compile: reads of the extract's own tables, and calls of listed functions."""

from collections.abc import Iterable

import apsw

from query_runtime.sandbox.protocol import Failure

_INTERNAL_PREFIXES = ("sqlite_", "_stillframe")


def not_a_select() -> Failure:
    return Failure(
        "not_a_select",
        "Only a SELECT over the granted tables can run. Remove any write, PRAGMA, ATTACH, EXPLAIN "
        "or table-valued function.",
    )


class Authorizer:
    """Raises its refusals, which apsw passes on to whoever is compiling the statement."""

    def __init__(self, tables: Iterable[str], functions: frozenset[str]) -> None:
        self._tables = frozenset(tables)
        self._functions = functions

    def __call__(self, action: int, table: str | None, name: str | None, *_: str | None) -> int:
        if action == apsw.SQLITE_READ:
            self._check_read(table or "", name or "")
        elif action == apsw.SQLITE_FUNCTION:
            if (name or "").lower() not in self._functions:
                raise Failure(
                    "function_not_allowed",
                    f"The function {name}() is not allowed. Use one whose result depends on the data alone.",
                )
        elif action not in (apsw.SQLITE_SELECT, apsw.SQLITE_RECURSIVE):
            raise not_a_select()
        return apsw.SQLITE_OK

    def _check_read(self, table: str, column: str) -> None:
        # A source of which no column is used is reported by the name typed, and may be a CTE.
        if table.lower().startswith(_INTERNAL_PREFIXES) or (column and table not in self._tables):
            raise Failure(
                "table_not_allowed", f"{table!r:.100} is not a table of the dataset. Query a granted table."
            )
