"""What bounds the guard's own time and memory."""

from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Rejected

MAX_CHARACTERS = 100_000
MAX_EDITED_CHARACTERS = 1_000_000
# Brackets, CASE and prefix operators. sqlglot's compiled parser recurses on each without a stack check.
MAX_NESTING = 50
# Subqueries, counting a CTE as nested in the query that reads it. Python's stack holds 1,000 calls.
MAX_QUERY_DEPTH = 60
# sqlglot parses what follows LIMIT several times over, so a LIMIT within one multiplies its work.
MAX_NESTED_LIMITS = 2
# SQLite's own limits.
MAX_JOINED_TABLES = 64
MAX_COLUMNS = 2_000
# A step takes about a microsecond. Counting steps, not seconds, gives one verdict on every machine.
MAX_STEPS = 1_500_000
_STEPS_BETWEEN_CLOCK_READS = 5_000


def too_complex(what: str) -> Rejected:
    return Rejected("too_complex", f"The query is too complex: {what}. Split it into simpler queries.")


def too_deep(what: str) -> Rejected:
    return Rejected("too_deep", f"The query nests too deeply: {what}. Write it with fewer levels.")


class Budget:
    """The work that one check may still do."""

    def __init__(self, deadline: Deadline | None) -> None:
        self._deadline = deadline
        self._spent = 0
        self._next_stop = 0

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent < self._next_stop:
            return
        self._next_stop = self._spent + _STEPS_BETWEEN_CLOCK_READS
        if self._deadline:
            self._deadline.check("checking the SQL")
        if self._spent > MAX_STEPS:
            raise too_complex("it has too many parts to check, counting each CTE once for every use")
