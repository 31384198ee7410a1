"""What commands share: the open project, and the one way that a reply is printed."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from snapshot_builder.spec.decimals import json_text
from snapshot_builder.spec.errors import Outcome, StillframeError

if TYPE_CHECKING:
    from stillframe.project import Project

# Data must not be able to move the cursor, recolour the terminal or reverse the line.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


@dataclass
class Reply:
    """What a command has to say, as JSON and as lines of text."""

    data: dict[str, Any]
    lines: list[str] = field(default_factory=list)
    # For a command that ran, but whose finding is bad.
    passed: bool = True

    @classmethod
    def failed(
        cls, outcome: Outcome, code: str, message: str, details: dict[str, Any] | None = None
    ) -> "Reply":
        return cls({**(details or {}), "outcome": outcome, "error": {"code": code, "message": message}})

    @classmethod
    def of_error(cls, error: StillframeError) -> "Reply":
        return cls.failed(error.outcome, error.code, error.message, error.details)

    @property
    def whole(self) -> dict[str, Any]:
        return {"outcome": Outcome.OK, "error": None, **self.data}

    @property
    def succeeded(self) -> bool:
        return self.passed and self.whole["outcome"] == Outcome.OK


class Session:
    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self.folder = Path()
        self._project: Project | None = None

    def project(self) -> "Project":
        from stillframe.project import Project

        self._project = self._project or Project(self.folder)
        return self._project

    def close(self) -> None:
        if self._project:
            self._project.close()

    def show(self, reply: Reply) -> None:
        if self.as_json:
            print(json_text(reply.whole))
            return
        self.say(*reply.lines)
        if error := reply.whole["error"]:
            label = typer.style(f"{reply.whole['outcome']} ({error['code']}):", fg="red", bold=True)
            typer.echo(f"{label} {_encodable(error['message'].split(chr(10)))}", err=True)

    def say(self, *lines: str, **style: Any) -> None:
        if lines and not self.as_json:
            typer.secho(_encodable(lines), **style)


def _encodable(lines: Sequence[str]) -> str:
    encoding = sys.stdout.encoding
    return "\n".join(map(printable, lines)).encode(encoding, errors="backslashreplace").decode(encoding)


def project_of(context: typer.Context) -> "Project":
    session: Session = context.obj
    return session.project()
