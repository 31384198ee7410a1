"""Reading a project's YAML files into models, with errors that give the file, line, key and mend."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from snapshot_builder.spec.errors import Invalid, listing, suggestion
from snapshot_builder.spec.problems import Problem

Model = TypeVar("Model", bound=BaseModel)

MAX_FILE_BYTES = 64 * 2**20
MAX_VALUES = 5_000_000
MAX_DEPTH = 40
_MOST_PROBLEMS = 10
# What comes along when YAML is pasted from a web page, a chat or a word processor, and is hard to see.
_PASTED = {
    r"^(```|~~~)": "is a Markdown fence. Remove it.",
    r"(^|[:,-]) *[\u00a0\u2007\u202f]|[\u00a0\u2007\u202f](:|$)": (
        "has a no-break space. Replace it with a plain space."
    ),
    r"^[ -]*\t": "is indented with a tab. Indent with spaces.",
    r"(^|[:,\[{-]) *[\u2018\u2019\u201c\u201d\u201e]": "has curly quotes. Replace them with straight ones.",
}


def read_text(path: Path, code: str) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Invalid(code, f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB, the limit for this file.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Invalid(code, f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(code, f"{path}, line {line}, is not UTF-8 text. Save the file as UTF-8.") from None


class YamlFile:
    """A YAML file whose scalars all stay text until a model types them.

    YAML's own typing would turn the country NO into false, the id 007 into 7 and the time 10:00 into 600.
    """

    def __init__(self, path: Path, code: str) -> None:
        self.path = path
        self._code = code
        self._values_left = MAX_VALUES
        self._text = read_text(path, code)
        try:
            self._root = yaml.compose(self._text, Loader=yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            index = mark.line if mark else 0
            # The parser often stumbles only on the line after the cause.
            mend = self._pasted(index, index - 1) or (
                " Line up the keys of each level, close every bracket and quote, and put quotes around "
                '"*" and around text that holds a colon.'
            )
            raise self._at_line(index, f"This is not valid YAML ({error.problem}).{mend}") from None
        except yaml.YAMLError as error:
            raise Invalid(code, f"{path} is not YAML text: {error}. Save the file as UTF-8.") from None
        self.data = self._plain(self._root, 0) if self._root else {}

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            raise self.error(explain(error, model, self.data)) from None

    def check(self, problems: Iterable[Problem]) -> None:
        if found := list(problems):
            raise self.error(found)

    def error(self, problems: Sequence[Problem]) -> Invalid:
        lines = []
        for keys, message in problems[:_MOST_PROBLEMS]:
            key = f", {'.'.join(map(str, keys))}" if keys else ""
            line = self.line_of(keys)
            lines.append(f"{self.path}, line {line}{key}: {message}{self._pasted(line - 1)}")
        if len(problems) > _MOST_PROBLEMS:
            lines.append(f"There are {len(problems) - _MOST_PROBLEMS} more problems.")
        return Invalid(self._code, "\n".join(lines))

    def _pasted(self, *indexes: int) -> str:
        """Name the first trace of pasting in these lines, if there is one."""
        lines = self._text.split("\n", max(indexes) + 1)
        for index in indexes:
            for pattern, cause in _PASTED.items():
                if 0 <= index < len(lines) and re.search(pattern, lines[index]):
                    return f" Line {index + 1} {cause}"
        return ""

    def _at_line(self, index: int, message: str) -> Invalid:
        return Invalid(self._code, f"{self.path}, line {index + 1}: {message}")

    def _plain(self, node: yaml.Node, depth: int) -> Any:
        self._values_left -= 1
        if self._values_left < 0 or depth > MAX_DEPTH:
            raise self._at_line(
                node.start_mark.line, "Aliases or nesting go too far here. Write the values out."
            )
        if isinstance(node, yaml.ScalarNode):
            return None if node.value == "" and not node.style else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, depth + 1) for item in node.value]
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value_node in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._at_line(key.start_mark.line, "A key must be a name, not a list or a mapping.")
            if key.value in own:
                mend = self._pasted(key.start_mark.line) or " Keep one of them."
                raise self._at_line(key.start_mark.line, f"{key.value!r} appears twice.{mend}")
            value = self._plain(value_node, depth + 1)
            if key.value == "<<" and isinstance(value, dict):
                merged |= value
            else:
                own[key.value] = value
        return merged | own

    def line_of(self, keys: Sequence[str | int]) -> int:
        node, line = self._root, 0
        for wanted in keys:
            if isinstance(node, yaml.MappingNode):
                entries = {key.value: (key, value) for key, value in node.value}
            elif isinstance(node, yaml.SequenceNode):
                entries = {index: (item, item) for index, item in enumerate(node.value)}
            else:
                break
            if wanted in entries:
                start, node = entries[wanted]
                line = start.start_mark.line
        return line + 1


def explain(error: ValidationError, model: type[BaseModel], data: Any) -> list[Problem]:
    """Restate pydantic's errors by the keys that the user wrote."""
    problems: dict[tuple[str | int, ...], Problem] = {}
    for detail in error.errors():
        keys = _written_keys(detail, data)
        problems.setdefault(keys, Problem(keys, _mend(detail, model)))
    # A union reports every alternative that failed; the deepest report is the one the user meant.
    outer = {keys[:length] for keys in problems for length in range(len(keys))}
    return [problem for keys, problem in problems.items() if keys not in outer]


def _written_keys(detail: ErrorDetails, data: Any) -> tuple[str | int, ...]:
    keys = []
    for key in detail["loc"]:
        if (isinstance(data, dict) and key in data) or (isinstance(data, list) and key in range(len(data))):
            keys.append(key)
            data = data[key]  # type: ignore[index]
    return (*keys, detail["loc"][-1]) if detail["type"] == "missing" else tuple(keys)


def _mend(detail: ErrorDetails, model: type[BaseModel]) -> str:
    kind, found = detail["type"], detail["input"]
    if kind in ("missing", "extra_forbidden"):
        key, owner = str(detail["loc"][-1]), _model_at(model, detail["loc"][:-1])
        if kind == "missing":
            field = owner.model_fields.get(key)
            return f"This key is missing. Add it. {(field and field.description) or ''}".strip()
        known = owner.model_fields
        return "There is no such key." + (suggestion(key, known) or f" The keys are {listing(known, 20)}.")
    if kind == "value_error":
        return str(detail["ctx"]["error"])
    if found is None:
        return "This key has no value. Give it one, or remove it."
    if kind == "string_pattern_mismatch":
        key = str(detail["loc"][-1])
        field = _model_at(model, detail["loc"][:-1]).model_fields.get(key)
        if field and field.examples:
            return f"{found!r} is no {key}. Write one like {field.examples[0]}."
        return (
            f"{found!r} is not allowed as a name. Start with a letter; use letters, digits and underscores."
        )
    expected = {
        "model_type": "Expected keys with values",
        "dict_type": "Expected keys with values",
        "tuple_type": "Expected a list, such as [a, b]",
        "too_short": "Give at least one entry",
    }.get(kind, detail["msg"].replace("Input should be", "Expected"))
    return f"{expected}; found {str(found)[:60]!r}."


def _model_at(model: type[BaseModel], keys: Sequence[str | int]) -> type[BaseModel]:
    def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield annotation
        for argument in get_args(annotation):
            yield from models_in(argument)

    for key in keys:
        if field := model.model_fields.get(str(key)):
            model = next(models_in(field.annotation), model)
    return model
