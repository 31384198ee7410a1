"""The report of an eval as lines of text."""

import math
from collections import defaultdict
from collections.abc import Iterator

from query_runtime.evals.report import Comparison, EvalReport, Subjective, Summary
from snapshot_builder.spec.errors import counted, listing
from stillframe.cli.display import facts, table

_MOST_LISTED = 25


def report_lines(report: EvalReport) -> list[str]:
    summaries = [("all", report), *((f"  {tag}", summary) for tag, summary in report.by_tag.items())]
    width = max(len(name) for name, _ in summaries)
    headers = ["cases", "execution success", "execution accuracy", "business correctness"]
    rates = table(headers, [_rates(summary) for _, summary in summaries])
    names = ["tag", "-" * width, *(name for name, _ in summaries)]
    sections = [
        [f"{name.ljust(width)}  {line}" for name, line in zip(names, rates, strict=True)],
        _failed(report),
        _broken(report),
        _verdicts(report.subjective) if report.subjective else [],
        facts(list(_facts(report))),
        comparison_lines(report.comparison) if report.comparison else [],
    ]
    return [line for section in filter(None, sections) for line in ("", *section)][1:]


def comparison_lines(comparison: Comparison) -> list[str]:
    rates = [[name, *map(_percent, pair)] for name, pair in comparison.rates.items() if pair != (None, None)]
    pairs = [
        *(("Worse", f"{each.id}: {each.message}") for each in comparison.regressed[:_MOST_LISTED]),
        ("Better", listing(change.id for change in comparison.improved)),
        ("Added", listing(comparison.added)),
        ("Not run", listing(comparison.removed)),
        *(("Notice", notice.message) for notice in comparison.notices),
    ]
    verdict = [] if comparison.regressed else ["No case got worse."]
    return [*table(["rate", "before", "after"], rates), "", *facts([p for p in pairs if p[1]]), *verdict]


def _percent(rate: float | None) -> str:
    # Rounded down, so that 100.0% means every case.
    return "-" if rate is None else f"{math.floor(rate * 1000 + 1e-9) / 10:.1f}%"


def _rates(summary: Summary) -> list[object]:
    rates = (summary.execution_success, summary.execution_accuracy, summary.business_correctness)
    return [summary.count, *map(_percent, rates)]


def _failed(report: EvalReport) -> list[str]:
    failed = [case for case in report.cases if case.failures and not case.broken]
    lines = facts(
        [
            (case.id if failure is case.failures[0] else "", f"{failure.category}: {failure.message}")
            for case in failed[:_MOST_LISTED]
            for failure in case.failures
        ]
    )
    more = len(failed) - _MOST_LISTED
    return lines + ([f"{more:,} more failed. --json and --out hold them all."] if more > 0 else [])


def _broken(report: EvalReport) -> list[str]:
    by_message = defaultdict(list)
    for case in report.cases:
        if case.broken:
            by_message[case.failures[0].message].append(case.id)
    if not by_message:
        return []
    count = counted(sum(map(len, by_message.values())), "broken case")
    causes = [("Broken", f"{listing(ids, 3)}: {message}") for message, ids in by_message.items()]
    return [
        f"The suite has {count}. That is its own fault, and none counts as correct.",
        *facts(causes[:_MOST_LISTED]),
    ]


def _verdicts(subjective: Subjective) -> list[str]:
    words = {True: "pass", False: "fail", None: "not judged"}
    return [
        f"Subjective cases, in no rate{f', model-labelled by {subjective.judge}' if subjective.judge else ''}:",
        *facts([(each.id, f"{words[each.passed]}: {each.reason}") for each in subjective.cases]),
    ]


def _facts(report: EvalReport) -> Iterator[tuple[str, str]]:
    counts = [f"{category} {count}" for category, count in report.failures.items() if count]
    yield "Failures", ", ".join(counts) or "none"
    if context := report.context:
        yield (
            "Context",
            f"recall {_percent(context.recall)}, complete for {_percent(context.complete)} of "
            f"{counted(context.count, 'case')}; on average {context.tables:.1f} tables, "
            f"{context.columns:.1f} columns and {context.characters:,.0f} characters",
        )
    asked = f"{report.model}, {report.tokens:,} tokens" if report.model else "approved reports, with no model"
    yield "Answers", report.predictions or asked
    yield "Snapshots", listing(report.snapshots) or "none"
    for notice in report.notices:
        yield "Notice", f"{notice.message} ({notice.code})"
