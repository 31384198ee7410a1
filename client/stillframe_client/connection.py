"""PEP 249's connection. A transaction is a snapshot that the client holds on to; the server keeps no state."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from stillframe_client.cursor import Cursor
from stillframe_client.errors import InterfaceError, error_of
from stillframe_client.placeholders import Parameters, prepared
from stillframe_client.transport import Transport
from stillframe_client.values import timestamp_of

Narrowing = Mapping[str, str | int | Sequence[str | int]]


class Connection:
    """The first statement picks a snapshot, and all read that one until `commit` or `rollback`.

    `snapshot` and `cutoff` name it, and are None between transactions.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str,
        snapshot: str | None = None,
        cutoff: str | date | None = None,
        known_at: str | datetime | None = None,
        narrow: Narrowing | None = None,
        time_zone: str | None = None,
        autocommit: bool = False,
        timeout: float = 120,
        retries: int = 3,
        ca_file: str | None = None,
    ) -> None:
        try:
            self._zone = ZoneInfo(time_zone) if time_zone else None
        except (KeyError, ValueError, OSError):
            raise InterfaceError(f"{time_zone!r} is not a time zone such as Europe/London.") from None
        if not (timeout > 0 and retries >= 0):
            raise InterfaceError("Give a timeout above 0 seconds, and 0 or more retries.")
        wanted = {"snapshot": snapshot, "cutoff": cutoff, "known_at": known_at}
        self._wanted = {name: _as_text(value) for name, value in wanted.items() if value is not None}
        self._narrow = dict(narrow or {})
        self._transport = Transport(url, token, timeout=timeout, retries=retries, ca_file=ca_file)
        self.autocommit = autocommit
        self.closed = False
        self.snapshot: str | None = None
        self.cutoff: datetime | None = None

    def cursor(self) -> Cursor:
        self._require_open()
        return Cursor(self)

    def execute(self, operation: str, parameters: Parameters = None, **options: Any) -> Cursor:
        return self.cursor().execute(operation, parameters, **options)

    def commit(self) -> None:
        """Let go of the snapshot, so that the next statement picks one anew."""
        self._require_open()
        self.snapshot = self.cutoff = None

    def rollback(self) -> None:
        self.commit()

    def close(self) -> None:
        self.closed = True
        self._transport.close()

    def catalog(self) -> dict[str, Any]:
        """Describe the granted tables of the transaction's snapshot, by name."""
        tables: dict[str, Any] = self._call(f"/api/catalog?{urlencode(self._selection())}")["tables"]
        return tables

    def reports(self) -> dict[str, Any]:
        """Describe the reports that the caller can read, by name."""
        listed = self._call(f"/api/reports?{urlencode(self._selection())}")["reports"]
        return {report["name"]: report for report in listed}

    def query(self, sql: str, parameters: Parameters, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the server's whole reply, as JSON has it."""
        text, values = prepared(sql, parameters, self._zone)
        narrow = dict(options.get("narrow") or {})
        for name in narrow.keys() & self._narrow.keys():
            raise InterfaceError(
                f"The connection is already narrowed by {name}, and a statement cannot change that."
            )
        attach = {name: _as_text(which) for name, which in (options.get("attach") or {}).items()}
        request = {
            **options,
            "sql": text,
            "params": values,
            "narrow": self._narrow | narrow,
            "attach": attach,
        }
        return self._call("/api/query", request | self._selection())

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<stillframe_client.Connection to {self._transport.url}, snapshot {self.snapshot}>"

    def _selection(self) -> dict[str, str]:
        return {"snapshot": self.snapshot} if self.snapshot and not self.autocommit else self._wanted

    def _call(self, path: str, body: Mapping[str, Any] | None = None) -> dict[str, Any]:
        self._require_open()
        reply = self._transport.call(path, body)
        if reply["outcome"] != "ok":
            raise error_of(reply)
        self.snapshot, self.cutoff = reply["snapshot"], timestamp_of(reply["cutoff"])
        return reply

    def _require_open(self) -> None:
        if self.closed:
            raise InterfaceError("The connection is closed.")


def _as_text(value: str | date) -> str:
    return value.isoformat() if isinstance(value, date) else value


connect = Connection
