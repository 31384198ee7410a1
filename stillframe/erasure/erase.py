"""An erasure from start to end. One journal entry decides it: before that the old state stands, and after it any
later run goes on from the journal alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from query_runtime.audit.log import AuditLog
from query_runtime.audit.record import AuditRecord
from snapshot_builder.history.erase import finish
from snapshot_builder.history.erase.plan import Plan
from snapshot_builder.ingest.intent import checked_reason
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.errors import Invalid, Outcome, listing
from snapshot_builder.store.records import Erasure
from snapshot_builder.store.store import Store
from stillframe.erasure.local_copies import LocalCopies
from stillframe.erasure.receipt import BEYOND_A_BUCKET, BEYOND_DAGSTER, BEYOND_REACH, ErasureReceipt
from stillframe.erasure.run_history import blank_run_history


@dataclass(frozen=True)
class Eraser:
    store: Store
    contract: Contract
    audit: AuditLog
    copies: LocalCopies
    state: Path

    def erase(
        self,
        subject: str | None,
        ids: Iterable[str | int],
        field: str | None,
        reason: str,
        apply: bool,
        progress: Callable[[int, int], None] | None,
    ) -> ErasureReceipt:
        reason, wanted = checked_reason(reason), list(dict.fromkeys(map(_as_id, ids)))
        if bool(field) == bool(subject) or bool(subject) != bool(wanted):
            raise Invalid("bad_request", "Give a subject and at least one id, or else a field.")
        with self.store.writing(alone=True) as (store, scratch):
            resumed = self._finish(store, scratch) if apply else False
        with self.store.writing(alone=apply) as (store, scratch):
            plan = Plan(store, scratch, self.contract, self.state)
            if subject:
                plan.of_people(subject, wanted)
            else:
                plan.of_field(str(field))
            if apply and wanted and len(plan.not_found) == len(wanted):
                raise Invalid(
                    "unknown_id",
                    f"Nothing was erased: no stored row names the {subject} {listing(map(repr, wanted), 3)}. "
                    "Give the id as a query shows it.",
                )
            if apply:
                plan.refold(progress)
                blank_run_history(self.state / "dagster", plan.traces.words_in_logs)
            # Last, so that few records can come between this and the entry.
            patches = self.audit.patches_for(plan.traces.words, plan.traces.ids)
            if is_new := apply and bool(plan.changes_the_store or patches):
                plan.replace(audit=dict(patches))
                plan.commit(reason)
        if is_new:
            with self.store.writing(alone=True) as (store, scratch):
                self._finish(store, scratch)
        elif apply:
            self.copies.clear(plan.history)
        return ErasureReceipt(
            applied=apply,
            subject=subject,
            field=field,
            ids=len(wanted) - len(plan.not_found),
            not_found=plan.not_found,
            values={name: len(values) for name, values in sorted(plan.traces.values.items())},
            deliveries=plan.arrivals,
            snapshots=[each.snapshot for each in plan.snapshots],
            journal_entries=len(plan.record.replaced.entries),
            audit_records=len(patches),
            entry=plan.history.position + 1 if is_new else None,
            resumed=resumed,
            beyond_reach=[*plan.left, *BEYOND_REACH, *self._elsewhere()],
        )

    def _finish(self, store: Store, scratch: Path) -> bool:
        history = store.journal.history()
        if not (waiting := len(history.erasures) - history.erasures_ended):
            return False
        finish.clear_store(store, scratch)
        self.copies.clear(history)
        erasures = [each.replaced.audit for each in history.erasures]
        self.audit.redact_shared(erasures, scratch)
        for entry in [each for each in history.entries if isinstance(each.records[0], Erasure)][-waiting:]:
            # Named after the entry, so that a run which goes on does not record it twice.
            if not self.audit.find(query_id := history.digests[entry.number - 1][:32]):
                self.audit.append(
                    AuditRecord(
                        query_id=query_id,
                        at=entry.at,
                        user=entry.operator,
                        kind="erasure",
                        outcome=Outcome.OK,
                        journal_head=history.head_at(entry.number),
                    )
                )
        self.copies.note(history)
        finish.end(store)
        return True

    def _elsewhere(self) -> list[str]:
        return [BEYOND_DAGSTER, *(BEYOND_A_BUCKET if self.store.storage.is_shared else ())]


def _as_id(id: str | int) -> str:
    return str(id).encode(errors="replace").decode()
