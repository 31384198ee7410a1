"""What every reply has, and keeping the operator's business out of it."""

import logging
from typing import Protocol, Self, TypeVar

from query_runtime.results import Notice
from snapshot_builder.spec.errors import Outcome, StillframeError
from snapshot_builder.spec.model import Frozen

# These name paths, users and lines of the project's files.
_FOR_THE_OPERATOR = {
    "bad_policy": "Everything is denied until the policy is mended.",
    "bad_user": "This user is denied, because of a mistake in the table of users.",
    "bad_claims": "This user is denied, because the policy cannot make a grant of their token's claims.",
    "bad_contract": "Everything is denied until the contract is mended.",
    "bad_report": "The report's file has a fault.",
    "bad_examples": "The file of verified examples has a fault.",
    "bad_model": "The model is not set up properly.",
    "io_error": "The server could not read or write a file.",
    "extract_failed": "The server could not write the extract.",
    "store_unavailable": "The store cannot be reached.",
    "no_such_bucket": "The store cannot be found.",
    "journal_truncated": "The store has lost its newest entries.",
    "damaged_store": "A file of the store is damaged or missing.",
}
log = logging.getLogger("stillframe")


class Reply(Frozen):
    outcome: Outcome = Outcome.OK
    error: Notice | None = None

    @classmethod
    def of_error(cls, error: StillframeError) -> "Reply":
        return Reply(outcome=error.outcome, error=Notice(code=error.code, message=error.message))


class AnyReply(Protocol):
    """A reply, a result or a context."""

    @property
    def outcome(self) -> Outcome: ...

    @property
    def error(self) -> Notice | None: ...

    def model_copy(self, *, update: dict[str, object]) -> Self: ...

    def model_dump_json(self) -> str: ...


R = TypeVar("R", bound=AnyReply)


def for_a_stranger(reply: R) -> R:
    if reply.error is None or reply.error.code not in _FOR_THE_OPERATOR:
        return reply
    log.error("%s: %s", reply.error.code, reply.error.message)
    error = Notice(
        code=reply.error.code,
        message=f"{_FOR_THE_OPERATOR[reply.error.code]} Tell the server's operator, whose log has the details.",
    )
    attempts = [
        each.model_copy(update={"error": each.error and error}) for each in getattr(reply, "attempts", ())
    ]
    return reply.model_copy(update={"error": error, **({"attempts": attempts} if attempts else {})})
