"""Finding the snapshots of a request or a record: one, several attached, or a series."""

import re
from collections.abc import Callable
from datetime import datetime

from query_runtime import replay
from query_runtime.answering import Answerer, Recorded
from query_runtime.attached import require_usable_names
from query_runtime.audit.record import AuditRecord
from query_runtime.catalog import View
from query_runtime.ports import SnapshotFinder
from query_runtime.request import QueryRequest, Request, Selection
from query_runtime.series import cutoffs_of, find_all, require_one_contract, run_series
from query_runtime.trail import Trail
from query_runtime.views import Views, known_at
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.manifest import Snapshot
from snapshot_builder.spec.settings import Limits


class Dispatcher:
    def __init__(self, views: Views, snapshots: SnapshotFinder, answerer: Answerer, limits: Limits) -> None:
        self._views = views
        self._snapshots = snapshots
        self._answerer = answerer
        self._limits = limits

    def answer(self, trail: Trail, request: QueryRequest, deadline: Deadline | None = None) -> None:
        limits = self._limits
        deadline = deadline or Deadline(
            min(request.timeout or limits.timeout_seconds, limits.timeout_seconds)
        )
        trail.max_rows = min(request.max_rows or limits.max_rows, limits.max_rows)
        trail.explain = request.explain
        if request.cutoffs is not None or request.every:
            self._answer_series(trail, request, deadline)
            return
        view = self._views.locate(trail, request)
        require_usable_names(request.attach)
        attached = [
            self._views.locate(trail.add_part(name), _as_selection(request, str(which)))
            for name, which in request.attach.items()
        ]
        require_one_contract([each.snapshot for each in (view, *attached)], view.today)
        self._answerer.answer(trail, request, [view, *attached], deadline)

    def _answer_series(self, trail: Trail, request: QueryRequest, deadline: Deadline) -> None:
        policy, today = self._views.admit(trail)
        if request.attach:
            raise Invalid("bad_request", "A series cannot attach snapshots. Give `cutoffs` or `attach`.")

        def find(cutoff: datetime) -> Snapshot:
            deadline.check("finding the snapshots")
            return self._snapshots.find(cutoff=cutoff, known_at=known_at(request))

        snapshots = find_all(cutoffs_of(request, today), find, request, today)
        require_one_contract(snapshots, today)
        for snapshot in snapshots:
            trail.add_part().snapshot = snapshot

        def answer(position: int, part: Trail) -> None:
            view = self._views.of(policy, today, trail.user, snapshots[position], request.narrow)
            part.access = view.catalog.access
            self._answerer.answer(part, request, [view], deadline)

        run_series(trail, answer)

    def run_again(
        self,
        trail: Trail,
        record: AuditRecord,
        against: str | None,
        view_of: Callable[[Snapshot], View],
        deadline: Deadline | None = None,
    ) -> None:
        deadline, parts = deadline or Deadline(self._limits.timeout_seconds), record.as_parts()
        is_own = against in (None, record.snapshot)
        if record.is_series and not is_own:
            raise Invalid(
                "bad_request", "A series replays only on its own snapshots. For today's, ask for it again."
            )
        trail.snapshot = replay.snapshot_for(self._snapshots, record, None if is_own else against)
        own = Recorded(record, view_of(trail.snapshot), is_own)
        others = []
        for name, part in parts:
            trail.add_part(name).snapshot = snapshot = replay.snapshot_for(self._snapshots, part, None)
            others.append(Recorded(part, view_of(snapshot), True))
        if record.is_series:
            run_series(trail, lambda at, part: self._answerer.again(part, [others[at]], deadline))
        else:
            require_one_contract([each.view.snapshot for each in (own, *others)], own.view.today)
            self._answerer.again(trail, [own, *others], deadline)


def _as_selection(request: Request, which: str) -> Selection:
    """Read what is attached. A snapshot's name ends in its version."""
    if re.search(r"-v[0-9]+$", which):
        return Selection(snapshot=which, narrow=request.narrow)
    return Selection(cutoff=which, known_at=request.known_at, narrow=request.narrow)
