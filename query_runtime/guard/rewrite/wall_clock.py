"""Let the calendar functions take times without a zone. As text, those look like UTC times that lost their Z."""

from collections.abc import Sequence

from query_runtime.guard.analysis.lineage import passed_on, reach
from query_runtime.guard.rewrite.edits import Edits
from query_runtime.guard.tree import Node
from query_runtime.guard.vocabulary import LOCAL_FUNCTIONS
from query_runtime.sandbox.functions import WALL_CLOCK_PREFIX


def read_wall_clock_times(edits: Edits) -> None:
    statement = edits.statement
    for call in statement.calls(LOCAL_FUNCTIONS):
        origins = [
            each for each in reach(statement, call.args[:1], _time_passed_on) if not _time_passed_on(each)
        ]
        if any(map(_is_local, origins)) and all(_is_local(each) or each.op == "literal" for each in origins):
            edits.replace(statement.name_token(call), WALL_CLOCK_PREFIX + call.name)


def _time_passed_on(node: Node) -> Sequence[Node]:
    is_moved = node.op == "call" and node.name in ("date", "datetime")
    # These drop a Z, after which the time would pass for a local one.
    return node.args[:1] if is_moved and not _may_be_utc(node) else passed_on(node)


def _may_be_utc(call: Node) -> bool:
    return not call.args or (call.args[0].facts.form or "Z").endswith("Z")


def _is_local(node: Node) -> bool:
    if node.column:
        return node.column.type == "date" or (node.column.form or "").startswith("YYYY-MM-DD")
    return node.op == "call" and node.name in ("local_date", "local_datetime", "local_week")
