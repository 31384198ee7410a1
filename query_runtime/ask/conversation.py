"""Getting an answer out of a model: it proposes, the server tests and decides, and a failure is fed back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from query_runtime.ask.answer import Choice
from query_runtime.ask.assumptions.verdict import Verdict
from query_runtime.ask.attempts import Attempts, Plan, Ran
from query_runtime.ask.context.builder import ContextBuilder
from query_runtime.ask.context.redaction import redactor_for
from query_runtime.ask.model import prompts
from query_runtime.ask.model.language_model import LanguageModel, estimated_tokens
from query_runtime.ask.model.proposals import Proposal, read_proposal, without_thoughts
from query_runtime.ask.planning import Planner
from query_runtime.ask.question import DETAIL, Question, Unsettled, ask_back, ask_for_days
from query_runtime.ask.reports import ranked
from query_runtime.audit.record import AuditRecord
from query_runtime.guard.checked import is_about_unlisted_value
from query_runtime.results import Assumption, Notice, Result
from query_runtime.windows import Days
from snapshot_builder.spec.errors import Invalid, NotCompleted, Outcome
from snapshot_builder.spec.model import quote
from snapshot_builder.spec.settings import ModelSettings

_MOST_REPORTS_SHOWN = 10
_MOST_CHOICES = 20
_ASSUMPTIONS, _ACCEPT = "assumptions", "accept"


@dataclass
class Conversation:
    attempts: Attempts
    question: Question
    planner: Planner
    earlier: Sequence[AuditRecord]
    model: LanguageModel
    contexts: ContextBuilder
    settings: ModelSettings
    tokens: int = 0
    notices: list[Notice] = field(default_factory=list)

    def answer(self, *, varied: bool = False) -> Ran:
        """Return the first result that needs no correction, or the last refusal. Raises if there is neither."""
        prompt, is_whole = self._first_turn(whole=False)
        turns, widened, told = [prompt], False, set[str]()
        while True:
            reply = self.complete(prompts.INSTRUCTIONS, turns, varied=varied)
            proposal = read_proposal(reply)
            if proposal.kind == "cannot" and not (is_whole or widened):
                # What retrieval missed is not missing data.
                (prompt, is_whole), widened = self._first_turn(whole=True), True
                turns[0] = prompt
                continue
            ran, others, tested = self._run(proposal, is_whole)
            problem = _problem(ran.result)
            if ran.result.rows is None and not problem:
                return ran
            doubts = self._doubts([*tested, *_unlisted(ran.result)], told, proposal.confirmed)
            if not (problem or doubts):
                return self._only_reading(ran, others)
            if len(turns) // 2 + 1 == self.settings.attempts:
                if problem:
                    return self._given_up(ran, problem, proposal)
                raise self._unverified(doubts)
            told.update(each.assumption.message for each in doubts)
            turns += [_as_history(reply), prompts.feedback(problem, [each.assumption for each in doubts])]

    def complete(self, instructions: str, turns: Sequence[str], *, varied: bool = False) -> str:
        if self.tokens + estimated_tokens(instructions, *turns) > self.settings.max_tokens:
            raise NotCompleted(
                "token_budget",
                f"The question's budget of {self.settings.max_tokens:,} tokens would be overrun. Ask a simpler one, "
                "or raise `max_tokens` under [model].",
            )
        self.attempts.deadline.check("asking the model")
        try:
            completion = self.model.complete(instructions, turns, self.attempts.deadline, varied=varied)
        except NotCompleted as error:
            # A reply that cannot be used has been paid for all the same.
            self.tokens += error.details.get("tokens", 0)
            raise
        self.tokens += completion.tokens
        return completion.text

    def _first_turn(self, *, whole: bool) -> tuple[str, bool]:
        question, attempts, view = self.question, self.attempts, self.attempts.view
        related = [meaning.definition for _, meaning in question.meanings.values()]
        related += [
            text for each in reversed(self.earlier) for text in (each.question, *each.extract_columns) if text
        ]
        about = " ".join([question.text, *related])[: len(question.text) + 900]
        context = self.contexts.build(about, view, whole=whole)
        self.notices += [notice for notice in context.notices_for_answer() if notice not in self.notices]
        redactor = redactor_for(view)
        reports = {
            name: prompts.report_line(name, attempts.reports[name], redactor)
            for _, name in ranked(about, question, attempts.reports)[:_MOST_REPORTS_SHOWN]
        }
        zone = view.catalog.contract.time_zone
        facts = [
            prompts.cutoffs_line(question, view.snapshot.manifest.cutoff, self.planner.published, zone),
            *(f"Convention: {each}" for each in view.today.conventions if not redactor.reveals(each)),
            *prompts.earlier_lines(self.earlier, zone),
            *prompts.given_lines(self.planner.window, attempts.request.params),
        ]
        return prompts.first_turn(question, context.text, reports, facts), context.complete

    def _run(self, proposal: Proposal, is_whole: bool) -> tuple[Ran, list[Plan], list[Verdict]]:
        """Run the first reading of a proposal. Return the others too, and what its tests found."""
        if proposal.kind == "clarify":
            raise ask_back(
                "model_asks", DETAIL, f"The model asks: {proposal.text or 'What exactly is meant?'}"
            )
        if proposal.kind == "cannot":
            raise _cannot(proposal.text, is_whole)
        try:
            if proposal.kind == "nothing":
                raise Invalid("no_proposal", proposal.text)
            (plan, *others), tested = self.planner.plans(proposal)
        except Invalid as error:
            return self.attempts.refuse(error), [], []
        return self.attempts.run(plan), others, tested

    def _doubts(self, tested: Sequence[Verdict], told: set[str], confirmed: bool) -> list[Verdict]:
        """A failed assumption stands only if the model has seen its verdict and keeps it, or the caller accepts it."""
        if (self.question.answer_to(_ASSUMPTIONS) or "").lower() == _ACCEPT:
            told, confirmed = {each.assumption.message for each in tested}, True
        # An id or a quoted text that the caller has typed is not the model's guess.
        text = self.question.text
        typed = {word for word in re.findall(r"\w+(?:[-/]\w+)*", text) if re.search(r"\d", word)}
        typed.update(
            self.question.answers.values(), re.findall(r'(?<=["\u201c])[^"\u201d]+(?=["\u201d])', text)
        )
        return [
            each
            for each in tested
            if each.assumption.holds is False
            and not (
                (each.is_like_none and each.value in typed) or (confirmed and each.assumption.message in told)
            )
        ]

    def _only_reading(self, ran: Ran, others: Sequence[Plan]) -> Ran:
        """Readings that give the same rows need no question."""
        if not others:
            return ran
        for plan in others:
            other = self.attempts.run(plan).result
            if other.outcome is not Outcome.OK or (other.outcome, other.rows) != (
                ran.result.outcome,
                ran.result.rows,
            ):
                at = next(at for at, each in enumerate(plan.periods) if each != ran.plan.periods[at])
                periods = [each.periods[at] for each in (ran.plan, *others)]
                readings = list(dict.fromkeys(Days(each.first, each.last) for each in periods))
                problem = f"{periods[0].words or 'The period'!r} can be read in several ways, with different answers."
                raise ask_for_days("ambiguous_dates", problem, readings, periods[0].name)
        notice = Notice(code="readings_agree", message="The other readings of the period give the same rows.")
        return ran._replace(plan=ran.plan._replace(notices=[*ran.plan.notices, notice]))

    def _given_up(self, ran: Ran, problem: Notice, proposal: Proposal) -> Ran:
        if ran.result.outcome is Outcome.REJECTED:
            error = Notice(
                code=problem.code, message=f"The model's last proposal was refused. {problem.message}"
            )
            return ran._replace(result=ran.result.model_copy(update={"error": error}))
        named = set(re.findall(r"\w+", problem.message))
        if (
            problem.code in ("bad_parameter", "unused_parameter")
            and named & self.attempts.request.params.keys()
        ):
            return ran
        cause = (
            "Its last reply held no query."
            if proposal.kind == "nothing"
            else f"Its last one failed: {problem.message}"
        )
        raise NotCompleted(
            "no_usable_answer",
            f"The model {self.model.name[:100]} gave no usable answer. {cause} Try again, or with another model.",
        )

    def _unverified(self, doubts: Sequence[Verdict]) -> Unsettled:
        found = " ".join(each.assumption.message for each in doubts[:5])
        problem = f"The data does not bear out what the model assumed. {found}"
        if (at := doubts[0].column) and at[0] in self.attempts.view.catalog.tables:
            choices = [Choice(value=each) for each in self._values_like(doubts[0].value, *map(quote, at))]
            return ask_back(
                "unverified_assumption", ".".join(at), f"{problem} Which value is meant?", choices
            )
        asked = f"{problem} Say what is meant, or answer {_ACCEPT} to run it all the same."
        return ask_back("unverified_assumption", _ASSUMPTIONS, asked)

    def _values_like(self, wanted: str, table: str, column: str) -> list[str]:
        """The caller may see values, though the model may not."""
        sql = f"SELECT substr({column}, 1, 200) FROM {table} WHERE {column} NOTNULL GROUP BY 1 ORDER BY count(*) DESC"
        rows = self.attempts.gateway.query(sql, self.attempts.view.user, self.attempts.options({})).rows or []
        values = [str(value) for (value,) in rows]
        return get_close_matches(wanted, values, _MOST_CHOICES, 0.5 if len(values) > _MOST_CHOICES else 0)


def _problem(result: Result) -> Notice | None:
    """Say what the model might correct. What is denied is final, so that no one can feel for hidden names."""
    if result.outcome in (Outcome.INVALID, Outcome.REJECTED):
        return result.error
    if result.rows is not None and not result.tables and not result.report:
        return Notice(
            code="reads_no_table", message="The query reads no table, so its answer is not from the data."
        )
    return None


def _unlisted(result: Result) -> list[Verdict]:
    """The guard has judged the parameters of columns whose values are listed."""
    return [
        Verdict(Assumption(kind="value", message=each.message, holds=False))
        for each in result.notices
        if is_about_unlisted_value(each)
    ]


def _as_history(reply: str) -> str:
    return without_thoughts(reply)[-20_000:] or "..."


def _cannot(reason: str, is_whole: bool) -> Unsettled:
    if is_whole:
        return Unsettled(
            "not_in_data",
            f"Shown all the data that this user may see, the model finds no answer in it: {reason}",
        )
    return Unsettled(
        "not_found",
        f"The catalog is too large to show whole, and the model found no answer in the part shown: {reason} "
        "Name the table that has it, or raise `max_characters` under [context].",
    )
