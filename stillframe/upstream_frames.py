"""Taking in a frame that an orchestrator's asset has made, perhaps not for the first time."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from snapshot_builder.spec.errors import Invalid, MissingData, counted
from snapshot_builder.store.arrivals import Delivery
from stillframe.inbox import receipts_of
from stillframe.project import Project

if TYPE_CHECKING:
    from snapshot_builder.ingest.receipts import Receipt


@dataclass(frozen=True, kw_only=True)
class Handed:
    """One materialization. Its `name` is the same each time that its asset, or partition, is made."""

    name: str
    # None if the asset only wrote files.
    frame: Any
    made_at: datetime
    is_partition: bool
    days: tuple[date, date] | None
    # How many frames it has overwritten before they were taken.
    overwritten: int
    # What the asset has stated.
    complete_through: str | datetime | None = None
    as_of: str | datetime | None = None
    replace: bool | None = None
    allow_missed: bool = False

    @property
    def replaces_the_last(self) -> bool:
        """A partition is always made whole. Another asset may give just its new rows, so it has to say."""
        return self.is_partition if self.replace is None else self.replace


def take_frame(project: Project, source: str, handed: Handed, *, allow_missed: bool) -> list["Receipt"]:
    """Ingest a frame. A refusal comes back as its receipt."""
    from snapshot_builder.ingest.land.frames import OwnDelivery

    declared = project.contract().sources[source]
    if not (hasattr(handed.frame, "__arrow_c_stream__") or hasattr(handed.frame, "collect")):
        raise Invalid(
            "not_a_frame",
            f"{handed.name} returned a value of type {type(handed.frame).__name__}. Return a pandas, Polars or Arrow "
            "frame or, after writing files to the inbox, nothing.",
        )
    may_be_increment = declared.kind != "dumps" and not handed.replaces_the_last
    if handed.overwritten and may_be_increment and not (allow_missed or handed.allow_missed):
        raise MissingData(
            "frame_missed",
            f"{counted(handed.overwritten, 'frame')} of {handed.name} had been overwritten before {source} ran, so "
            "rows may be missing. If each frame holds all rows, give the asset the metadata stillframe/replace. "
            "If each repeats the recent ones, give it stillframe/allow_missed. "
            "Otherwise deliver those rows, and run this with the config allow_missed.",
        )
    stated: dict[str, Any] = {"complete_through": handed.complete_through, "as_of": handed.as_of}
    if declared.kind == "dumps" and not (handed.is_partition or any(stated.values())):
        # A partition may be made long after its time, so this holds only for other assets.
        stated["as_of"] = handed.made_at
    elif declared.kind == "dumps" and not (declared.dated_by_name or any(stated.values())):
        raise Invalid(
            "no_dump_time",
            f"Say when {handed.name} was taken: give its materialization the metadata stillframe/as_of or, if the "
            "partition's date says so, set the source's `dated_by_name`.",
        )
    if declared.calendar and handed.days:
        stated["covers"] = "{}..{}".format(*handed.days)
    if earlier := _replaced(project, source, handed, stated["as_of"] or stated["complete_through"]):
        stated |= {"replaces": earlier, "reason": f"{handed.name} was materialized again."}
    is_own = declared.kind != "dumps" and declared.id and handed.replaces_the_last
    frame = OwnDelivery(handed.frame) if is_own else handed.frame
    receipts = receipts_of(project, [frame], source, name=handed.name, unattended=True, **stated)
    if declared.delivery == "append":
        _refuse_copies(project, handed, receipts)
    return receipts


def _refuse_copies(project: Project, handed: Handed, receipts: list["Receipt"]) -> None:
    """Without ids, nothing says whether the equal frames of two partitions are the same events."""
    for receipt in receipts if handed.is_partition else ():
        if receipt.status != "duplicate":
            continue
        twin = project.store.journal.history().file(receipt.id)
        if twin.name != handed.name and isinstance(twin, Delivery) and twin.span:
            raise Invalid(
                "same_frame",
                f"{handed.name} has exactly the rows of {twin.name}, and was not counted. Return only each "
                "partition's own rows. If these are other events, add a column that tells them apart.",
            )


def _replaced(project: Project, source: str, handed: Handed, time: str | datetime | None) -> list[str]:
    contract, history = project.contract(), project.store.journal.history()
    refused = [
        each for each in history.open_rejections.values() if (each.source, each.name) == (source, handed.name)
    ]
    own = [each for each in history.files_of(source) if each.name == handed.name and history.counts(each.id)]
    if contract.sources[source].kind == "dumps" and time and not handed.is_partition:
        # Its dumps of other times are the table's history.
        instant = contract.parse_cutoff(time)
        return [each.id for each in own if history.dumps[each.id].as_of == instant]
    return [*(each.id for each in own), *(each.id for each in refused)] if handed.replaces_the_last else []
