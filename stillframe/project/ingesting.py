"""A project's methods that take deliveries in, and correct them."""

import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from datetime import date, datetime
from typing import TYPE_CHECKING

from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Rejected
from snapshot_builder.spec.time import parse_days
from stillframe.project.base import ProjectBase
from stillframe.project.options import PathLike, Time

if TYPE_CHECKING:
    from snapshot_builder.ingest.land.staging import CheckedFile
    from snapshot_builder.ingest.readers.dataframes import ArrowStream, LazyFrame
    from snapshot_builder.ingest.receipts import Receipt


class Ingesting(ProjectBase):
    def ingest(
        self,
        *paths: "PathLike | ArrowStream | LazyFrame",
        source: str | None = None,
        name: str | None = None,
        complete_through: Time | None = None,
        as_of: Time | None = None,
        covers: str | date | None = None,
        replaces: str | Iterable[str] | None = None,
        reread: bool = False,
        adds: bool = False,
        allow_empty: bool = False,
        allow_unended: bool = False,
        reason: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        checked: Iterable["CheckedFile"] = (),
        unattended: bool = False,
    ) -> list["Receipt"]:
        """Ingest files, folders, patterns, databases, or one frame, which corrections then know by its `name`.

        If a file is refused, raise once all are recorded.
        """
        from snapshot_builder.ingest.ingest import ingest
        from snapshot_builder.ingest.intent import Intent
        from snapshot_builder.ingest.land.frames import spooled
        from snapshot_builder.ingest.receipts import require_accepted

        contract = self.contract()
        intent = Intent(
            source=source,
            complete_through=self._stated_time(contract, complete_through, "complete-through"),
            as_of=self._stated_time(contract, as_of, "as-of"),
            replaces=(replaces,) if isinstance(replaces, str) else tuple(replaces or ()),
            reread=reread,
            adds=adds,
            allow_empty=allow_empty,
            allow_unended=allow_unended,
            covers=parse_days(str(covers), "The period") if covers else None,
            reason=reason,
            unattended=unattended,
        )
        addresses = [os.fspath(path) for path in paths if isinstance(path, str | os.PathLike)]
        has_frame = len(addresses) < len(paths)
        if (has_frame and len(paths) > 1) or (name is not None and not has_frame):
            raise Invalid("bad_request", "Give paths, or else one frame. Only a frame takes a `name`.")
        with spooled(paths[0], name, self.state) if has_frame else nullcontext() as frame:
            return require_accepted(
                ingest(self.store, contract, addresses, intent, self.state, progress, checked, frame)
            )

    def _stated_time(self, contract: Contract, stated: Time | None, what: str) -> datetime | None:
        from snapshot_builder.ingest.dumps import free_second

        if stated == "now":
            return free_second(contract.sources, self.store.journal.history())
        return contract.parse_cutoff(stated, what) if stated else None

    def dismiss(self, file: PathLike, *, reason: str) -> list[str]:
        """Stop waiting for a rejected file, named by its name or id. Return the ids dismissed."""
        from snapshot_builder.ingest import corrections

        return corrections.dismiss(self.store, os.fspath(file), reason)

    def retract(
        self,
        event_id: str | int,
        *,
        reason: str,
        source: str | None = None,
        undo: bool = False,
        form: int | None = None,
    ) -> None:
        """Take back a wrong event or, with `undo`, a retraction that was a mistake."""
        from snapshot_builder.ingest.retractions import retract_event, undo_retraction

        contract = self.contract()
        # An edit that awaits a decision must not stand in the way of a correction, which may be its cure.
        with suppress(Rejected):
            self.follow_contract(contract)
        if undo:
            undo_retraction(self.store, source, str(event_id), reason, form)
        elif form is not None:
            raise Invalid("bad_request", "--form picks among retracted forms, so it needs --undo.")
        else:
            retract_event(
                self.store,
                [contract.one_source(source)] if source else list(contract.sources),
                str(event_id),
                reason,
            )

    def retract_delivery(self, file: PathLike, *, reason: str) -> None:
        from snapshot_builder.ingest import corrections

        corrections.retract_delivery(self.store, os.fspath(file), reason)

    def declare_empty(self, days: str | date, *, reason: str, source: str | None = None) -> None:
        from snapshot_builder.ingest import corrections

        corrections.declare_empty(self.store, self.contract(), source, str(days), reason)
