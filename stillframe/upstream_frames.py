"""Taking in a frame that an orchestrator's asset has made, perhaps not for the first time."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Any

from snapshot_builder.spec.errors import Invalid, MissingData, counted
from snapshot_builder.spec.sources import Source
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

    @property
    def replaces_the_last(self) -> bool:
        """A partition is always made whole. Another asset may give just its new rows, so it has to say."""
        return self.is_partition if self.replace is None else self.replace


def take_frame(project: Project, source: str, handed: Handed, *, allow_missed: bool) -> list["Receipt"]:
    """Ingest a frame. A refusal comes back as its receipt."""
    declared = project.contract().sources[source]
    if not (hasattr(handed.frame, "__arrow_c_stream__") or hasattr(handed.frame, "collect")):
        raise Invalid(
            "not_a_frame",
            f"{handed.name} returned a value of type {type(handed.frame).__name__}. Return a pandas, Polars or Arrow "
            "frame or, after writing files to the inbox, nothing.",
        )
    if handed.overwritten and not allow_missed and _is_increment(declared, handed):
        raise MissingData(
            "frame_missed",
            f"{counted(handed.overwritten, 'frame')} of {handed.name} had been overwritten before {source} ran, so "
            "rows may be missing. If each frame holds all rows, give the asset the metadata stillframe/replace. "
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
    return receipts_of(project, [handed.frame], source, name=handed.name, unattended=True, **stated)


def _is_increment(source: Source, handed: Handed) -> bool:
    """With ids, partitions or dumps, a later frame may well hold the rows again."""
    return source.kind != "dumps" and source.delivery == "append" and not handed.replaces_the_last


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
