"""Connecting the tables that a question points at, through confirmed references."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from query_runtime.ask.context.result import Join
from query_runtime.ask.context.sql_names import sql_name
from query_runtime.results import Notice

_MOST_PATHS_TRIED = 200
_MOST_PATHS_SHOWN = 3
# Two tables that only share a parent, such as their tenant, are less related than a longer chain makes them.
_SHARED_PARENT_COST = 1.5
_DETOUR = 1
_WIDEN_AFTER = 5


class Step(NamedTuple):
    join: Join
    start: str
    end: str
    to_parent: bool


Steps = tuple[Step, ...]


class Link(NamedTuple):
    """The plausible ways from one table to those that were connected before it, best first."""

    table: str
    earlier: tuple[str, ...]
    paths: list[Steps]

    @property
    def needs(self) -> list[str]:
        return [self.table, *(step.end for path in self.paths[:1] for step in path)]


class JoinGraph:
    def __init__(self, joins: Sequence[Join]) -> None:
        self._steps: dict[str, list[Step]] = defaultdict(list)
        for join in joins:
            if join.kind != "unconfirmed" and join.table != join.parent:
                self._steps[join.table].append(Step(join, join.table, join.parent, to_parent=True))
                self._steps[join.parent].append(Step(join, join.parent, join.table, to_parent=False))

    def paths(self, start: str, goals: Collection[str], scores: Mapping[str, float]) -> list[Steps]:
        """List the plausible paths to any goal: the cheapest first, and of those the likeliest."""
        distances, frontier = dict.fromkeys(goals, 0), list(goals)
        for table in frontier:
            for step in self._steps.get(table, ()):
                if step.end not in distances:
                    distances[step.end] = distances[table] + 1
                    frontier.append(step.end)
        if start not in distances:
            return []
        found = list(islice(self._walks(start, distances, distances[start] + _DETOUR), _MOST_PATHS_TRIED))
        found.sort(key=lambda path: (_cost(path), -sum(scores[step.end] for step in path)))
        least, plausible = _cost(found[0]), dict[object, Steps]()
        for path in found:
            # A rental's store and its customer's store are both "the store", though one is further away.
            if _cost(path) == least or (_cost(path) <= least + _DETOUR and _is_chain(path)):
                plausible.setdefault(_equated(path), path)
        return list(plausible.values())

    def _walks(self, start: str, distances: Mapping[str, int], longest: int) -> Iterator[Steps]:
        waiting: list[Steps] = [()]
        while waiting:
            path = waiting.pop()
            here = path[-1].end if path else start
            if not distances[here]:
                yield path
                continue
            passed = {here, *(step.start for step in path)}
            onward = [
                step
                for step in self._steps[here]
                if step.end not in passed and len(path) + 1 + distances[step.end] <= longest
            ]
            waiting += [(*path, step) for step in sorted(onward, key=lambda step: -distances[step.end])]


def _cost(path: Steps) -> float:
    shared = sum(one.to_parent and not other.to_parent for one, other in pairwise(path))
    return len(path) + _SHARED_PARENT_COST * shared


def _is_chain(path: Steps) -> bool:
    return len({step.to_parent for step in path}) == 1


def _equated(path: Steps) -> object:
    """Tell paths apart by the rows that they pair. A key that a chain only hands on makes no new path."""
    if not _is_chain(path):
        return path
    *lower, top = [step.join for step in (path if path[0].to_parent else reversed(path))]
    columns = top.columns
    for join in reversed(lower):
        own = dict(zip(join.parent_columns, join.columns, strict=True))
        if not own.keys() >= set(columns):
            return path
        columns = tuple(own[each] for each in columns)
    return path[-1].end, columns, top.parent_columns


def connect(graph: JoinGraph, mentioned: Sequence[str], scores: Mapping[str, float]) -> list[Link]:
    connected, links = list(mentioned[:1]), []
    for table in mentioned[1:]:
        if table not in connected:
            links.append(Link(table, tuple(connected), graph.paths(table, connected, scores)))
            connected = list(dict.fromkeys(connected + links[-1].needs))
    return links


def choose_tables(ranked: Sequence[str], links: Sequence[Link], most: int) -> list[str]:
    """Take tables in order, each with those that connect it. Other plausible paths follow the best tables."""
    link_of = {link.table: link for link in links}
    chosen: dict[str, None] = {}

    def add(paths: Sequence[Steps]) -> None:
        for path in paths:
            between = dict.fromkeys(step.end for step in path)
            if path[0].start in chosen and len(chosen) + sum(each not in chosen for each in between) <= most:
                chosen.update(between)

    for table in ranked:
        if len(chosen) >= most:
            break
        chosen[table] = None
        add(link_of[table].paths[:1] if table in link_of else ())
        if len(chosen) >= _WIDEN_AFTER:
            add([path for link in links for path in link.paths[1:_MOST_PATHS_SHOWN]])
    return list(chosen)


def join_notices(links: Sequence[Link], shown: Collection[str]) -> Iterator[Notice]:
    """State what the confirmed references say, or leave open, about the tables that a question points at."""
    for link in links:
        if link.table not in shown:
            continue
        table = sql_name(link.table)
        if not link.paths:
            others = " or ".join(map(sql_name, link.earlier))
            yield Notice(
                code="no_join_path", message=f"No confirmed reference leads from {table} to {others}."
            )
            continue
        best = link.paths[0]
        if any(step.end not in shown for step in best):
            message = f"The path {_route(best)} needs tables that did not fit."
            yield Notice(code="join_path_not_shown", message=message)
        if len(link.paths) > 1:
            routes = "; ".join(map(_route, link.paths[:_MOST_PATHS_SHOWN]))
            yield Notice(
                code="several_join_paths", message=f"{table} can be joined in several ways: {routes}."
            )
        if len({step.to_parent for step in best if step.join.cardinality == "many_to_one"}) > 1:
            message = f"The path {_route(best)} is many-to-many, so it repeats rows of both ends."
            yield Notice(code="many_to_many", message=message)


def _route(path: Steps) -> str:
    hops = (f" -({', '.join(map(sql_name, step.join.columns))})- {sql_name(step.end)}" for step in path)
    return sql_name(path[0].start) + "".join(hops)
