"""The questions of a set, with their gold SQL."""

import hashlib
import json
from pathlib import Path
from typing import Literal, NamedTuple

import yaml

SETS = ("development", "held-out", "untidy")


class Question(NamedTuple):
    database: str
    kind: Literal["plain", "period", "trap", "unanswerable", "ambiguous"]
    text: str = ""
    # None where the right reply is no query.
    gold: str | None = None
    stripped: bool = False
    ordered: bool = False
    # The query that a trap invites, which must score as wrong.
    tempting: str | None = None
    spider: int | None = None

    @property
    def id(self) -> str:
        """Tells nothing of the kind, and changes with the wording, so that an old reply is not reused."""
        return digest(self.copy, self.text)

    @property
    def copy(self) -> str:
        return self.database + ("-stripped" if self.stripped else "")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]


def written(name: str) -> list[Question]:
    """Return a set as its file has it, where Spider's questions are only indexes."""
    text = (Path(__file__).parent / "questions" / f"{name}.yaml").read_text(encoding="utf-8")
    return [Question(**entry) for entry in yaml.safe_load(text)]


def load(name: str, public_data: Path) -> list[Question]:
    """Return a set by copy of a database, and within each in the arbitrary order of the ids."""
    spider = json.loads((public_data / "spider" / "dev.json").read_bytes())
    questions = [
        each
        if each.spider is None
        else each._replace(text=spider[each.spider]["question"], gold=spider[each.spider]["query"])
        for each in written(name)
    ]
    return sorted(questions, key=lambda each: (each.copy, each.id))
