"""Language models through pydantic-ai: hosted providers, and any OpenAI-compatible address."""

import asyncio
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from query_runtime.ask.model import failures
from query_runtime.ask.model.language_model import Completion, estimated_tokens
from query_runtime.ask.model.retention import is_openai_address, without_storing
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.settings import ModelSettings

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse
    from pydantic_ai.models import Model
    from pydantic_ai.profiles import ModelProfile
    from pydantic_ai.settings import ModelSettings as RequestSettings

_VARIED_TEMPERATURE = 0.8
# The providers' clients give up after this long, unless they are told otherwise.
_CLIENT_SECONDS = 600


class ProvidedModel:
    """Thread-safe. Every model is asked for plain text, so that one without tool calls works too."""

    def __init__(self, settings: ModelSettings) -> None:
        if not settings.name:
            raise Invalid("bad_model", "A model's address needs its name too. Add --model NAME.")
        if settings.url is not None and not _is_web_address(settings.url):
            raise Invalid("bad_model", "Write the model's address like http://localhost:11434/v1.")
        if not find_spec("pydantic_ai"):
            raise Invalid(
                "bad_model", 'Models need an extra. In Stillframe\'s folder, run: pip install ".[models]"'
            )
        # pydantic-ai leaves the temperature out for models that take none, which is nothing for a user to fix.
        warnings.filterwarnings("ignore", "Sampling parameters", UserWarning)
        self.name = settings.name
        self._settings = settings

    def complete(
        self, instructions: str, turns: Sequence[str], deadline: Deadline, *, varied: bool = False
    ) -> Completion:
        # In a thread of its own, since the caller's may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            response, context_length = thread.submit(
                asyncio.run, self._respond(_messages(instructions, turns), deadline, varied)
            ).result()
        text = response.text or ""
        tokens = response.usage.total_tokens or estimated_tokens(instructions, *turns, text)
        # SQL that is cut short, or written for part of the prompt, may still run and answer another question.
        if failure := failures.of_prompt(response, [instructions, *turns], context_length) or (
            failures.of_ending(response, self._settings.max_reply_tokens)
        ):
            raise self._error(failure, {"tokens": tokens})
        return Completion(text, tokens)

    async def _respond(
        self, messages: "list[ModelMessage]", deadline: Deadline, varied: bool
    ) -> tuple["ModelResponse", int | None]:
        """Return the response, and the length of the server's context if the server tells it."""
        model, further_settings = without_storing(self._model(), self._settings.url)
        settings = {
            "max_tokens": self._settings.max_reply_tokens,
            "temperature": _VARIED_TEMPERATURE if varied else 0,
            # The clients' own retries differ, and know nothing of the deadline.
            "max_retries": 0,
            **({"timeout": deadline.seconds + 1} if deadline.seconds > _CLIENT_SECONDS else {}),
            **further_settings,
        }
        try:
            async with asyncio.timeout(deadline.seconds_left), model:
                response = await self._request(model, messages, settings, deadline)
                return response, await _ollama_context_length(model, response)
        except TimeoutError:
            raise self._error(failures.of_timeout(deadline)) from None

    async def _request(
        self, model: "Model", messages: "list[ModelMessage]", settings: dict[str, Any], deadline: Deadline
    ) -> "ModelResponse":
        from pydantic_ai.direct import model_request

        retries = 0
        while True:
            try:
                return await model_request(
                    model, messages, model_settings=cast("RequestSettings", settings), instrument=False
                )
            except Exception as error:  # Each provider's client has errors of its own.
                if accepted := failures.without_refused_setting(error, settings):
                    settings = accepted
                    continue
                seconds = failures.seconds_until_retry(error, retries)
                if seconds is None or seconds >= deadline.seconds_left:
                    raise self._error(failures.of_error(error)) from None
            retries += 1
            await asyncio.sleep(seconds)

    def _model(self) -> "Model":
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models import infer_model

        try:
            if self._settings.url is None:
                return infer_model(self.name)
            from pydantic_ai.models.openai import OpenAIChatModel
            from pydantic_ai.providers.openai import OpenAIProvider

            class ServedModel(OpenAIChatModel):
                def _process_provider_details(self, response: Any) -> dict[str, Any]:
                    details = super()._process_provider_details(response) or {}
                    return details | {"system_fingerprint": response.system_fingerprint}

            # Never left unset: the client would send OPENAI_API_KEY to whoever has this address.
            key = os.environ.get(self._settings.api_key_variable) or "none"
            profile = {
                # pydantic-ai would drop the tag of a think block that never ends, and pass its drafts on.
                "thinking_tags": ("\0", "\0"),
                # Ollama and others silently ignore that field, and read `max_tokens`.
                "openai_chat_supports_max_completion_tokens": is_openai_address(self._settings.url),
            }
            return ServedModel(
                self.name,
                provider=OpenAIProvider(base_url=self._settings.url, api_key=key),
                profile=cast("ModelProfile", profile),
            )
        except (UserError, ImportError, ValueError) as error:
            raise Invalid(
                "bad_model",
                f"The model {self.name[:100]!r} cannot be set up: {str(error)[:300].rstrip('.')}. Name it as "
                "PROVIDER:MODEL, or give its server's address with --model-url.",
            ) from None

    def _error(self, failure: failures.Failure, details: dict[str, Any] | None = None) -> NotCompleted:
        return NotCompleted(failure.code, f"The model {self.name[:100]} {failure.problem}", details)


def _messages(instructions: str, turns: Sequence[str]) -> "list[ModelMessage]":
    from pydantic_ai import messages

    first = messages.ModelRequest(
        [messages.SystemPromptPart(instructions), messages.UserPromptPart(turns[0])]
    )
    later = (
        messages.ModelResponse([messages.TextPart(turn)])
        if index % 2
        else messages.ModelRequest([messages.UserPromptPart(turn)])
        for index, turn in enumerate(turns[1:], 1)
    )
    return [first, *later]


async def _ollama_context_length(model: "Model", response: "ModelResponse") -> int | None:
    """Ask a server that says it is Ollama with which context it has loaded the model."""
    if (
        model.system != "ollama"
        and (response.provider_details or {}).get("system_fingerprint") != "fp_ollama"
    ):
        return None
    from openai import OpenAIError

    client = cast("Any", model).client.with_options(max_retries=0, timeout=5)
    names = (model.model_name.lower(), f"{model.model_name.lower()}:latest")
    # A proxy may not pass this route on, and older versions lack the field.
    with suppress(OpenAIError, LookupError, TypeError, ValueError, AttributeError):
        loaded = await client.get(str(client.base_url.join("../api/ps")), cast_to=object)
        return [
            int(each["context_length"]) for each in loaded["models"] if each["name"].lower() in names
        ].pop()
    return None


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
