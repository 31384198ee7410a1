"""The tests of partial_key on a query's own rows: does an id there come with several values of its key's rest?"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from query_runtime.guard.analysis.lineage import everything_in
from query_runtime.guard.analysis.local_ids import id_readings
from query_runtime.guard.rewrite.probes import Probing, Untestable, column_text
from query_runtime.guard.rewrite.row_ids import carried, quoted_together
from query_runtime.guard.tree import Node, Query, Select


class Missing(NamedTuple):
    """The parts of an entity's key that its id comes without, by position."""

    entity: str
    parts: Sequence[int]


Build = Callable[[Missing, Probing], None]


def _missing_parts(probing: Probing, select: Select, term: Node, missing: Missing) -> str:
    """Return SQL for the key parts that a term's id comes without, which is NULL where it has no id."""
    statement = probing.statement
    found = [each for each in id_readings(statement, term) if each.local.entity == missing.entity]
    if len(found) != 1 or any(each.aggregation for each in everything_in(statement, [term])):
        raise Untestable
    source, column, local = found[0]
    names = [local.within[at] for at in missing.parts]
    if not (source.table and names and source.table.columns.keys() >= set(names)):
        raise Untestable
    value = f"CASE WHEN {column_text(source, column)} IS NOT NULL THEN {quoted_together(source, names)} END"
    return f"CASE WHEN {probing.text_of(term)} IS NOT NULL THEN {carried(probing, select, source, value)} END"


def fail_in_group(select: Select, term: Node, missing: Missing, probing: Probing) -> None:
    probing.fail_group(select, f"count(DISTINCT {_missing_parts(probing, select, term, missing)}) > 1")


def fail_in_count(call: Node, missing: Missing, probing: Probing) -> None:
    assert call.aggregation
    parts = _missing_parts(probing, call.aggregation.select, call.args[0], missing)
    value = probing.text_of(call.args[0])
    only = f" FILTER (WHERE {probing.text_of(test)})" if (test := call.aggregation.filter) else ""
    ids = f"count(DISTINCT CASE WHEN {parts} IS NOT NULL THEN {value} END){only}"
    probing.fail_at(call, f"count(DISTINCT {parts} || ',' || {value}){only} > {ids}")


def fail_in_partition(call: Node, term: Node, missing: Missing, probing: Probing) -> None:
    assert call.aggregation
    parts = _missing_parts(probing, call.aggregation.select, term, missing)
    over = f"OVER (PARTITION BY {', '.join(map(probing.text_of, call.aggregation.partition or ()))})"
    probing.fail_at(call, f"min({parts}) {over} < max({parts}) {over}")


def fail_on_merges(query: Query, position: int, missing: Missing, probing: Probing) -> None:
    # INTERSECT can gain rows as well as lose them, so equal counts would prove nothing.
    if "intersect" in query.operators:
        raise Untestable
    parts = {arm: _missing_parts(probing, arm, arm.outputs[position].node, missing) for arm in query.arms}
    probing.fail_on_merges(query, parts)
