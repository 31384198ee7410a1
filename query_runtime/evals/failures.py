"""The ways in which a case can fail."""

from enum import StrEnum

from snapshot_builder.spec.errors import Outcome
from snapshot_builder.spec.model import Frozen


class Category(StrEnum):
    # The suite's fault.
    BROKEN_CASE = "broken_case"
    # No whole result. But for the first, these are the outcomes of the same name.
    NO_PREDICTION = "no_prediction"
    INVALID = "invalid"
    REJECTED = "rejected"
    DENIED = "denied"
    MISSING_DATA = "missing_data"
    NOT_COMPLETED = "not_completed"
    INCOMPLETE = "incomplete"
    # Asking, answering or refusing where another of them was right.
    NEEDLESS_QUESTION = "needless_question"
    DID_NOT_ASK = "did_not_ask"
    NOT_REFUSED = "not_refused"
    # Other rows.
    WRONG_COLUMNS = "wrong_columns"
    COLUMN_ORDER = "column_order"
    WRONG_ROWS = "wrong_rows"
    WRONG_ORDER = "wrong_order"
    COINCIDENCE = "coincidence"
    # An answer to another question, whatever its rows.
    WRONG_DEFINITION = "wrong_definition"
    WRONG_SCOPE = "wrong_scope"
    WRONG_WINDOW = "wrong_window"
    WRONG_SNAPSHOT = "wrong_snapshot"


class Failure(Frozen):
    category: Category
    message: str


class BrokenCase(Exception):
    """A case that has no right answer to compare with. The message says how to mend it."""

    def __init__(self, message: str, outcome: Outcome = Outcome.INVALID) -> None:
        super().__init__(message)
        self.message = message
        self.outcome = outcome
