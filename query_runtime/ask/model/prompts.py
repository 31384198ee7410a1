"""What a model is told. It is built from the caller's own catalog, reports and question, and holds no rows."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from query_runtime.ask.context.redaction import Redactor
from query_runtime.ask.follow_up import narrowing_of
from query_runtime.ask.question import Question
from query_runtime.audit.record import AuditRecord
from query_runtime.binding import own_parameters
from query_runtime.guard.analysis.time_forms import FROM_SECONDS
from query_runtime.reports import UsableReport
from query_runtime.results import Assumption, Notice, json_value
from query_runtime.windows import Days
from snapshot_builder.spec.time import to_local

INSTRUCTIONS = """\
You answer a business question with one read-only SQLite query over the tables described. Reply with the query, \
then only those of the labelled lines that it needs, each with one JSON object, and nothing else.

```sql
SELECT ... WHERE country = :country AND created_at >= :start_utc AND created_at < :end_utc
```
PARAMS {"country": "France"}
PERIODS {"window": {"words": "last month", "first": "today, -1 month, start of month", \
"last": "today, -1 month, end of month"}}
ASSUMES {"active": "status is 'A'"}

Return only the columns asked for, keep amounts in their stored units, and never take NULL for zero.

PARAMS gives the values of your :placeholders. Literals are fine too.

PERIODS states each calendar period that limits rows. The server works out the dates, so write none in the SQL. \
Both ends are included, and null is an open end. A day is `today` or YYYY-MM-DD, then any steps, after commas: \
`-3 days`, `+1 week`, `-2 months`, `-1 quarter`, `+1 year`, `start of` or `end of` week, month, quarter or year, \
`previous friday`, `next monday`.
- If every row that is read must lie in one period, name it window. Test both ends, even an open one: \
`ts >= :start_utc AND ts < :end_utc` for a timestamp, and for a date or text column \
`day >= local_date(:start_utc) AND day < local_date(:end_utc)`.
- Otherwise give each period a name of its own, and use the dates :NAME_first and :NAME_last, as in \
`local_date(x) BETWEEN :NAME_first AND :NAME_last`. For text with no stated form, use date(x).
- Unless the question or a convention says otherwise, "last month" is the calendar month, and "the last 3 months" \
or "the past 30 days" starts that long before today and ends yesterday.
- If the words truly have several readings, as 9/1/2026 has, give a list of them in place of the one period.

CUTOFFS is only for how things stood at an earlier time, such as the orders that were open then. What happened in a \
period needs none. A cutoff holds all that happened before it, so the end of 31 March is the cutoff of 1 April. Name \
cutoffs by their days:
- {"at": DAY} runs the query on that cutoff.
- {"series": {"first": DAY, "last": DAY, "every": "day", "week" or "month"}} runs it on each, \
with a column cutoff.
- {"attach": {"previous": DAY}} adds that cutoff's tables as previous.TABLE, to compare with.

Prefer the joins listed, but join on other columns where the names make that plain. Stored text can be untidy: where \
no values or form are listed, allow for other letter case, outer spaces, accents and names, and for numbers and dates \
kept as text. Where you try several values or patterns for one thing, say so, as in \
SPELLINGS {"United States": ["usa", "united states%"]}. The server tests each such join, value and date on the data, \
and tells you if one fails.

ASSUMES has what you took a word or code to mean where the tables do not say. It is shown with the answer.

