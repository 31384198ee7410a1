"""Starting a new project from data files: a drafted contract, their first delivery and its snapshot."""

import os
import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from snapshot_builder.drafting.answers import Answers, Ask
from snapshot_builder.drafting.files.draft import draft_files
from snapshot_builder.ingest.databases.selection import Remark
from snapshot_builder.ingest.intent import require_past
from snapshot_builder.spec import time
from snapshot_builder.spec.errors import Invalid, Rejected
from snapshot_builder.spec.manifest import Manifest
from stillframe.new_project import drafted_project, staging
from stillframe.project import PathLike, Time

_OPTIONS = {
    "may_be_unended": "If the file is whole, add: --set may_be_unended=true",
    "when_skipped": "If the zone is another, give that as --time-zone. Otherwise add: --set when_skipped=later",
}


class Started(NamedTuple):
    manifest: Manifest
    findings: list[Remark]
    # What the files were taken to be as of, unless their names say it.
    as_of: datetime | None
    # The options with which `ingest` takes a newer export.
    refresh: list[str]


def start_from_files(
    folder: PathLike,
    path: PathLike,
    *,
    exclude: Sequence[str] = (),
    time_zone: str | None = None,
    as_of: Time | None = None,
    settings: Mapping[str, str] | None = None,
    ask: Ask | None = None,
) -> Started:
    """Make a project of a data file or a folder of them. After a failure `folder` is as it was.

    What neither the data nor `settings` can settle goes to `ask`, and without that is refused.
    """
    folder, root, answers = Path(folder), Path(path), Answers(settings or {}, time_zone, ask)
    if not os.fspath(path) or not (root.is_dir() or root.is_file()):
        raise Invalid("no_such_file", f"There is no file or folder {os.fspath(path)!r}. Check the path.")
    with staging(folder) as stage:
        with TemporaryDirectory(dir=stage) as scratch:
            excluded = [exclude] if isinstance(exclude, str) else exclude
            draft, through = draft_files(
                root, excluded, answers, Path(scratch).resolve(), _instant(as_of, answers)
            )
        if folder.resolve().is_relative_to(root.resolve()):
            # The project's own files lie among the data.
            draft = draft._replace(ignore_files=(*draft.ignore_files, "*.yaml", "*.sql", "*.toml"))
        with drafted_project(stage, draft, answers.time_zone) as project:
            try:
                receipts = project.ingest(root, complete_through=through)
            except Rejected as error:
                raise _without_journal(error) from None
            manifest = project.build("latest").manifest
    is_dated = any(source.dated_by_name for source in draft.sources.values())
    refresh = ["--complete-through" if is_dated else "--as-of", "now"] if through else []
    repeats = [
        Remark(
            kind="left_out",
            table=Path(each.file).name,
            message=f"It is {each.message.removeprefix(each.file + ': ')}",
        )
        for each in receipts
        if each.status == "duplicate"
    ]
    return Started(manifest, [*repeats, *draft.remarks], through, [*refresh, "--build", "latest"])


def _instant(stated: Time | None, answers: Answers) -> datetime | None:
    if stated is None or stated == "now":
        return time.now().replace(microsecond=0) if stated else None
    if not isinstance(stated, datetime) and (isinstance(stated, date) or time.is_date(stated)):
        return require_past(time.start_of_day(time.parse_days(str(stated), "as-of")[0], answers.time_zone))
    return require_past(time.parse_instant(stated, "as-of"))


def _without_journal(error: Rejected) -> Rejected:
    """The project is not kept, so neither its files nor its corrections can be the advice."""
    text = re.sub(r"\n(All offending|It blocks).*| If this one is whole, run:.*", "", error.message)
    advice = [line for setting, line in _OPTIONS.items() if f"`{setting}`" in text]
    return Rejected(
        error.code, "\n".join([text, *advice, "No project was made. To leave a file out, use --exclude."])
    )
