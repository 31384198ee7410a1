"""Write the CLI reference and the JSON Schemas from the code: python -m docs.generate"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer.main
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from query_runtime.ask.context.examples import Examples
from query_runtime.evals.suite import Suite
from query_runtime.reports import Report
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.policy_file import PolicyFile
from snapshot_builder.spec.settings import Settings
from stillframe.cli.main import app

DOCS = Path(__file__).parent
SCHEMAS: dict[str, type[BaseModel]] = {
    "dataset": Contract,
    "policy": PolicyFile,
    "report": Report,
    "examples": Examples,
    "suite": Suite,
    "settings": Settings,
}
_SHORT_FORM = "x-short-form"
# Stillframe reads every YAML scalar as text, where an editor sees numbers and booleans too.
_SCALAR = ["string", "number", "boolean"]


class _WithShortForms(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> dict[str, Any]:
        return super().function_before_schema(schema) | {_SHORT_FORM: True}


def _as_written(schema: Any) -> Any:
    """Allow what the models' validators do: one value for a list, and a word or a list for a mapping."""
    if isinstance(schema, list):
        return list(map(_as_written, schema))
    if not isinstance(schema, dict):
        return schema
    long = {key: _as_written(value) for key, value in schema.items() if key != _SHORT_FORM}
    if schema.get("type") == "string" and not {"enum", "const"} & schema.keys():
        return {key: value for key, value in long.items() if key != "format"} | {"type": _SCALAR}
    if _SHORT_FORM not in schema:
        return long
    short = (
        [long["items"]]
        if "items" in long
        else [{"type": _SCALAR}, {"type": "array", "items": {"type": _SCALAR}}]
    )
    return {
        **{key: long.pop(key) for key in ("description", "default") if key in long},
        "anyOf": [long, *short],
    }


def json_schema(model: type[BaseModel]) -> str:
    schema = _as_written(model.model_json_schema(schema_generator=_WithShortForms))
    return json.dumps({"$schema": GenerateJsonSchema.schema_dialect, **schema}, indent=1) + "\n"


def _reference(name: str, command: Any) -> Iterator[str]:
    inner = getattr(command, "commands", {})
    parameters = [each for each in command.params if not getattr(each, "hidden", False)]
    arguments = [each for each in parameters if each.param_type_name == "argument"]
    if parameters or not inner:
        yield f"## {' '.join([name, *(each.name.upper() for each in arguments)])}\n"
        text, *examples = (command.help or "").split("Example: ")
        yield " ".join(text.split()) + "\n"
        if examples:
            yield "\n".join(["```sh", *map(str.strip, examples), "```\n"])
    for each in parameters:
        value = "" if getattr(each, "is_flag", True) else f" {each.metavar or each.name.upper()}"
        shown = each.name.upper() if each in arguments else ", ".join(each.opts + each.secondary_opts) + value
        default = (
            ""
            if each.default in (None, False, "", Path()) or each in arguments
            else f" Default: {each.default}."
        )
        required = " Required." if each.required and each not in arguments else ""
        yield f"- `{shown}`: {each.help}{required}{default}"
    if parameters:
        yield ""
    for word, each in inner.items():
        yield from _reference(f"{name} {word}", each)


def generated() -> dict[Path, str]:
    head = ["# CLI reference\n", "`python -m docs.generate` writes this page from the commands' own help.\n"]
    reference = "\n".join([*head, *_reference("stillframe", typer.main.get_command(app))])
    return {DOCS / "cli.md": reference} | {
        DOCS / "schemas" / f"{n}.json": json_schema(m) for n, m in SCHEMAS.items()
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
