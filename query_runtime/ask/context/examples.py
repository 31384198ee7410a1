"""Verified examples: questions with their approved SQL, from `examples.yaml`."""

from pathlib import Path

from pydantic import Field

from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.yaml_file import YamlFile

EXAMPLES_FILE = "examples.yaml"


class Example(Frozen):
    question: str = Field(min_length=1, description="As a user would ask it.")
    sql: str = Field(min_length=1, description="One SQLite SELECT that answers it.")


class Examples(Frozen):
    examples: tuple[Example, ...] = ()


NO_EXAMPLES = Examples.model_construct(examples=())


def load_examples(path: Path) -> Examples:
    return YamlFile(path, "bad_examples").validate(Examples) if path.exists() else NO_EXAMPLES
