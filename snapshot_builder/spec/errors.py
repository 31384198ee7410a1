"""Outcomes, and the one family of errors that every interface shows."""

import difflib
import shlex
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, ClassVar


class Outcome(StrEnum):
    OK = "ok"
    INCOMPLETE = "incomplete"
    NOT_COMPLETED = "not_completed"
    DENIED = "denied"
    REJECTED = "rejected"
    INVALID = "invalid"
    MISSING_DATA = "missing_data"
    NEEDS_CLARIFICATION = "needs_clarification"


class StillframeError(Exception):
    """A failure that the user can act on: a stable code, and what is wrong, where, and how to mend it."""

    outcome: ClassVar[Outcome]

    def __init__(self, code: str, message: str, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(code, message, details)
        self.code = code
        self.message = message
        self.details = dict(details or {})

    def __str__(self) -> str:
        return self.message


class Invalid(StillframeError):
    """The input is malformed, or names something that does not exist."""

    outcome = Outcome.INVALID


class Denied(StillframeError):
    """The policy does not grant it."""

    outcome = Outcome.DENIED


class Rejected(StillframeError):
    """A rule refuses it."""

    outcome = Outcome.REJECTED


class MissingData(StillframeError):
    """The data needed has not arrived, was not built, or is damaged."""

    outcome = Outcome.MISSING_DATA


class NotCompleted(StillframeError):
    """A deadline, a resource limit or a failure outside the request stopped it."""

    outcome = Outcome.NOT_COMPLETED


class Incomplete(StillframeError):
    """Only part of the answer is there, and the whole was needed."""

    outcome = Outcome.INCOMPLETE


def error_of(outcome: Outcome, code: str, message: str) -> StillframeError:
    """Make the error that stands for a result's outcome."""
    kinds = {each.outcome: each for each in (Denied, Rejected, MissingData, NotCompleted, Incomplete)}
    return kinds.get(outcome, Invalid)(code, message)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the nearest known name, or nothing if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:200].casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def listing(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, and count those beyond `most`."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def command(*words: object) -> str:
    """Spell out the correction that would resolve a refusal, ready to paste into a shell."""
    return f'stillframe {shlex.join(map(str, words))} --reason "WHY"'
