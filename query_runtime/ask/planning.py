"""From a model's proposal to what the gateway runs: its periods and cutoffs worked out, its assumptions tested."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from query_runtime.ask.answer import Period
from query_runtime.ask.assumptions.forms import form_verdicts
from query_runtime.ask.assumptions.joins import join_verdicts
from query_runtime.ask.assumptions.values import spelling_verdicts, value_verdicts
from query_runtime.ask.assumptions.verdict import Verdict
from query_runtime.ask.attempts import Attempts, Plan
from query_runtime.ask.model.proposals import Proposal
from query_runtime.ask.periods import check_use
from query_runtime.ask.question import NO_WINDOW, WINDOW, Question, overridden_notice, period_notice
from query_runtime.ask.report_inputs import ask_for, unknown_scope
from query_runtime.ask.reports import answered_scope, answered_value
from query_runtime.attached import combined
from query_runtime.guard.check import ALLOWABLE_RULES, read_statement
from query_runtime.request import UntypedText
from query_runtime.results import Assumption, Notice
from query_runtime.trail import printable
from query_runtime.windows import LATEST, Days
from snapshot_builder.spec.contract import SERVER_PARAMETERS
from snapshot_builder.spec.errors import Denied, Invalid, Rejected, listing

_LONGEST_WORDS = 500


class Planner:
    """Raises Invalid for what the model can correct, and Unsettled for what only the caller can."""

    def __init__(self, attempts: Attempts, question: Question, given: Days | None) -> None:
        self._attempts, self._question, self._view = attempts, question, attempts.view
        self.window = given or question.days_answered(WINDOW)
        self._is_given = bool(given)
        self._read: dict[tuple[str, str], Sequence[Sequence[Any]] | None] = {}

    @cached_property
    def published(self) -> list[datetime]:
        """The question is asked as of a cutoff, so later ones are none of its business."""
        own = self._question.asked_at
        return [*(each for each in self._attempts.gateway.cutoffs() if each < own), own]

    def plans(self, proposal: Proposal) -> tuple[list[Plan], list[Verdict]]:
        """Return a plan for each reading of the periods, and the verdicts on what they all assume."""
        view, calendar = self._view, self._question.calendar
        cutoffs = proposal.cutoffs.options(calendar, self.published, view.today)
        if (
            cutoffs.get("cutoff")
            and view.today.parse_cutoff(cutoffs["cutoff"]) == view.snapshot.manifest.cutoff
        ):
            del cutoffs["cutoff"]
        readings = self._readings(proposal)
        plan_for = self._report if proposal.kind == "report" else self._sql
        plans = [plan_for(proposal, periods, cutoffs) for periods in readings]
        tested = self._tested(plans[0], proposal.spellings) if proposal.kind == "sql" else []
        meanings = [
            Assumption(
                kind="meaning", message=f"{term!r} is taken to mean: {means}", term=term, definition=means
            )
            for term, means in (map(_short, each) for each in proposal.assumes.items())
        ]
        notices = self._notices(proposal, cutoffs)
        notices += [
            Notice(
                code="assumption_failed",
                message=f"The data does not bear this out: {each.assumption.message}",
            )
            for each in tested
            if each.assumption.holds is False
        ]
        cutoff = view.snapshot.manifest.cutoff_utc
        if not cutoffs and any(
            each.name != WINDOW and calendar.today <= each.last < LATEST for each in readings[0]
        ):
            message = f"A period reaches past the cutoff, and the snapshot holds only events before {cutoff}."
            notices.append(Notice(code="window_past_cutoff", message=message))
        return [
            plan._replace(
                assumptions=[*meanings, *plan.assumptions, *(each.assumption for each in tested)],
                notices=[*(period_notice(each, calendar) for each in plan.periods), *notices],
            )
            for plan in plans
        ], tested

    def _readings(self, proposal: Proposal) -> list[list[Period]]:
        question, stated = self._question, dict(proposal.periods)
        if self.window or (question.answer_to(WINDOW) or "").lower() == NO_WINDOW:
            stated.pop(WINDOW, None)
        readings: dict[tuple[Days, ...], list[Period]] = {}
        for at in range(max(map(len, stated.values()), default=1)):
            own = {name: each[min(at, len(each) - 1)] for name, each in stated.items()}
            days = {
                name: question.days_answered(name) or each.days(question.calendar)
                for name, each in own.items()
            }
            readings[tuple(days.values())] = [
                Period(name=name, words=_short(own[name].words), **each._asdict())
                for name, each in days.items()
            ]
        return list(readings.values())

    def _notices(self, proposal: Proposal, cutoffs: Mapping[str, Any]) -> list[Notice]:
        notices = []
        if self.window and self._is_given and WINDOW in proposal.periods:
            stated = proposal.periods[WINDOW][0]
            if (days := stated.days(self._question.calendar)) != self.window:
                notices.append(overridden_notice(self.window, _short(stated.words) or str(days)))
        chosen = [f"the cutoff {cutoffs['cutoff']}"] if "cutoff" in cutoffs else []
        chosen += (
            [f"each {cutoffs['every']}'s cutoff of {cutoffs['cutoffs']}"] if "cutoffs" in cutoffs else []
        )
        chosen += [f"the cutoff {each} as {name}" for name, each in cutoffs.get("attach", {}).items()]
        if chosen:
            given = self._attempts.request.cutoff or self._attempts.request.snapshot
            instead = f", in place of {given}" if given and "cutoff" in cutoffs else ""
            message = f"The question was read as about {listing(chosen)}{instead}."
            notices.append(Notice(code="cutoffs_chosen", message=message))
        return notices

    def _window(self, periods: Sequence[Period]) -> dict[str, str]:
        days = self.window or next(
            (Days(each.first, each.last) for each in periods if each.name == WINDOW), None
        )
        return {"window": str(days)} if days else {}

    def _split(self, proposal: Proposal) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the model's parameters without the server's own, and the scope values that it names."""
        access, scope = self._view.catalog.access, self._view.catalog.contract.scope
        params = {
            name: each for name, each in proposal.params.items() if name not in (*SERVER_PARAMETERS, *scope)
        }
        return params, {
            name: value
            for name, value in proposal.params.items()
            if name in scope and value is not None and str(value) != str(access.only_value(name))
        }

    def _sql(self, proposal: Proposal, periods: Sequence[Period], cutoffs: Mapping[str, Any]) -> Plan:
        params, scoped = self._split(proposal)
        for name in scoped:
            # Narrowing in its place would take rows from under SQL that compares with the value in other ways.
            raise Invalid(
                "server_parameter",
                f"The server sets :{name}. For a value from the question use another name, such as :wanted.",
            )
        used, window = set(re.findall(r":(\w+)", proposal.text)), self._window(periods)
        if not (window or "window" in cutoffs) and used & {"start_utc", "end_utc"}:
            raise Invalid("window_needed", "The SQL uses the window, but PERIODS states none of that name.")
        for period in periods:
            params |= {f"{period.name}_first": str(period.first), f"{period.name}_last": str(period.last)}
        params = {name: value for name, value in params.items() if name in used and value != "..."}
        return Plan(
            proposal.text,
            None,
            {**cutoffs, **window, "params": params | self._attempts.request.params},
            periods,
        )

    def _report(self, proposal: Proposal, periods: Sequence[Period], cutoffs: Mapping[str, Any]) -> Plan:
        attempts, question, catalog, name = self._attempts, self._question, self._view.catalog, proposal.text
        if not (usable := attempts.reports.get(name)):
            names = listing(attempts.reports, 10) or "none"
            raise Invalid("unknown_report", f"There is no such report. The reports: {names}.")
        if any(each.name != WINDOW for each in periods):
            raise Invalid("period_unused", "A report takes only the one period that is named window.")
        options = {**cutoffs, **self._window(periods)}
        own = {
            key: each
            for key, each in usable.report.parameters.items()
            if not (each.period and WINDOW in options)
        }
        params, narrow = self._split(proposal)
        params = {
            key: each for key, each in params.items() if key in own or key not in usable.report.parameters
        }
        params |= {
            key: UntypedText(text)
            for key, each in own.items()
            if (text := answered_value(question, key, each))
        }
        params, narrow = params | attempts.request.params, narrow | answered_scope(question, catalog)
        left = {key: each for key, each in own.items() if key not in params}
        needs_days = usable.needs_a_window or any(
            each.period and each.default is None for each in left.values()
        )
        lacking = [WINDOW] if needs_days and WINDOW not in options else []
        lacking += [each for each in usable.needs_one_of(catalog.access) if each not in narrow]
        for key in lacking or unknown_scope(attempts, narrow):
            raise ask_for(key, name, usable, attempts)
        defaults = [
            Assumption(kind="default", message=f"The report's {key} is left at its default, {each.default}.")
            for key, each in left.items()
            if each.default is not None
        ]
        return Plan(None, name, options | {"params": params, "narrow": narrow}, periods, defaults)

    def _tested(self, plan: Plan, spellings: Mapping[str, Sequence[Any]]) -> list[Verdict]:
        attempts, catalog = self._attempts, self._view.catalog.nameable
        # A series is tested on the question's own snapshot.
        own = {name: plan.options[name] for name in ("cutoff", "attach") if name in plan.options}

        def read(sql: str) -> Sequence[Sequence[Any]] | None:
            if (key := (sql, repr(own))) not in self._read:
                options = attempts.options(own) | {"allow": ALLOWABLE_RULES}
                self._read[key] = attempts.gateway.rows_within(sql, self._view.user, options)
            return self._read[key]

        if attached := dict.fromkeys(own.get("attach", ()), catalog):
            catalog = combined(catalog, attached)
        try:
            statement, params = (
                read_statement(str(plan.sql), catalog, attempts.deadline),
                plan.options["params"],
            )
        except (Invalid, Denied, Rejected):
            # That is the gateway's to refuse.
            return []
        for name in attached.keys() - {
            catalog.attached[each][0] for each in statement.reads if each in catalog.attached
        }:
            raise Invalid(
                "cutoff_unused", f"The SQL reads no table of {name}. Write {name}.TABLE, or do not attach it."
            )
        for period in plan.periods:
            if period.name != WINDOW:
                check_use(period, statement)
        found = [
            *join_verdicts(statement, read),
            *value_verdicts(statement, params, spellings, read),
            *form_verdicts(statement, params, read),
            *spelling_verdicts(statement, read),
        ]
        return list({each.assumption.message: each for each in found}.values())


def _short(words: str) -> str:
    return printable(" ".join(words.split())[:_LONGEST_WORDS])
