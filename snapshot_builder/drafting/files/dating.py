"""What time a folder's files are as of, so that one cutoff has all their tables and none is dated falsely."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from snapshot_builder.drafting.files.sources import DraftedSource
from snapshot_builder.spec.time import now, start_of_day

# Archives and reproducible builds set the times of files to 1970 or 1980.
_EARLIEST_FILE_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_DAYS_TO_SPARE = 31


def align_times(sources: Sequence[DraftedSource], zone: str, stated: datetime | None) -> datetime | None:
    """Let all sources reach one cutoff. Return the time to state, unless the files' names say all."""
    dumps = [each for each in sources if each.is_dated and not each.is_events]
    events = [each for each in sources if each.is_dated and each.is_events]
    edge = int(bool(events) or any(each.settings["dated_by_name"] == "end" for each in dumps))
    for each in dumps if edge else ():
        each.settings["dated_by_name"] = "end"
    ends = {each: min(now(), start_of_day(each.series.periods[-1][edge], zone)) for each in dumps + events}
    undated = [each for each in sources if not each.is_dated]
    as_of = stated or (_time_written(undated) if undated else None)
    latest = max([*ends.values(), *filter(None, [as_of])]).replace(microsecond=0)
    if dumps and not as_of and any(ends[each] < latest for each in events):
        as_of = latest
    for each in (each for each in sources if not each.is_events):
        if (own := ends.get(each) or as_of) and own.replace(microsecond=0) < latest:
            each.settings["carry_forward_days"] = min(36_600, (latest - own).days + _DAYS_TO_SPARE)
            each.remark("Its last dump is older than the other files, and is carried forward.")
    for each in events:
        each.expect_each_period()
        if as_of and ends[each] < as_of:
            each.settings["calendar"] = None
            each.remark(
                f"Its last file is for {each.series.periods[-1][0]}. It is taken to have no later rows so far."
            )
        elif ends[each] < latest:
            each.remark(f"Its last file is for {each.series.periods[-1][0]}, so later cutoffs wait for it.")
    return as_of


def _time_written(sources: Sequence[DraftedSource]) -> datetime:
    """The files of one export are as of when the last was written, if that can be believed."""
    seconds = max(file.path.stat().st_mtime for each in sources for file in each.series.group.files)
    written = datetime.fromtimestamp(int(min(max(0, seconds), now().timestamp())), UTC)
    present = now().replace(microsecond=0)
    latest = (last for each in sources for last in each.series.last_events.values())
    # Without a zone, a time on the clock is up to 12 hours from UTC.
    is_too_early = any(each.replace(tzinfo=UTC) + timedelta(hours=12) > written for each in latest)
    return present if written < _EARLIEST_FILE_TIME or is_too_early else written
