"""What only the user knows about some files: given in advance, asked for, or else refused."""

import shlex
from collections.abc import Callable, Mapping
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from snapshot_builder.spec.errors import Invalid, listing, suggestion
from snapshot_builder.spec.sources import Splitting
from snapshot_builder.spec.time import ZoneName

SPLITTING = ("encoding", "quote", "escape", "footer")
TIME_ZONE = "time_zone"
_CHOICES = {
    "dates": ("day-first", "month-first", "year-first"),
    "decimal_mark": ("point", "comma"),
    "odd_values": ("null", "text"),
    "files": ("rows", "dumps", "tables"),
    "may_be_unended": ("true",),
    "when_skipped": ("earlier", "later"),
}


class Question(NamedTuple):
    key: str
    # A table, or a table and a column.
    about: tuple[str, ...]
    text: str
    # Each answer with what it means. Where any text will do, these are examples.
    choices: Mapping[str, str]

    def option(self, answer: str) -> str:
        if self.key == TIME_ZONE:
            return f"--time-zone {answer}"
        return f"--set {shlex.quote('.'.join((*self.about, self.key)) + '=' + answer)}"

    def check(self, answer: str) -> None:
        _check(self.key, answer)
        if self.key in _CHOICES and answer not in self.choices:
            raise Invalid(
                "bad_setting",
                f"{self.text} {answer} does not fit them. Give one of: {listing(self.choices)}.",
            )


Ask = Callable[[Question], str]


class Answers:
    """Settings are named KEY, TABLE.KEY or TABLE.COLUMN.KEY. The narrowest holds."""

    def __init__(self, settings: Mapping[str, str], time_zone: str | None, ask: Ask | None = None) -> None:
        for name, value in settings.items():
            key, known = name.rpartition(".")[2], (*_CHOICES, *SPLITTING)
            if key not in known:
                raise Invalid(
                    "bad_setting", f"--set has no {key!r}.{suggestion(key, known)} It has: {listing(known)}."
                )
            _check(key, value)
        self._given = {name.lower(): value for name, value in settings.items()}
        if time_zone is not None:
            _check(TIME_ZONE, time_zone)
            self._given[TIME_ZONE] = time_zone
        self._ask = ask
        self._looked_up: set[str] = set()

    @property
    def time_zone(self) -> str:
        return self.given(TIME_ZONE) or "UTC"

    def given(self, key: str, *about: str) -> str | None:
        names = [".".join((*about[:depth], key)).lower() for depth in range(len(about), -1, -1)]
        self._looked_up.update(names)
        return next((self._given[name] for name in names if name in self._given), None)

    def settle(self, question: Question) -> str:
        if (answer := self.given(question.key, *question.about)) is None:
            if self._ask is None:
                options = [
                    f"  {question.option(each)}   {meaning}" for each, meaning in question.choices.items()
                ]
                raise Invalid(
                    f"unclear_{question.key}",
                    "\n".join([f"{question.text} Run init again with one of:", *options]),
                    {"options": list(map(question.option, question.choices))},
                )
            # The files of one table were written in one way, but what one column means says nothing of the next.
            about = question.about if question.key == "odd_values" else question.about[:1]
            name = ".".join((*about, question.key)).lower()
            answer = self._given[name] = self._ask(question)
            self._looked_up.add(name)
        question.check(answer)
        return answer

    def inherit(self, table: str, former: str) -> None:
        """Let what was said of some files hold for the table that one of them has become."""
        prefix = f"{former.lower()}."
        for name in [name for name in self._given if name.startswith(prefix)]:
            self._given.setdefault(own := f"{table.lower()}.{name.removeprefix(prefix)}", self._given[name])
            self._looked_up.add(own)

    def zone_for(self, what: str) -> str:
        examples = {"Europe/London": "or the zone that the business keeps", "UTC": "if they are in UTC"}
        text = f"{what} holds times without a zone, and cutoffs need instants."
        return self.settle(Question(TIME_ZONE, (), text, examples))

    def require_all_used(self) -> None:
        for name in sorted(name for name in self._given.keys() - self._looked_up if "." in name):
            raise Invalid(
                "bad_setting",
                f"--set {name} names nothing that it applies to.{suggestion(name, self._looked_up)}",
            )


def _check(key: str, value: str) -> None:
    if key in _CHOICES and value not in _CHOICES[key]:
        raise Invalid("bad_setting", f"{key} cannot be {value!r}. Give one of: {listing(_CHOICES[key])}.")
    try:
        if key == TIME_ZONE:
            TypeAdapter(ZoneName).validate_python(value)
        elif key in SPLITTING:
            Splitting.model_validate({key: value})
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        if key == TIME_ZONE:
            raise Invalid("bad_time", problem) from None
        raise Invalid("bad_setting", f"{key}: {problem}") from None