In place of a query, reply with one of these:
REPORT name {"parameter": "value"}
if an approved report answers the question exactly. PERIODS and CUTOFFS may follow. To run it for only some values of \
a scope column, add that column and the values to the JSON; with several, every combination counts.
CLARIFY: one short question
only if people would really differ on what is meant, the answers would differ too, and nothing here settles it.
CANNOT: what is missing
if the tables do not hold what is asked for. Never answer with something else in its place."""

_WRONG_KIND_OF_TIME = (
    "local_date and the other local_ functions take only a timestamp, a date or text of a stated form, and utc_start "
    f"only a date. For other text, use date() or strftime(). To make a timestamp of seconds, write {FROM_SECONDS}."
)
_MOST_CUTOFFS_LISTED = 24


def first_turn(question: Question, context: str, reports: Mapping[str, str], facts: Sequence[str]) -> str:
    sections = [context]
    if reports:
        sections.append("\n".join(["Approved reports:", *reports.values()]))
    sections += ["\n".join([*facts, *_clarified(question, reports)]), f"Question: {question.text}"]
    return "\n\n".join(sections)


def feedback(problem: Notice | None, failed: Sequence[Assumption]) -> str:
    lines = []
    if problem:
        # These quote the value that they failed on, and that can come from a row.
        message = re.split("['\"]", problem.message)[0] if problem.code == "sql_error" else problem.message
        if problem.code in ("bad_timestamp", "bad_date"):
            message = _WRONG_KIND_OF_TIME
        lines.append(f"That did not work ({problem.code}): {message[:1500]}")
    if failed:
        lines += ["The server tested these on the data:", *(f"- {each.message}" for each in failed[:30])]
        lines.append(
            "Correct what is wrong. To find a spelling, list the likely ones in IN (...), and you are told which "
            "occur. If the question means just what you wrote, whatever the counts, keep it and add the line "
            "CONFIRMED true. If only the user can tell, use CLARIFY."
        )
    return "\n".join([*lines, "Reply again with the whole answer."])


def cutoffs_line(question: Question, own: datetime, published: Sequence[datetime], zone: str) -> str:
    shown = [f"{to_local(each, zone):%Y-%m-%d %H:%M}" for each in published]
    if len(shown) > _MOST_CUTOFFS_LISTED:
        shown[3:-12] = [f"{len(shown) - 15:,} more"]
    today = question.calendar.today
    if own == question.asked_at:
        return f"Today, the date of this cutoff, is {today:%A} {today}. The published cutoffs: {', '.join(shown)}."
    return (
        f"Today is {today:%A} {today}. The published cutoffs: {', '.join(shown)}. The last answer was on that of "
        f'{to_local(own, zone).date()}, and so is this one unless CUTOFFS says otherwise, as {{"at": "today"}} does.'
    )


def given_lines(window: Days | None, params: Collection[str]) -> Iterator[str]:
    if window:
        yield f"The user has set the window to {window}, whatever the question says. Use it."
    if params:
        yield f"The user has given values for: {', '.join(f':{name}' for name in params)}. Use them."


def earlier_lines(records: Sequence[AuditRecord], zone: str) -> Iterator[str]:
    """Restate the earlier questions, and the last answer as a reply would have it."""
    if not records:
        return
    yield from (f"Earlier question: {each.question}" for each in records if each.question)
    if not (answered := [each for each in records if each.result_digest]):
        yield "That has not been answered. The question below adds to it."
        return
    last = answered[-1]
    params: dict[str, Any] = {
        name: json_value(value) for name, value in own_parameters(last.parameters, last.grants).items()
    }
    yield "The last answer came from:"
    if last.report:
        yield f"REPORT {last.report} {_json(params | narrowing_of(last))}"
    else:
        yield f"```sql\n{last.sql}\n```" + (f"\nPARAMS {_json(params)}" if params else "")
    if last.window:
        yield f"PERIODS {_json({'window': Days.of(last.window, zone)._asdict()})}"
    if meanings := {each.term: each.definition for each in last.assumptions or () if each.kind == "meaning"}:
        yield f"ASSUMES {_json(meanings)}"
    days = [
        (each.get("name"), to_local(datetime.fromisoformat(each["cutoff"]), zone).date())
        for each in last.parts or ()
    ]
    if last.is_series:
        yield f"It was a series of {len(days)} cutoffs, from {days[0][1]} to {days[-1][1]}."
    elif days:
        yield f"CUTOFFS {_json({'attach': dict(days)})}"
    yield "The question below follows on from that. Give the whole new answer, with all that still holds."


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def report_line(name: str, usable: UsableReport, redactor: Redactor) -> str:
    """Describe a report without the ungranted names and scope values that its author may have used."""
    shown, is_foreign = redactor.scrubbed, redactor.is_foreign
    parameters = []
    for key, each in usable.report.parameters.items():
        if each.period:
            continue
        values = ", ".join(value for value in each.values or () if not is_foreign(value))
        default = "" if each.default is None or is_foreign(each.default) else f", default {each.default}"
        parameters.append(
            f"{key} ({each.type}{values and ': '}{values}{default}) {shown(each.description)}".strip()
        )
    period = "It covers the window." if usable.takes_a_window else "It takes no window."
    return (
        f"- {name}: {shown(usable.report.definition)} {period} Parameters: {'; '.join(parameters) or 'none'}"
    )


def _clarified(question: Question, reports: Collection[str]) -> Iterator[str]:
    for term, (name, meaning) in question.meanings.items():
        report = (
            f" The report {meaning.report} has the approved definition." if meaning.report in reports else ""
        )
        yield f"Here {term!r} means {name}: {meaning.definition}{report}"
    settled = {term.casefold() for term in question.meanings}
    yield from (
        f"The user has clarified ({key}): {answer}"
        for key, answer in question.answers.items()
        if key.casefold() not in settled
    )
