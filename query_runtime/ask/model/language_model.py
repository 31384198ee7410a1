"""All that the runtime needs of a language model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from snapshot_builder.spec.deadline import Deadline


class Completion(NamedTuple):
    text: str
    # Of the prompt and the reply together.
    tokens: int


class LanguageModel(Protocol):
    name: str

    def complete(
        self, instructions: str, turns: Sequence[str], deadline: Deadline, *, varied: bool = False
    ) -> Completion:
        """Reply to turns that alternate between the user and the model. Raises NotCompleted.

        Unless `varied`, the reply is as repeatable as the model allows.
        """


def estimated_tokens(*texts: str) -> int:
    """Guess high, at three bytes a token, since each model counts in its own way."""
    return sum(len(text.encode(errors="replace")) for text in texts) // 3
