"""Rewriting a SELECT so that every choice among tied rows follows from the rows' values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from snapshot_builder.build.sql.ordering import aggregates as kinds
from snapshot_builder.build.sql.ordering.macros import ANY_ORDER
from snapshot_builder.build.sql.ordering.peers import meets_tie, meets_unequal_tie
from snapshot_builder.build.sql.ordering.reals import ADDS_REALS, exact_sum, in_value_order
from snapshot_builder.build.sql.ordering.row_keys import (
    RowKeys,
    copy_columns,
    is_grouped,
    with_copies_numbered,
)
from snapshot_builder.build.sql.scopes import Scope
from snapshot_builder.build.sql.syntax import Node, nodes
from snapshot_builder.build.sql.trees import (
    QUERIES,
    arguments,
    call_order,
    canonical,
    column,
    expression,
    name_of,
    row,
    sort_keys,
    unless,
    with_arguments,
    with_call_order,
)
from snapshot_builder.spec.model import RESERVED_PREFIX

# In the message of a failure: some rows tie, and some tie where no tie-break can be added.
TIED = f"{RESERVED_PREFIX}_tied"
UNBREAKABLE = f"{RESERVED_PREFIX}_unbreakable"


class Ties(Enum):
    # Fail with TIED unless all the others would give the same rows.
    FAIL = auto()
    ASCENDING = auto()
    DESCENDING = auto()
    # The middle one of three tied rows is the same from both ends.
    SHUFFLED = auto()


@dataclass
class TieBreaker:
    """One rewriting of a tree. Afterwards its sets say what it found."""

    keys: RowKeys
    ties: Ties
    # If given, only this construct follows `ties`, and the others ascend.
    only: str | None = None
    any_range: bool = False
    # The constructs that can meet ties. Of those, the ones that cannot FAIL, and the ones that can be SHUFFLED.
    constructs: set[str] = field(default_factory=set)
    unguarded: set[str] = field(default_factory=set)
    positional: set[str] = field(default_factory=set)

    def rewritten(self, node: Node, scope: Scope) -> Node:
        if node.get("type") in QUERIES:
            return self._query(node, scope)
        if kinds.is_aggregate_or_window(node):
            call = self._window(node, scope) if node["class"] == "WINDOW" else self._aggregate(node, scope)
            return {**call, "alias": node["alias"]}
        return node

    def _ties_of(self, construct: str) -> Ties:
        self.constructs.add(construct)
        return self.ties if self.only in (None, construct) else Ties.ASCENDING

    def _row_order(self, construct: str, keys: list[Node]) -> list[Node]:
        self.positional.add(construct)
        ties = self._ties_of(construct)
        if ties is Ties.SHUFFLED and keys:
            keys = [expression("md5_number(fields::VARCHAR)", fields=row(keys)), *keys]
        return sort_keys(keys, descending=ties is Ties.DESCENDING)

    def _query(self, query: Node, scope: Scope) -> Node:
        if self.ties is not Ties.FAIL and _needs_copies(scope.query):
            query = with_copies_numbered(query, scope)
        modifiers = {each["type"]: each for each in query["modifiers"]}
        distinct, order = modifiers.get("DISTINCT_MODIFIER"), modifiers.get("ORDER_MODIFIER")
        is_limited = any(kind.startswith("LIMIT") for kind in modifiers)
        is_distinct_on = bool(distinct and distinct["distinct_on_targets"])
        if not order or not (is_limited or is_distinct_on) or _is_by_all(order["orders"]):
            return query
        construct = "DISTINCT ON" if is_distinct_on else "ORDER BY with LIMIT"
        self.unguarded.add(construct)
        positions = self.keys.of_output(scope)
        keys = sort_keys(positions, descending=self._ties_of(construct) is Ties.DESCENDING)
        modifiers["ORDER_MODIFIER"] = {**order, "orders": order["orders"] + keys}
        if distinct and not is_distinct_on:
            # Plain DISTINCT sorts by any of the values that a column it does not return has in a group.
            modifiers["DISTINCT_MODIFIER"] = {**distinct, "distinct_on_targets": positions}
        return {**query, "modifiers": list(modifiers.values())}

    def _window(self, window: Node, scope: Scope) -> Node:
        name, construct = name_of(window), _construct(window)
        if name == "fill":
            # It interpolates along exactly one sort key.
            return unless(meets_unequal_tie(window), window, f"{UNBREAKABLE} {construct}")
        if _splits_peers(window) and window["exclude_clause"] in ("GROUP", "TIES"):
            # A further sort key would change which rows are excluded.
            value = self._over_frame(window, scope, window["orders"])
            return unless(meets_tie(window), value, f"{UNBREAKABLE} {construct}")
        if not _splits_peers(window) and (name not in kinds.FROM_FRAME or window["arg_orders"]):
            return self._over_frame(window, scope, window["orders"])
        if self._ties_of(construct) is Ties.FAIL:
            if name in kinds.BY_POSITION and window["arg_orders"]:
                self.unguarded.add(construct)
            is_settled = name in kinds.FROM_FRAME and not window["arg_orders"]
            value = window if is_settled else self._over_frame(window, scope, window["orders"])
            return unless(meets_tie(window), value, TIED)
        if not _splits_peers(window):
            return self._over_frame(window, scope, window["orders"])
        copies = copy_columns(scope.query).items() if _needs_copies(scope.query) else ()
        keys = self._row_order(construct, self.keys.of_input(scope))
        keys += sort_keys(column(*path) for path in copies)
        if name in kinds.BY_POSITION and window["arg_orders"]:
            window = with_call_order(window, window["arg_orders"] + keys)
            if not kinds.counts_rows(window):
                # It numbers the rows of its frame, which a further sort key would cut short.
                return window
        return self._over_frame({**window, "orders": window["orders"] + keys}, scope, window["orders"] + keys)

    def _over_frame(self, window: Node, scope: Scope, order: list[Node]) -> Node:
        """Settle the order within each frame."""
        name = name_of(window)
        if name in kinds.FROM_FRAME and _splits_peers(window) and not window["arg_orders"]:
            return window
        if name in kinds.FROM_FRAME | kinds.IN_SEQUENCE and name != "mode" and not window["arg_orders"]:
            window = with_call_order(window, order)
        return self._aggregate(window, scope)

    def _aggregate(self, call: Node, scope: Scope) -> Node:
        name = name_of(call)
        if name in kinds.SUMS | kinds.MEANS:
            if call.get(ADDS_REALS) is False:
                return call
            # A PIVOT takes exactly one aggregate.
            if call.get(ADDS_REALS) and not call["distinct"] and not scope.in_pivot:
                return exact_sum(call, any_range=self.any_range)
            return in_value_order(call)
        if name in kinds.STATISTICS or call.get(ANY_ORDER):
            return in_value_order(call)
        if name not in kinds.BY_EXTREME | kinds.IN_SEQUENCE | kinds.FROM_FRAME or not _unsorted_values(call):
            return call
        in_order = _tie_break_of(call)
        ties = self._ties_of(_construct(call))
        if ties is not Ties.FAIL:
            return in_order(call, ties is Ties.DESCENDING)
        if scope.in_pivot:
            self.unguarded.add(_construct(call))
        one, other = in_order(call, False), in_order(call, True)
        return unless(expression("one IS DISTINCT FROM other", one=one, other=other), one, TIED)


def _construct(call: Node) -> str:
    name = str(call.get("written_as", name_of(call)))
    return name if " " in name else f"{name}()"


def _is_by_all(order: list[Node]) -> bool:
    key = order[0]["expression"]
    return len(order) == 1 and key["class"] == "STAR" and not key["expr"] and not key["exclude_list"]


def _splits_peers(window: Node) -> bool:
    """Say whether a window can give different values to rows that its ORDER BY finds equal."""
    name = name_of(window)
    if name in kinds.BY_RANK and not window["arg_orders"]:
        return False
    return name in kinds.BY_POSITION or kinds.counts_rows(window)


def _needs_copies(query: Node) -> bool:
    """Say whether windows with different sorts could number two equal rows in different orders."""
    if query["type"] != "SELECT_NODE" or query["from_table"]["type"] == "EMPTY" or is_grouped(query):
        return False
    sorts = {
        canonical({key: node[key] for key in ("partitions", "orders", "arg_orders")})
        for node in nodes([query["select_list"], query["qualify"], query["modifiers"]], into_subqueries=False)
        if node.get("class") == "WINDOW" and _splits_peers(node)
    }
    return len(sorts) > 1


def _unsorted_values(call: Node) -> list[Node]:
    # Under a collation or a cast, a sort key is not the value itself.
    keys = {canonical(key["expression"]) for key in call_order(call)}
    return [each for each in arguments(call) if each["class"] != "CONSTANT" and canonical(each) not in keys]


def _tie_break_of(call: Node) -> Callable[[Node, bool], Node]:
    is_plain = not call_order(call) and not any(argument["name"] for argument in call["arguments"])
    return _by_rank_and_value if name_of(call) in kinds.BY_EXTREME and is_plain else _by_order_and_value


def _by_order_and_value(call: Node, descending: bool) -> Node:
    return with_call_order(call, call_order(call) + sort_keys(_unsorted_values(call), descending=descending))


def _by_rank_and_value(call: Node, descending: bool) -> Node:
    """Break the ties of arg_max and its like without a sort."""
    value, rank, *rest = arguments(call)
    order = "DESC NULLS FIRST" if descending else "ASC NULLS LAST"
    key = f"CASE WHEN rank IS NOT NULL THEN row(rank, create_sort_key(value, '{order}')) END"
    return with_arguments(call, [value, expression(key, rank=rank, value=value), *rest])
