"""PEP 249's exceptions, and which of them each outcome raises."""

from collections.abc import Mapping
from typing import Any


class Warning(UserWarning):
    pass


class Notice(Warning):
    """A fact about a right answer. Its text starts with its code, so a warnings filter can pick it."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Error(Exception):
    """`outcome`, `code` and `query_id` are the server's, and None where it gave none."""

    outcome: str | None = None
    code: str | None = None
    query_id: str | None = None


class InterfaceError(Error):
    pass


class DatabaseError(Error):
    pass


class DataError(DatabaseError):
    pass


class OperationalError(DatabaseError):
    pass


class IntegrityError(DatabaseError):
    pass


class InternalError(DatabaseError):
    pass


class ProgrammingError(DatabaseError):
    pass


class NotSupportedError(DatabaseError):
    pass


class CutShort(OperationalError):
    """The result was over the server's limit on rows or bytes, so none of it is given."""


_OF_OUTCOME: dict[str, type[Error]] = {
    "invalid": ProgrammingError,
    "denied": ProgrammingError,
    "rejected": ProgrammingError,
    "incomplete": CutShort,
}
_OF_CODE: dict[str, type[Error]] = {
    "not_signed_in": OperationalError,
    "internal_error": InternalError,
    **dict.fromkeys(("integer_overflow", "decimal_overflow", "bad_parameter", "bad_time"), DataError),
}


def error_of(reply: Mapping[str, Any]) -> Error:
    """Describe a reply whose outcome is not `ok`."""
    outcome = reply["outcome"]
    limits = (each for each in reply.get("notices", ()) if each["code"].endswith("_limit"))
    cause = reply.get("error") or next(limits, {"code": outcome, "message": "There is no whole answer."})
    kind = _OF_CODE.get(cause["code"]) or _OF_OUTCOME.get(outcome, OperationalError)
    error = kind(f"{outcome} ({cause['code']}): {cause['message']}")
    error.outcome, error.code, error.query_id = outcome, cause["code"], reply.get("query_id")
    return error
