"""The context for a question: the same object in Python, in JSON and over HTTP."""

from typing import Literal

from query_runtime.results import Notice
from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.model import Frozen

_PATH_NOTICES = frozenset({"no_join_path", "join_path_not_shown", "several_join_paths", "many_to_many"})


class Join(Frozen):
    """A reference: `columns` of `table` equal `parent_columns` of `parent`, pair by pair."""

    table: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    cardinality: str
    # The first two hold for this snapshot's rows. An unconfirmed one is a guess, or has lapsed.
    kind: Literal["declared", "inferred", "unconfirmed"] = "declared"


class Context(Frozen):
    outcome: Outcome = Outcome.OK
    error: Notice | None = None
    notices: list[Notice] = []
    snapshot: str | None = None
    cutoff: str | None = None
    # Best first. The authorized_ relations are described in the text, and not counted here.
    tables: list[str] = []
    columns: dict[str, list[str]] = {}
    joins: list[Join] = []
    # The glossary terms that the text holds.
    terms: list[str] = []
    text: str = ""
    # Whether the text names every table and column that the caller is granted.
    complete: bool = False

    def notices_for_answer(self) -> list[Notice]:
        """Leave out the notices about join paths that the model did not read."""
        return [each for each in self.notices if each.code not in _PATH_NOTICES or each.message in self.text]
