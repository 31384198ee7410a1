"""What a question says of a report's parameters and scope. Where it leaves any doubt, it says nothing."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from query_runtime.ask.context.words import STOP_STEMS, stems
from query_runtime.ask.question import Question, mentions
from query_runtime.catalog import Catalog
from query_runtime.reports import UsableReport
from snapshot_builder.spec.grants import EVERYTHING

_NEGATED = (
    r"(?:\b(?:not|no|non|never|except|excluding|without|but|besides|apart from|other than|versus|vs)\b|n't|!=|<>)"
    r"[\s-]*(?:\w+\s+){0,2}"
)
_CODE = r"[\w-]*\d[\w-]*"
_NUMBER = re.compile(r"(?<![\w.,-])\d+(?:\.\d+)?(?![\w%]|[.,]\d)")
_ORDERS = {
    ">=": r"at least|minimum( of)?|no less than|>=",
    "<=": r"at most|maximum( of)?|no more than|up to|<=",
}
_LONGEST_SCOPE_VALUE_WORDS = 4


def scope_named(question: Question, catalog: Catalog) -> tuple[dict[str, list[str]], str]:
    """Find scope values, as in "tenant T1". Return them, and the rest of the question."""
    text, named = question.without_dates, {}
    for dimension in catalog.contract.scope:
        noun = re.escape(dimension.removesuffix("_id").replace("_", " "))
        listed = {
            value
            for grant in catalog.access.grants
            if grant[dimension] != EVERYTHING
            for value in grant[dimension]
        }
        bare = [each for each in _runs_of_words(text) if each in listed and not each.isdigit()]
        patterns = [rf"\b(?i:{noun}(?:s|[_ ]id)?) ({_CODE}(?:(?:,|,? and|,? or) {_CODE})*)"]
        patterns += [rf"(?<![\w-])({re.escape(word)})(?![\w-])" for word in bare]
        if any(re.search(f"(?i:{_NEGATED}){pattern}", text) for pattern in patterns):
            continue
        values = []
        for pattern in patterns:
            values += [
                value for found in re.findall(pattern, text) for value in re.split(",? and |,? or |, ", found)
            ]
            text = re.sub(pattern, " ", text)
        if values:
            named[dimension] = list(dict.fromkeys(values))
    # "North clinic 1 and west clinic 2" are pairs, and a narrowing would cross them.
    if any(len(values) > 1 for values in list(named.values())[:-1]):
        return {}, question.without_dates
    return named, text


def _runs_of_words(text: str) -> Iterator[str]:
    """Longest first, so that "West Virginia" is not taken for "Virginia"."""
    words = re.findall(r"\w+(?:-\w+)*", text)
    for length in range(_LONGEST_SCOPE_VALUE_WORDS, 0, -1):
        yield from (" ".join(words[at : at + length]) for at in range(len(words) - length + 1))


def value_said(text: str, key: str, usable: UsableReport, convertible: Collection[str]) -> str | None:
    """`text` is the question without its dates and scope values. `convertible` units are shown as others."""
    parameter = usable.report.parameters[key]
    if parameter.values:
        named = [value for value in parameter.values if mentions(stems(text), value)]
        # "Pro plus" does not also name "pro".
        named = [
            one for one in named if not any(one != other and mentions(stems(other), one) for other in named)
        ]
        is_negated = any(re.search(_NEGATED + re.escape(value[:4]), text, re.IGNORECASE) for value in named)
        return named[0] if len(named) == 1 and not is_negated else None
    if sum(each.type == parameter.type and not each.values for each in usable.report.parameters.values()) > 1:
        return None
    return (
        _number_said(text, key, usable, convertible)
        if parameter.type in ("integer", "decimal", "real")
        else None
    )


def defaults_contradicted(
    question: Question, usable: UsableReport, params: Mapping[str, Any], catalog: Catalog
) -> Iterator[tuple[str, str]]:
    """Yield the parameters left at a default, each with a listed value or a number that may be meant for it."""
    report, text = usable.report, scope_named(question, catalog)[1]
    defaults = {
        key: each for key, each in report.parameters.items() if each.default is not None and key not in params
    }
    taken = " ".join(
        map(str, [report.title, *params.values(), *(each.default for each in defaults.values())])
    )
    numbers = [each for each in _NUMBER.findall(text) if each not in re.findall(r"\d+(?:\.\d+)?", taken)]
    for key, parameter in defaults.items():
        if parameter.values:
            if (said := value_said(text, key, usable, ())) not in (None, parameter.default):
                yield key, str(said)
        elif numbers and parameter.type not in ("text", "boolean"):
            yield key, numbers[0]


def _number_said(text: str, key: str, usable: UsableReport, convertible: Collection[str]) -> str | None:
    parameter, numbers = usable.report.parameters[key], list(_NUMBER.finditer(text))
    if len(numbers) != 1:
        return None
    before, after = text[: numbers[0].start()].lower().rstrip(), stems(text[numbers[0].end() :])[:1]
    said = {order for order, words in _ORDERS.items() if re.search(f"(?:{words})$", before)}
    named = {"min": {">="}, "max": {"<="}}.get(key.split("_")[0].lower(), set())
    tested = {bound.order for bound in usable.bounds.get(key, ()) if bound.modifiers == ()}
    if said != (tested or named) if said or named else not re.search(r"\w$", before):
        return None
    if re.search(rf"\bnot (?:{'|'.join(_ORDERS.values())})$", before):
        return None
    # "50 yuan" is not in the unit of an amount in fen, and a bare "50" may not be.
    units = set(stems(" ".join(convertible))).intersection(stems(f"{key} {parameter.description}"))
    is_like_a_year = not said and re.fullmatch("(19|20)[0-9]{2}", numbers[0][0])
    if is_like_a_year or (units and units.isdisjoint(after)):
        return None
    described = {*stems(f"{key} {parameter.description}"), *STOP_STEMS}
    return numbers[0][0] if described.issuperset(after) else None
