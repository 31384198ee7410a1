"""A suite: questions, who asks them of which snapshot, and what the right answers are."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import BeforeValidator, Field

from query_runtime.evals.comparison import Rules
from query_runtime.evals.literals import LiteralValue, SuiteFile
from query_runtime.evals.matching import Tolerance
from query_runtime.guard.check import ALLOWABLE_RULES
from snapshot_builder.spec.errors import Invalid, listing
from snapshot_builder.spec.model import Frozen, Name, Texts, one_or_many
from snapshot_builder.spec.problems import Keys, Problem, unknown_names
from snapshot_builder.spec.time import parse_days

RateName = Literal["execution_success", "execution_accuracy", "business_correctness", "context_recall"]
RATES: tuple[RateName, ...] = get_args(RateName)
Rate = Annotated[float, Field(ge=0, le=1)]
Rows = tuple[tuple[LiteralValue, ...], ...]
Refusal = Literal["needs_clarification", "denied"]
Positions = Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(one_or_many)]
# Table to columns: one way of reading what the question needs.
Strategy = dict[str, Texts]
_EXPECTATIONS = ("gold_sql", "rows", "reference", "expect", "subjective")


def _bare_is_absolute(written: Any) -> Any:
    return {"absolute": written} if isinstance(written, str | int | float) else written


def _switch(written: Any) -> Any:
    return {"true": {}, "false": None}.get(written.lower(), written) if isinstance(written, str) else written


class Setting(NamedTuple):
    """Who asks, and about which snapshot, days and part of their scope."""

    user: str
    snapshot: str | None
    window: str | None
    narrow: dict[str, Any] | None

    def options(self) -> dict[str, Any]:
        return {"snapshot": self.snapshot, "window": self.window, "narrow": self.narrow}


class Variant(Frozen):
    """A further setting in which the same answer must hold. What it leaves out is as in the case."""

    user: str | None = None
    snapshot: str | None = None
    window: str | None = None
    narrow: dict[str, Texts] | None = None
    rows: Rows | None = None
    expect: Refusal | None = None

    def applied_to(self, setting: Setting) -> Setting:
        stated = {name: getattr(self, name) for name in self.model_fields_set.intersection(Setting._fields)}
        return setting._replace(**stated)._replace(user=self.user or setting.user)

    def __str__(self) -> str:
        narrowed = (f"{name} {listing(values)}" for name, values in (self.narrow or {}).items())
        return ", ".join(filter(None, [self.user, self.snapshot, self.window, *narrowed]))


class Case(Frozen):
    id: Name = Field(description="It ties the case to its prediction.")
    question: str = Field(min_length=1, description="What the user asks.")
    user: str = Field(description="A user of policy.yaml.")
    snapshot: str | None = None
    window: str | None = None
    window_in_question: bool = False
    narrow: dict[str, Texts] | None = None
    answers: dict[str, str] = {}
    also_on: tuple[Variant, ...] = ()
    tags: Texts = ()

    gold_sql: str | None = None
    params: dict[str, LiteralValue] = {}
    allow: Texts = ()
    rows: Rows | None = None
    reference: str | None = None
    expect: Refusal | None = None
    subjective: bool = False
    rubric: str | None = None
    draft: str | None = None

    ordered: bool = False
    sorted_by: Positions = ()
    limit: int | None = Field(None, ge=1)
    any_column_order: bool = False
    tolerance: Annotated[Tolerance | None, BeforeValidator(_bare_is_absolute)] = None
    report: str | None = None
    strategies: tuple[Strategy, ...] = ()

    @property
    def setting(self) -> Setting:
        return Setting(self.user, self.snapshot, self.window, self.narrow)

    @property
    def variants(self) -> tuple[Variant, ...]:
        """The case's own setting, and then the further ones."""
        return (Variant(), *self.also_on)

    @property
    def rules(self) -> Rules:
        return Rules(self.ordered, self.sorted_by, self.limit, self.any_column_order, self.tolerance)


class AssetCheck(Frozen):
    """How Dagster runs the suite. Paths start at the suite's folder."""

    predictions: str | None = None
    baseline: str | None = None


class Suite(Frozen):
    description: str = ""
    setup: str = Field("", description="How to get the suite's snapshots. Shown if one is missing.")
    thresholds: dict[RateName, Rate] = {}
    strategies_from_gold: bool = False
    asset_check: Annotated[AssetCheck | None, BeforeValidator(_switch)] = None
    cases: tuple[Case, ...] = Field(min_length=1, description="A list of questions with their answers.")


def load_suite(path: Path) -> Suite:
    file = SuiteFile(path, "bad_suite")
    suite = file.validate(Suite)
    file.check(_problems(suite))
    return suite


def _problems(suite: Suite) -> Iterator[Problem]:
    seen = set()
    for index, case in enumerate(suite.cases):
        at = ("cases", index)
        if case.id in seen:
            yield Problem((*at, "id"), f"An earlier case has the id {case.id!r}. Give each its own.")
        seen.add(case.id)
        yield from _expectation_problems(at, case)
        yield from _setting_problems(at, case)
        for number, variant in enumerate(case.also_on):
            yield from _setting_problems((*at, "also_on", number), variant)
        if not all(case.strategies):
            yield Problem((*at, "strategies"), "A strategy is empty. Write it as {TABLE: [COLUMN, ...]}.")


def _expectation_problems(at: Keys, case: Case) -> Iterator[Problem]:
    given = [name for name in _EXPECTATIONS if getattr(case, name) not in (None, False)]
    if len(given) > 1 or not (given or case.draft):
        found = f"It has {' and '.join(given)}" if given else "It has none"
        yield Problem(at, f"A case needs exactly one of {listing(_EXPECTATIONS)}. {found}.")
    needs = {
        "params": "gold_sql",
        "allow": "gold_sql",
        "sorted_by": "ordered",
        "limit": "ordered",
        "subjective": "rubric",
        "rubric": "subjective",
        "window_in_question": "window",
    }
    for key, needed in needs.items():
        if getattr(case, key) and not getattr(case, needed):
            yield Problem((*at, key), f"This goes with `{needed}`. Add that, or remove this.")
    if case.subjective and case.also_on:
        yield Problem((*at, "also_on"), "A subjective case is judged once. Write a case for each setting.")
    yield from unknown_names((*at, "allow"), case.allow, ALLOWABLE_RULES, "wrong-answer rule")
    if case.reference is not None:
        file, _, function = case.reference.rpartition(":")
        if not file or not function.isidentifier():
            yield Problem((*at, "reference"), "Write it as FILE:FUNCTION, such as references.py:open_orders.")


def _setting_problems(at: Keys, written: Case | Variant) -> Iterator[Problem]:
    if written.window is not None:
        try:
            parse_days(written.window, "The window")
        except Invalid as error:
            yield Problem((*at, "window"), error.message)
    if isinstance(written, Variant) and written.rows is not None and written.expect:
        yield Problem(at, "Give rows or expect, not both.")
    rows = written.rows or ()
    for number, row in enumerate(rows):
        if not row or len(row) != len(rows[0]):
            yield Problem((*at, "rows", number), "Give every row the same number of values, at least one.")
