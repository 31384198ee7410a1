"""PEP 249's cursor. It holds a whole result, or none."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, Protocol

from stillframe_client.errors import InterfaceError, Notice, NotSupportedError, ProgrammingError
from stillframe_client.placeholders import Parameters
from stillframe_client.values import rows_of, timestamp_of, type_code

Row = tuple[Any, ...]
# The most digits of a decimal in a result.
DECIMAL_PRECISION = 18
_OPTIONS = ("window", "narrow", "allow", "attach")


class Column(NamedTuple):
    name: str
    type_code: str | None
    display_size: None = None
    internal_size: None = None
    precision: int | None = None
    scale: int | None = None
    null_ok: None = None


class Session(Protocol):
    @property
    def closed(self) -> bool: ...

    @property
    def query(self) -> Callable[[str, Parameters, dict[str, Any]], dict[str, Any]]: ...


class Cursor:
    """After `execute`, `snapshot`, `cutoff`, `time_zone`, `query_id` and `notices` describe the result."""

    def __init__(self, connection: Session) -> None:
        self.connection = connection
        self.arraysize = 1
        self.lastrowid = None
        self._closed = False
        self._forget()

    def _forget(self) -> None:
        self.description: list[Column] | None = None
        self.rowcount = -1
        self.snapshot: str | None = None
        self.cutoff: datetime | None = None
        self.time_zone: str | None = None
        self.query_id: str | None = None
        self.notices: list[Notice] = []
        self._rows: Iterator[Row] | None = None

    def execute(self, operation: str, parameters: Parameters = None, **options: Any) -> "Cursor":
        """Run one SELECT. `options` are a request's `window`, `narrow`, `allow` and `attach`."""
        self._require_open()
        self._forget()
        for name in options.keys() - _OPTIONS:
            raise ProgrammingError(f"A statement has no option {name!r}. It takes: {', '.join(_OPTIONS)}.")
        reply = self.connection.query(operation, parameters, options)
        rows = rows_of(reply)
        self.snapshot, self.cutoff = reply["snapshot"], timestamp_of(reply["cutoff"])
        self.time_zone, self.query_id = reply["time_zone"], reply["query_id"]
        self.notices = [Notice(each["code"], each["message"]) for each in reply["notices"]]
        for notice in self.notices:
            warnings.warn(notice, stacklevel=2)
        self.description = [
            Column(
                each["name"],
                type_code(each),
                precision=DECIMAL_PRECISION if "scale" in each else None,
                scale=each.get("scale"),
            )
            for each in reply["columns"]
        ]
        self.rowcount, self._rows = len(rows), iter(rows)
        return self

    def executemany(self, operation: str, seq_of_parameters: Iterable[Parameters]) -> None:
        raise NotSupportedError("Stillframe only reads. Call execute for each SELECT.")

    def fetchone(self) -> Row | None:
        return next(self._result(), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        return list(islice(self._result(), self.arraysize if size is None else size))

    def fetchall(self) -> list[Row]:
        return list(self._result())

    def setinputsizes(self, sizes: object) -> None:
        pass

    def setoutputsize(self, size: object, column: object = None) -> None:
        pass

    def close(self) -> None:
        self._closed, self._rows = True, None

    def __iter__(self) -> "Cursor":
        return self

    def __next__(self) -> Row:
        return next(self._result())

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_open(self) -> None:
        if self._closed or self.connection.closed:
            raise InterfaceError(f"The {'cursor' if self._closed else 'connection'} is closed.")

    def _result(self) -> Iterator[Row]:
        self._require_open()
        if self._rows is None:
            raise ProgrammingError("There are no rows to fetch, since no statement has succeeded.")
        return self._rows
