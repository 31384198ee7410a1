"""What the operator says about the files being ingested."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime

from snapshot_builder.ingest.land.frames import Frame
from snapshot_builder.spec.errors import Invalid, command
from snapshot_builder.spec.time import now, utc_text


def checked_reason(reason: str | None) -> str:
    if not reason or not reason.strip():
        raise Invalid("no_reason", 'A correction needs a reason, for the auditor. Add --reason "WHY".')
    return reason.strip().encode(errors="replace").decode()


def replacing(ids: Iterable[str]) -> list[str]:
    return [word for id in ids for word in ("--replaces", id)]


def ingest_command(file: object, *words: object) -> str:
    """Spell out an ingest that would resolve a refusal: for a file a command, and for a frame a call."""
    if not isinstance(file, Frame):
        return command("ingest", file, *words)
    options: dict[str, list[str]] = {}
    for word in map(str, words):
        if word.startswith("--"):
            values = options.setdefault(word[2:].replace("-", "_"), [])
        else:
            values.append(word)
    given = "".join(
        f", {name}={own if own[1:] else own[0] if own else True!r}" for name, own in options.items()
    )
    return f'project.ingest(frame, name={file.name!r}{given}, reason="WHY")'


def require_past(stated: datetime) -> datetime:
    if stated > now():
        raise Invalid("in_the_future", f"{utc_text(stated)} is in the future. State a past time.")
    return stated


@dataclass(frozen=True, kw_only=True)
class Intent:
    source: str | None = None
    # Two spellings of "the data is as of this time". Only `as_of` overrules the date in a dump's name.
    complete_through: datetime | None = None
    as_of: datetime | None = None
    # The days of the calendar that the files deliver.
    covers: tuple[date, date] | None = None
    # The deliveries that the files take the place of, by name or id.
    replaces: tuple[str, ...] = ()
    # Today's contract is right for the earlier deliveries too. Those that are given again are landed anew.
    reread: bool = False
    adds: bool = False
    # A dump may leave a table without rows.
    allow_empty: bool = False
    # The files are whole, even if their last lines do not end.
    allow_unended: bool = False
    reason: str | None = None
    # The files were found in the inbox, and no one named them.
    unattended: bool = False

    def __post_init__(self) -> None:
        if self.reread or self.replaces or self.adds or self.allow_empty or self.allow_unended:
            checked_reason(self.reason)
        for stated in filter(None, (self.complete_through, self.as_of)):
            require_past(stated)

    @property
    def through(self) -> datetime | None:
        """The time before which all events have been delivered."""
        return self.complete_through or self.as_of

    def command(self, file: object, *options: object) -> str:
        """Spell the command again for one file, with further options."""
        words = replacing(self.replaces)
        words += ["--source", self.source] if self.source else []
        words += ["--covers", "{}..{}".format(*self.covers)] if self.covers else []
        words += ["--as-of", utc_text(self.as_of)] if self.as_of else []
        flags = {
            "--adds": self.adds,
            "--allow-empty": self.allow_empty,
            "--allow-unended": self.allow_unended,
        }
        return ingest_command(file, *words, *(flag for flag, given in flags.items() if given), *options)
