"""What a rule can find: a fault, or a doubt that a parameter's value or the caller's data will settle."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from query_runtime.guard.rewrite.probes import Probing
from query_runtime.results import Notice, Value


class ValueCheck(NamedTuple):
    """The query is wrong if the parameter's value is."""

    parameter: str
    is_wrong: Callable[[Value], bool]
    message: str


class TableTest(NamedTuple):
    """The query is wrong if this SELECT finds a row in the caller's extract."""

    sql: str
    message: str
    # The granted columns that it reads and the query may not.
    reads: Mapping[str, Sequence[str]] = {}
    # It runs only if a parameter has such a value.
    when: tuple[str, Callable[[Value], bool]] | None = None


class QueryTest(NamedTuple):
    """The query is wrong if a copy of it, with these tests built in, meets a row that fails one."""

    build: Callable[[Probing], None]
    message: str
    # It is right, and the copy need not run, if none of these finds a row. They decide where no copy can be built.
    first: Sequence[TableTest] = ()


# Text is the message of a refusal. A notice states a fact about a right answer.
Finding = str | ValueCheck | TableTest | QueryTest | Notice
