"""Joining a project to the parts of the runtime that answer questions."""

from functools import partial
from typing import TYPE_CHECKING, Any

from query_runtime.ask.answer import Answer
from query_runtime.ask.asker import Asker
from query_runtime.ask.model.language_model import LanguageModel
from query_runtime.ask.model.providers import ProvidedModel
from snapshot_builder.spec.settings import ModelSettings

if TYPE_CHECKING:
    from stillframe.project import Project


def language_model(
    settings: ModelSettings, model: str | LanguageModel | None, url: str | None
) -> LanguageModel | None:
    """Return the model named, or else the project's, or None if there is neither."""
    if model is not None and not isinstance(model, str):
        return model
    given = {name: value for name, value in (("name", model), ("url", url)) if value}
    chosen = settings.model_copy(update=given)
    return ProvidedModel(chosen) if chosen.name or chosen.url else None


def ask(
    project: "Project",
    question: str,
    user: str,
    model: str | LanguageModel | None,
    url: str | None,
    options: dict[str, Any],
) -> Answer:
    settings = project.settings.model
    asker = Asker(project.gateway(), project.context_builder(), settings)
    return asker.ask(question, user, options, partial(language_model, settings, model, url))
