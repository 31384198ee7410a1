"""Recorded replies, and the files through which a model gets the prompts that have none."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from os.path import commonprefix
from pathlib import Path
from typing import NamedTuple

from benchmarks.ask_trial.questions import Question, digest

_LONGEST_FILE = 90_000
_SEPARATOR = re.compile(r"^=== ([0-9a-f]{10})[ \t]*$", re.MULTILINE)
_HEADER = """\
This file holds {count} separate prompts for a language model, and you are that model. Each prompt is the
shared beginning followed by its own remainder. Give the next reply to each, exactly as its instructions ask
and as if you had seen no other prompt. Run nothing and look nothing up.

Write all replies in one go to {replies}
as plain text. Before each reply put its separator line: three equals signs, a space and the prompt's id.
Add nothing else.

######## SHARED BEGINNING
"""


class Pending(Exception):
    """A prompt has no recorded reply yet."""


class _Prompt(NamedTuple):
    question: Question
    turn: int
    text: str


class Recordings:
    """The replies of one side on one set: by question, the prompt's digest and the reply of each turn."""

    def __init__(self, name: str, folder: Path, work: Path, *, fresh: bool = False) -> None:
        self._name, self._work, self._fresh = name, work, fresh
        self._file = folder / f"{name}.jsonl"
        self._issued = work / "issued" / f"{name}.json"
        lines = self._file.read_bytes().splitlines() if self._file.exists() else []
        self._replies: dict[str, list[list[str]]] = dict(map(json.loads, lines))
        self._pending: dict[str, _Prompt] = {}
        self.stale: set[str] = set()

    def reply(self, question: Question, turn: int, instructions: str, turns: Sequence[str]) -> str:
        said = zip(cycle(("USER", "MODEL")), turns)
        text = "\n".join([f"[INSTRUCTIONS]\n{instructions}", *(f"[{who}]\n{what}" for who, what in said)])
        for answered, reply in self._replies.get(question.id, [])[turn : turn + 1]:
            if answered == digest(text):
                return reply
            if not self._fresh:
                self.stale.add(question.id)
                return reply
        # The id covers the text, so that a late reply cannot pass for one to a newer prompt.
        self._pending[digest(self._name, question.id, turn, text)] = _Prompt(question, turn, text)
        raise Pending

    def take_in(self) -> None:
        """Record the replies to the prompts that the last run wrote."""
        issued = json.loads(self._issued.read_bytes()) if self._issued.exists() else {}
        count = len(issued)
        for path in sorted(self._work.glob("replies/*.md")):
            _, *parts = _SEPARATOR.split(path.read_text(encoding="utf-8"))
            for key, reply in zip(parts[::2], parts[1::2], strict=True):
                if key in issued and reply.strip():
                    question, turn, answered = issued.pop(key)
                    # Later turns followed from the reply that this one replaces.
                    self._replies.setdefault(question, [])[turn:] = [[answered, reply.strip()]]
        if len(issued) < count:
            lines = (json.dumps(each, ensure_ascii=False) + "\n" for each in sorted(self._replies.items()))
            _write(self._file, "".join(lines))

    def write_pending(self) -> list[Path]:
        """Write a file for each copy of a database. Those of stripped copies have `b` before their number."""
        for old in self._work.glob(f"pending/{self._name}-*.md"):
            old.unlink()
        (self._work / "replies").mkdir(parents=True, exist_ok=True)
        by_copy: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for key, (question, _, text) in sorted(self._pending.items()):
            by_copy["b" if question.stripped else "a", question.database][key] = text
        paths: list[Path] = []
        for (group, _), prompts in sorted(by_copy.items()):
            for batch in _batches(prompts):
                stem = f"{self._name}-{group}{len(paths) + 1}"
                replies = self._work.resolve() / "replies" / f"{stem}-{digest(*batch)[:4]}.md"
                paths.append(self._work / "pending" / f"{stem}.md")
                _write(paths[-1], _HEADER.format(count=len(batch), replies=replies) + _folded(batch))
        issued = {
            key: [each.question.id, each.turn, digest(each.text)] for key, each in self._pending.items()
        }
        _write(self._issued, json.dumps(issued))
        return paths


def _folded(prompts: dict[str, str]) -> str:
    shared = commonprefix(list(prompts.values()))  # noqa: RUF071 (these are texts, not paths)
    cut = shared.rfind("\n") + 1
    remainders = "".join(f"=== {key}\n{text[cut:]}\n\n" for key, text in prompts.items())
    return f"{shared[:cut]}\n######## REMAINDERS\n{remainders}"


def _batches(prompts: dict[str, str]) -> list[dict[str, str]]:
    if len(prompts) == 1 or len(_folded(prompts)) <= _LONGEST_FILE:
        return [prompts]
    items = list(prompts.items())
    return _batches(dict(items[::2])) + _batches(dict(items[1::2]))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
