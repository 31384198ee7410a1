"""The SQL functions by which the guard tests a query on the caller's extract."""

from query_runtime.sandbox.protocol import Failure

FOUND = "probe_found"


def refuse(*number: object) -> None:
    raise Failure(FOUND, str(number[0]))


def has_repeats(listed: str | None) -> bool:
    items = (listed or "").split(",")
    return len(set(items)) < len(items)
