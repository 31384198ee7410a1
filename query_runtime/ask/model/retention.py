"""Asking a provider not to keep a prompt, which holds the catalog, the question and perhaps rows.

Anthropic's API has no such option, and pydantic-ai itself turns storing off for Google's Interactions API.
"""

import sys
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from pydantic_ai.models import Model

OPENAI_HOSTS = (".api.openai.com", ".openai.azure.com")


def is_openai_address(url: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith(OPENAI_HOSTS)


def without_storing(model: "Model", url: str | None) -> tuple["Model", dict[str, Any]]:
    """Return the model to call, and the settings to add to each request."""
    # Looked up among those imported, since the client of any other provider may not be installed.
    openai, google = (sys.modules.get(f"pydantic_ai.models.{name}") for name in ("openai", "google"))
    if openai and isinstance(model, openai.OpenAIResponsesModel):
        return model, {"openai_store": False}
    if openai and isinstance(model, openai.OpenAIChatModel):
        # Servers that only imitate this API may refuse a field that they do not know.
        is_openai = is_openai_address(url) if url else model.system in ("openai", "azure")
        return model, {"openai_store": False} if is_openai else {}
    if google and isinstance(model, google.GoogleModel) and not model.client.vertexai:
        return _unlogged_gemini(model), {}
    return model, {}


def _unlogged_gemini(model: "Model") -> "Model":
    from pydantic_ai.models.google import GoogleModel

    # pydantic-ai has no setting for the field, so this extends one of its private methods.
    class UnloggedGemini(GoogleModel):
        async def _build_content_and_config(self, *arguments: Any, **options: Any) -> Any:
            contents, config = await super()._build_content_and_config(*arguments, **options)
            return contents, {**config, "store": False}

    assert model.provider
    return UnloggedGemini(model.model_name, provider=model.provider)
