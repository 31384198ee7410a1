"""An answer that depends on the clock or the machine's zone could not be replayed.

Refused: SELECT julianday('now') - julianday(created_at) FROM orders
Instead: SELECT julianday(:cutoff_utc) - julianday(created_at) FROM orders
"""

from collections.abc import Iterator

from query_runtime.guard.analysis.lineage import alternatives, constant_text
from query_runtime.guard.analysis.time_forms import time_arguments
from query_runtime.guard.findings import ValueCheck
from query_runtime.guard.parse.keywords import words
from query_runtime.guard.tree import Node, Statement
from query_runtime.guard.vocabulary import DATE_FUNCTIONS, LOCAL_FUNCTIONS
from query_runtime.results import Value

_CLOCK_FUNCTIONS = words("current_date current_time current_timestamp now getdate today curdate")
_CLOCK_ADVICE = "Use :cutoff_utc for the present, and local_date or local_datetime for local time."


def clock(statement: Statement) -> Iterator[str | ValueCheck]:
    def message(node: Node) -> str:
        return f"{statement.excerpt(node)} depends on the clock or the machine's time zone. {_CLOCK_ADVICE}"

    for node in statement.all_calls(_CLOCK_FUNCTIONS | DATE_FUNCTIONS | LOCAL_FUNCTIONS):
        times = time_arguments(node)
        if node.name in _CLOCK_FUNCTIONS or (not times and node.name in DATE_FUNCTIONS):
            yield message(node)
        for position, argument in enumerate(times):
            is_wrong = _means_now if position == 0 or node.name == "timediff" else _means_machine_zone
            for value in alternatives(statement, argument):
                if value.op == "parameter":
                    yield ValueCheck(value.name, is_wrong, f"With this :{value.name}, {message(node)}")
                elif is_wrong(value.value or constant_text(statement, value)):
                    yield message(node)


def _as_word(value: Value) -> str:
    text = value[:20].decode("latin-1") if isinstance(value, bytes) else str(value)[:20]
    return text.partition("\0")[0].lower()


def _means_now(value: Value) -> bool:
    return _as_word(value) in ("now", "subsec", "subsecond")


def _means_machine_zone(value: Value) -> bool:
    return _as_word(value) in ("localtime", "utc")
