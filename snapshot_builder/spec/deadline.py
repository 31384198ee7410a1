"""The one deadline that covers every step of a request."""

from time import monotonic

from snapshot_builder.spec.errors import NotCompleted


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._end - monotonic())

    def expire(self) -> None:
        self._end = 0

    def check(self, doing: str) -> None:
        """Raise if time is up. `doing` completes "... ran out while"."""
        if not self.seconds_left:
            raise self.error(doing)

    def error(self, doing: str) -> NotCompleted:
        return NotCompleted(
            "timeout",
            f"The time limit of {self.seconds:g} s ran out while {doing}. "
            "Narrow the request, or simplify the query.",
        )
