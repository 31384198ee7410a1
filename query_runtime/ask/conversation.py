"""Getting an answer out of a model: it proposes, the gateway decides, and a refusal is fed back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from query_runtime.ask.context.builder import ContextBuilder
from query_runtime.ask.context.precedents import scope_detector
from query_runtime.ask.context.redaction import redactor_for
from query_runtime.ask.inquiry import Inquiry
from query_runtime.ask.lacks import ask_for, unknown_scope
from query_runtime.ask.model import prompts
from query_runtime.ask.model.language_model import LanguageModel, estimated_tokens
from query_runtime.ask.model.proposals import Proposal, read_proposal
from query_runtime.ask.offers import answered_scope, answered_value, ranked, window_for
from query_runtime.ask.question import WINDOW, Question, Unsettled, ask_back, with_window
from query_runtime.ask.said import defaults_contradicted, scope_named
from query_runtime.guard.checked import is_about_unlisted_value
from query_runtime.request import UntypedText
from query_runtime.results import Notice, Result
from snapshot_builder.spec.contract import SERVER_PARAMETERS
from snapshot_builder.spec.errors import Invalid, NotCompleted, Outcome, Rejected, listing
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
                if problem and problem.code == "reads_no_table":
                    self.notices.append(problem)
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
        view = self.inquiry.view
        redactor, is_foreign = redactor_for(view), scope_detector(self.inquiry.gateway.policy(), view.catalog)
        shown = {
            name: prompts.report_line(name, usable[name], redactor, is_foreign)
            for _, name in ranked(question, usable)[:_MOST_REPORTS_SHOWN]
        }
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
            return inquiry.refuse(Invalid("no_proposal", proposal.text or prompts.NO_PROPOSAL))
        access, scope = inquiry.view.catalog.access, inquiry.view.catalog.contract.scope
        # The server's own values stay the server's.
        params = {
            name: value for name, value in proposal.params.items() if name not in (*SERVER_PARAMETERS, *scope)
        }
        scoped = {
            name: value
            for name, value in proposal.params.items()
            if name in scope and value is not None and str(value) != str(access.only_value(name))
        }
        if proposal.kind == "report":
            return self._run_report(proposal.text, params, scoped)
        for name in scoped:
            # Narrowing in its place would take rows from under SQL that compares with the value in other ways.
            problem = (
                f"The server sets :{name}. For a value from the question use another name, such as :wanted."
            )
            return inquiry.refuse(Invalid("server_parameter", problem))
        used = set(re.findall(r":(\w+)", proposal.text))
        params = {
            name: value for name, value in params.items() if name in used and value != "..."
        } | inquiry.request.params
        return inquiry.query(proposal.text, self.question.window, params, {})

    def _run_report(self, name: str, params: Mapping[str, Any], narrow: Mapping[str, Any]) -> Result:
        inquiry, question, catalog = self.inquiry, with_window(self.question), self.inquiry.view.catalog
        if not (usable := inquiry.reports.get(name)):
            names = listing(inquiry.reports, _MOST_REPORTS_SHOWN) or "none"
            return inquiry.refuse(
                Invalid("unknown_report", f"There is no such report. The reports: {names}.")
            )
        answers = {key: answered_value(question, key, each) for key, each in usable.report.parameters.items()}
        params = {
            **params,
            **{key: UntypedText(text) for key, text in answers.items() if text},
            **inquiry.request.params,
        }
        narrow = {**narrow, **answered_scope(question, catalog)}
        lacking = [WINDOW] if usable.takes_a_window and not question.window else []
        lacking += [each for each in usable.needs_one_of(catalog.access) if each not in narrow]
        for key in lacking or unknown_scope(inquiry, narrow):
            raise ask_for(key, name, usable, inquiry)
        for key, value in defaults_contradicted(question, usable, params, catalog):
            problem = (
                f"The question says {value!r}, but {key} was left at its default. Give it, or write SQL."
            )
            return inquiry.refuse(Invalid("missing_parameter", problem))
        for key, values in scope_named(question, catalog)[0].items():
            if key not in narrow and values != [str(catalog.access.only_value(key))]:
                problem = (
                    f"The question names the {key} {listing(values)}. Add that to the JSON, or write SQL."
                )
                return inquiry.refuse(Invalid("missing_parameter", problem))
        window = window_for(question, usable, params, catalog)
        if window and not usable.takes_a_window and "window_unused" not in usable.report.allow:
            problem = (
                f"The report {name} takes no window, and these parameters are not known to express {window}. "
                "Write SQL for that period."
            )
            return inquiry.refuse(Rejected("window_unused", problem))
        self.notices += [notice for notice in question.notices if notice not in self.notices]
        return inquiry.report(name, window, params, narrow)


def _problem(result: Result) -> Notice | None:
    """Say what the model might mend. What is denied is final, so that no one can feel for hidden names."""
    if result.outcome in (Outcome.INVALID, Outcome.REJECTED):
        return result.error
    if result.rows is not None and not result.tables and not result.report:
        return Notice(
            code="reads_no_table", message="The query reads no table, so its answer is not from the data."
        )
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
