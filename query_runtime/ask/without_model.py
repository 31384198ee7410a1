"""Answering with no model: offer the reports that match, and run the one that the caller confirms."""

from collections.abc import Callable, Mapping, Sequence

from query_runtime.ask.answer import Choice, Offer, Period
from query_runtime.ask.attempts import Attempts, Plan, Ran
from query_runtime.ask.follow_up import narrowing_of
from query_runtime.ask.period_phrases import read_period
from query_runtime.ask.question import (
    DETAIL,
    NO_WINDOW,
    REPORT,
    WINDOW,
    Question,
    Unsettled,
    ask_back,
    ask_for_days,
    overridden_notice,
    period_notice,
)
from query_runtime.ask.report_inputs import ask_for, unknown_scope
from query_runtime.ask.reports import can_cover, is_beyond_doubt, offer, ranked
from query_runtime.audit.record import AuditRecord
from query_runtime.binding import own_parameters
from query_runtime.reports import UsableReport
from query_runtime.results import Notice
from query_runtime.windows import Days
from snapshot_builder.spec.errors import Invalid, listing, suggestion

_MOST_OFFERS = 5


def answer_by_report(
    attempts: Attempts,
    question: Question,
    given: Days | None,
    earlier: AuditRecord | None,
    offers: list[Offer],
) -> Ran:
    """`offers` is filled in, whether or not one of them runs."""
    reports, catalog, request = attempts.reports, attempts.view.catalog, attempts.request
    days, text, periods, notices = _period(question, given)
    before = _as_offer(earlier, reports)
    names = [name for score, name in ranked(text, question, reports) if score > 0]
    if before and earlier:
        names = list(dict.fromkeys([before.report, *names]))
        if earlier.window and not days and not question.answer_to(WINDOW):
            days = Days.of(earlier.window, catalog.contract.time_zone)

    def filled_in(name: str) -> Offer:
        own = before if before and before.report == name else None
        return offer(question, text, days, name, reports[name], catalog, request.params, own)

    # A report that has no use for the question's dates would answer another question.
    offers[:] = map(
        filled_in,
        [each for each in names if can_cover(reports[each], days, question, catalog)][:_MOST_OFFERS],
    )
    name = question.answer_to(REPORT) or ""
    if offers and (
        name.lower() in ("y", "yes")
        or (
            not name
            and request.accept
            and is_beyond_doubt(
                question, offers[0], is_named=bool(before and before.report == offers[0].report)
            )
        )
    ):
        name = offers[0].report
    if name not in reports:
        raise _choose_a_report(offers, reports, lambda each: can_cover(each, days, question, catalog))
    offers[:] = [chosen := filled_in(name)]
    usable = reports[name]
    takes = [*usable.report.parameters, *catalog.contract.scope]
    for key in question.unused_answers([*takes, *attempts.view.today.glossary, REPORT, WINDOW, DETAIL]):
        hint = suggestion(key, takes) or f" It takes: {listing(takes) or 'none'}."
        raise Invalid("unused_answer", f"The report {name} has no use for the answer {key[:100]!r}.{hint}")
    if not given and not can_cover(usable, days, question, catalog):
        problem = (
            f"The report {name} cannot be limited to {days}. To run it all the same, answer {NO_WINDOW}."
        )
        raise ask_back("window_not_taken", WINDOW, problem)
    for key in chosen.missing or unknown_scope(attempts, chosen.narrow):
        raise ask_for(key, name, usable, attempts)
    if chosen.ignored:
        message = (
            f"The report takes no account of these words of the question: {' '.join(chosen.ignored[:12])}"
        )
        notices.append(Notice(code="words_ignored", message=message))
    options = {"window": chosen.window, "params": chosen.params, "narrow": chosen.narrow}
    return attempts.run(Plan(None, name, options, periods, notices=notices))


def _period(question: Question, given: Days | None) -> tuple[Days | None, str, list[Period], list[Notice]]:
    """Return the window, the question without its words for it, and what to tell the caller of that."""
    read, answer = read_period(question.text, question.calendar), question.answer_to(WINDOW)
    text = read.rest if read else question.text
    if given:
        return (
            given,
            text,
            [],
            [overridden_notice(given, read.words)] if read and read.days != [given] else [],
        )
    if answer is not None:
        if answer.lower() == NO_WINDOW:
            return None, question.text, [], []
        if not (days := question.days_answered(WINDOW)):
            raise ask_for_days("unclear_dates", f"{answer[:80]!r} is not one clear period.", [])
        return days, text, [], []
    if not read:
        return None, text, [], []
    said = repr(read.words[:200])
    if read.several:
        raise ask_for_days(
            "several_periods", f"{said} names several periods, and a report takes one.", read.days
        )
    if not read.days:
        raise ask_for_days("unclear_dates", f"The period around {said} could not be read with no model.", [])
    if len(read.days) > 1:
        raise ask_for_days("ambiguous_dates", f"{said} can be read in several ways.", read.days)
    period = Period(name=WINDOW, words=read.words, **read.days[0]._asdict())
    return read.days[0], text, [period], [period_notice(period, question.calendar)]


def _as_offer(record: AuditRecord | None, reports: Mapping[str, UsableReport]) -> Offer | None:
    if not record or record.report not in reports or record.parts:
        return None
    params, narrow = own_parameters(record.parameters, record.grants), narrowing_of(record)
    return Offer(report=str(record.report), title="", definition="", params=params, narrow=narrow)


def _choose_a_report(
    offers: Sequence[Offer], reports: Mapping[str, UsableReport], covers: Callable[[UsableReport], bool]
) -> Unsettled:
    if not offers:
        usable = [
            name + ("" if covers(each) else " (cannot cover this period)") for name, each in reports.items()
        ]
        return Unsettled(
            "no_matching_report",
            "No approved report matches, and no model is set up to write SQL. The data may well have the answer: "
            f"write a query, or set up a model. The reports: {listing(usable, 20) or 'none'}.",
        )
    choices = [Choice(value=each.report, description=_described(each)) for each in offers]
    return ask_back("confirm_report", REPORT, "Which approved report should run?", choices)


def _described(offered: Offer) -> str:
    filled = {**offered.params, **{name: listing(values) for name, values in offered.narrow.items()}}
    parts = [offered.title, *(f"{name} {value}" for name, value in filled.items())]
    parts += [f"window {offered.window}"] if offered.window else []
    parts += [f"needs {name}" for name in offered.missing]
    parts += [f"takes no account of: {' '.join(offered.ignored[:12])}"] if offered.ignored else []
    return ", ".join(parts)
