"""What a model is told. It is built from the caller's own catalog, reports and question, and holds no rows."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from query_runtime.ask.context.redaction import Redactor, sentences
from query_runtime.ask.question import WINDOW, Question
from query_runtime.reports import UsableReport
from query_runtime.results import Notice

INSTRUCTIONS = """\
You turn a business question into one read-only SQLite query over the tables described. Reply in exactly one \
of these forms, with nothing else.

If an approved report answers the question exactly, use it:
REPORT name {"parameter": "value"}
To run it for only some values of a scope column, add that column and the values to the JSON. With several \
scope columns, every combination of their values counts.

Otherwise write one SELECT. For values from the question write :placeholders, and give them after it:
```sql
SELECT ... WHERE column = :value
```
PARAMS {"value": "..."}

If the question has several meanings that give different answers, or needs a join that is not described:
CLARIFY: one short question

If the tables described cannot answer it:
CANNOT: what is missing

Use only the tables, columns and joins described. Rows are already limited to what the user may see. Return \
only the columns asked for, keep amounts in their stored units, and never take NULL for zero."""

_WRONG_KIND_OF_TIME = (
    "local_date and the other local_ functions take only a timestamp column as it is, and utc_start only a date. "
    "For a date or text column, use date() or strftime()."
)
NO_PROPOSAL = "The reply holds no query. Write one SELECT in a ```sql block."


def first_turn(question: Question, context: str, reports: Mapping[str, str], given: Mapping[str, Any]) -> str:
    sections = [context]
    if reports:
        sections.append("\n".join(["Approved reports:", *reports.values()]))
    sections += ["\n".join(_facts(question, reports, list(given))), f"Question: {question.text}"]
    return "\n\n".join(sections)


def feedback(problem: Notice) -> str:
    # These quote the value that they failed on, and that can come from a row.
    message = re.split("['\"]", problem.message)[0] if problem.code == "sql_error" else problem.message
    if problem.code in ("bad_timestamp", "bad_date"):
        message = _WRONG_KIND_OF_TIME
    return (
        f"That did not work ({problem.code}): {message[:1500]}\nReply again with the whole, corrected answer."
    )


def report_line(
    name: str, usable: UsableReport, redactor: Redactor, is_foreign: Callable[[str], bool]
) -> str:
    """Describe a report without the ungranted names and scope values that its author may have used."""

    def shown(text: str) -> str:
        return " ".join(each for each in sentences(redactor.scrubbed(text)) if not is_foreign(each))

    parameters = []
    for key, each in usable.report.parameters.items():
        values = ", ".join(value for value in each.values or () if not is_foreign(value))
        default = "" if each.default is None or is_foreign(each.default) else f", default {each.default}"
        parameters.append(
            f"{key} ({each.type}{values and ': '}{values}{default}) {shown(each.description)}".strip()
        )
    period = "It covers the window." if usable.takes_a_window else "It takes no window."
    return (
        f"- {name}: {shown(usable.report.definition)} {period} Parameters: {'; '.join(parameters) or 'none'}"
    )


def _facts(question: Question, reports: Collection[str], given: Sequence[str]) -> Iterator[str]:
    yield f"Today, the date of the cutoff, is {question.days.today}."
    if question.window:
        yield (
            f"The question's period is {question.window}, which the server binds. Apply it as `column >= :start_utc "
            "AND column < :end_utc`; for a column of dates or text, put local_date() around both parameters, and "
            "for a column of months or years local_month() or local_year(). Do not write its dates yourself."
        )
    else:
        yield "There is no window, so do not use :start_utc or :end_utc."
        clear = (phrase for phrase in question.phrases if len(phrase.readings) == 1)
        yield from (f"As dates, {phrase.text!r} is {phrase.readings[0]}." for phrase in clear)
    for term, (name, meaning) in question.meanings.items():
        report = (
            f" The report {meaning.report} has the approved definition." if meaning.report in reports else ""
        )
        yield f"Here {term!r} means {name}: {meaning.definition}{report}"
    settled = {WINDOW, *(term.casefold() for term in question.meanings)}
    yield from (
        f"The user has clarified ({key}): {answer}"
        for key, answer in question.answers.items()
        if key.casefold() not in settled
    )
    if given:
        yield f"The user has given values for: {', '.join(f':{name}' for name in given)}."
