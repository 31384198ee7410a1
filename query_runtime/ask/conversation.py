"""Getting an answer out of a model: it proposes, the gateway decides, and a refusal is fed back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from query_runtime.ask import prompts
from query_runtime.ask.inquiry import Inquiry
from query_runtime.ask.language_model import LanguageModel, estimated_tokens
from query_runtime.ask.offers import ask_for, offer, ranked
from query_runtime.ask.proposals import Proposal, read_proposal
from query_runtime.ask.question import Question, Unsettled, ask_back
from query_runtime.context.builder import ContextBuilder
from query_runtime.guard.checked import is_about_unlisted_value
from query_runtime.request import UntypedText
from query_runtime.results import Notice, Result
from snapshot_builder.spec.contract import SERVER_PARAMETERS
from snapshot_builder.spec.errors import Invalid, NotCompleted, Outcome, listing
from snapshot_builder.spec.settings import ModelSettings

DETAIL = "detail"
_MOST_REPORTS_SHOWN = 10


@dataclass
class Conversation:
    inquiry: Inquiry
    question: Question
    model: LanguageModel
    contexts: ContextBuilder
    settings: ModelSettings
    tokens: int = 0
    notices: list[Notice] = field(default_factory=list)

    def answer(self, *, varied: bool = False) -> Result:
        """Return the first result that needs no mending, or else the last. Raises if there is none to run."""
        prompt, is_whole = self._first_turn(whole=False)
        turns, widened, attempts = [prompt], False, 0
        while True:
            reply = self.complete(prompts.INSTRUCTIONS, turns, varied=varied)
            proposal = read_proposal(reply)
            if proposal.kind == "cannot" and not (is_whole or widened):
                # What retrieval missed is not missing data.
                (prompt, is_whole), widened = self._first_turn(whole=True), True
                turns = [prompt]
                continue
            result = self._run(proposal, is_whole)
            attempts += 1
            problem = _problem(result)
            if problem is None or attempts == self.settings.attempts:
                return result
            turns += [_as_history(proposal, reply), prompts.feedback(problem)]

    def complete(self, instructions: str, turns: Sequence[str], *, varied: bool = False) -> str:
        if self.tokens + estimated_tokens(instructions, *turns) > self.settings.max_tokens:
            raise NotCompleted(
                "token_budget",
                f"The question's budget of {self.settings.max_tokens:,} tokens would be overrun. Ask a simpler one, "
                "or raise `max_tokens` under [model].",
            )
        self.inquiry.deadline.check("asking the model")
        completion = self.model.complete(instructions, turns, self.inquiry.deadline, varied=varied)
        self.tokens += completion.tokens
        return completion.text

    def _first_turn(self, *, whole: bool) -> tuple[str, bool]:
        question, usable = self.question, self.inquiry.reports
        meant = " ".join(meaning.definition for _, meaning in question.meanings.values())
        context = self.contexts.build(
            f"{question.text} {meant}"[: len(question.text) + 500], self.inquiry.view, whole=whole
        )
        self.notices += [notice for notice in context.notices if notice not in self.notices]
        shown = {name: usable[name] for _, name in ranked(question, usable)[:_MOST_REPORTS_SHOWN]}
        return prompts.first_turn(
            question, context.text, shown, self.inquiry.request.params
        ), context.complete

    def _run(self, proposal: Proposal, is_whole: bool) -> Result:
        inquiry = self.inquiry
        if proposal.kind == "clarify":
            raise ask_back(
                "model_asks", DETAIL, f"The model asks: {proposal.text or 'What exactly is meant?'}"
            )
        if proposal.kind == "cannot":
            raise _cannot(proposal.text, is_whole)
        if proposal.kind == "nothing":
            return inquiry.refuse(Invalid("no_proposal", prompts.NO_PROPOSAL))
        scope = inquiry.view.catalog.contract.scope
        # The server's own values stay the server's. A scope value can only narrow.
        params = {
            name: value for name, value in proposal.params.items() if name not in (*SERVER_PARAMETERS, *scope)
        }
        narrow = {
            name: value for name, value in proposal.params.items() if name in scope and value is not None
        }
        if proposal.kind == "report":
            return self._run_report(proposal.text, params, narrow)
        used = set(re.findall(r":(\w+)", proposal.text))
        params = {n: value for n, value in (params | inquiry.request.params).items() if n in used}
        return inquiry.query(proposal.text, self.question.window, params, narrow)

    def _run_report(self, name: str, params: Mapping[str, Any], narrow: Mapping[str, Any]) -> Result:
        inquiry, question = self.inquiry, self.question
        if not (usable := inquiry.reports.get(name)):
            names = listing(inquiry.reports, _MOST_REPORTS_SHOWN) or "none"
            return inquiry.refuse(
                Invalid("unknown_report", f"There is no such report. The reports: {names}.")
            )
        declared, catalog = usable.report.parameters, inquiry.view.catalog
        answered = {
            key: UntypedText(answer) for key in declared if (answer := question.answer_to(key)) is not None
        }
        given = {key: value for key, value in inquiry.request.params.items() if key in declared}
        filled = offer(question, name, usable, catalog, given)
        narrow = {**filled.narrow, **narrow}
        for key in filled.missing:
            if key not in declared and key not in narrow:
                raise ask_for(key, name, usable, catalog)
        return inquiry.report(name, question.window, {**params, **answered, **given}, narrow)


def _problem(result: Result) -> Notice | None:
    """Say what the model might mend. What is denied is final, so that no one can feel for hidden names."""
    if result.outcome in (Outcome.INVALID, Outcome.REJECTED):
        return result.error
    return next(filter(is_about_unlisted_value, result.notices), None)


def _as_history(proposal: Proposal, reply: str) -> str:
    return (
        f"```sql\n{proposal.text}\n```"
        if proposal.kind == "sql" and not proposal.params
        else reply[-4000:] or "..."
    )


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
