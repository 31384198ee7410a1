"""Predictions: someone's answers to a suite, as JSON Lines."""

import json
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, StrictBool, ValidationError

from query_runtime.evals.suite import Setting
from query_runtime.request import ScopeValues
from snapshot_builder.spec.errors import Invalid, suggestion
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.yaml_file import explain, read_text

_EXAMPLE = '{"id": "open-orders", "sql": "SELECT ..."}'
_ANSWERS = ("sql", "report", "needs_clarification")


class Prediction(Frozen):
    # Other tools add keys of their own. Among the ignored are `user` and `allow`, which are not theirs to set.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    id: str = Field(description="The id of a case.")
    sql: str | None = None
    report: str | None = None
    needs_clarification: StrictBool = False
    params: dict[str, Any] | None = None
    snapshot: str | None = None
    window: str | None = None
    narrow: dict[str, ScopeValues] | None = None

    def applied_to(self, setting: Setting) -> Setting:
        stated = {name: getattr(self, name) for name in ("snapshot", "window", "narrow")}
        return setting._replace(**{name: value for name, value in stated.items() if value is not None})


def load_predictions(path: Path) -> dict[str, Prediction]:
    predictions: dict[str, Prediction] = {}
    # Not splitlines(), which also splits at separators that JSON text may hold.
    for number, line in enumerate(read_text(path, "bad_predictions").split("\n"), 1):
        if not line.strip():
            continue
        try:
            prediction = _parsed(line)
            if prediction.id in predictions:
                raise ValueError(f"An earlier line has the id {prediction.id!r}. Keep one of them.")
        except ValueError as error:
            raise Invalid("bad_predictions", f"{path}, line {number}: {error}") from None
        predictions[prediction.id] = prediction
    return predictions


def _parsed(line: str) -> Prediction:
    try:
        data = json.loads(line)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise ValueError(f"This is not a JSON object. Write one on each line, such as {_EXAMPLE}.")
    try:
        prediction = Prediction.model_validate(data)
    except ValidationError as error:
        problems = explain(error, Prediction, data)
        raise ValueError(" ".join(f"{'.'.join(map(str, keys))}: {text}" for keys, text in problems)) from None
    if data.keys().isdisjoint(_ANSWERS):
        hint = next(filter(None, (suggestion(key, _ANSWERS) for key in data)), "")
        raise ValueError(f"Give sql, report or needs_clarification, as in {_EXAMPLE}.{hint}")
    if sum(bool(getattr(prediction, name)) for name in _ANSWERS) > 1:
        raise ValueError("Give only one of sql, report and needs_clarification.")
    return prediction
