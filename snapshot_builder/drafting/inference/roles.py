"""Names that say what a parent is to a row, and not which table it is in."""

import re
from collections.abc import Iterator

from snapshot_builder.drafting.inference.words import Words, singular


def _words(text: str) -> frozenset[str]:
    return frozenset(map(singular, text.split()))


_STAFF = _words("employee emp staff personnel worker")
_PEOPLE = _STAFF | _words("user person member")
_SUPERIORS = _words("manager mgr supervisor boss superior mentor")
# Each group of roles, with the last words of the tables that play them.
_PLAYED_BY = (
    (_SUPERIORS | _words("rep representative agent salesperson salesman clerk cashier technician"), _PEOPLE),
    (
        _words("owner author creator editor assignee approver reviewer requester sender recipient receiver"),
        _PEOPLE,
    ),
    (_STAFF, _STAFF),
    (_words("customer client buyer"), _words("customer client")),
    (_words("supplier vendor"), _words("supplier vendor")),
)
_RELATIVES = _words("parent previous prev next root predecessor successor")
# Before a table's name, these make a role of it. Others, as in sort_order, make a quantity or a position.
QUALIFIERS = _RELATIVES | _words(
    "from to in at by for on home away source src origin dest destination target billing shipping delivery "
    "primary secondary main default current permanent original old new preferred"
)


def means_own_table(words: Words, stem: Words, subject: Words) -> bool:
    """Whether a column of a table about `subject` points to another of its rows."""
    if len(stem) == 1 and stem[0] in _RELATIVES:
        return True
    # In a table of people, a verb in the present tense relates two of them.
    is_relation = len(words) > 1 and words[0].endswith("s") and words[1] == "to"
    return bool(stem and subject) and subject[-1] in _PEOPLE and (stem[-1] in _SUPERIORS or is_relation)


def players(stem: Words) -> Iterator[frozenset[str]]:
    """Yield the last words of the tables that a role may point to, the likeliest first."""
    if len(stem) > 1 and stem[-1] in ("by", "via"):
        # What is supplied by someone has a supplier.
        verb = re.sub("ed$", "", stem[-2])
        yield frozenset(verb + doubled + end for doubled in ("", verb[-1:]) for end in ("er", "or", "r"))
    if stem[-2:] == ("assigned", "to") or (len(stem) > 1 and stem[-1] == "by" and stem[-2].endswith("ed")):
        yield _PEOPLE
    yield from (tables for roles, tables in _PLAYED_BY if stem and stem[-1] in roles)
