"""Language models through pydantic-ai: hosted providers, and any OpenAI-compatible address."""

import asyncio
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast
from urllib.parse import urlsplit

from query_runtime.ask.model.language_model import Completion, estimated_tokens
from query_runtime.ask.model.retention import without_storing
from snapshot_builder.spec.deadline import Deadline
from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.settings import ModelSettings

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.models import Model
    from pydantic_ai.profiles import ModelProfile
    from pydantic_ai.settings import ModelSettings as RequestSettings

_VARIED_TEMPERATURE = 0.8
# What some OpenAI-compatible servers call a normal ending. pydantic-ai knows only "stop".
_OTHER_WORDS_FOR_STOP = ("eos", "eos_token", "end", "end_turn")
# pydantic-ai would drop the tag of a think block that never ends, and pass its drafts on as the answer.
_RAW_TEXT: "ModelProfile" = {"thinking_tags": ("\0", "\0")}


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
        self.name = settings.name
        self._settings = settings

    def complete(
        self, instructions: str, turns: Sequence[str], deadline: Deadline, *, varied: bool = False
    ) -> Completion:
        # In a thread of its own, since the caller's may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            response = thread.submit(
                asyncio.run, self._respond(instructions, turns, deadline, varied)
            ).result()
        if not _is_whole(response, self._settings.max_reply_tokens):
            # SQL that is cut short may still run, and would then answer another question.
            return Completion("", response.usage.total_tokens or self._settings.max_reply_tokens)
        text = response.text or ""
        return Completion(text, response.usage.total_tokens or estimated_tokens(instructions, *turns, text))

    async def _respond(
        self, instructions: str, turns: Sequence[str], deadline: Deadline, varied: bool
    ) -> "ModelResponse":
        from pydantic_ai import messages
        from pydantic_ai.direct import model_request
        from pydantic_ai.exceptions import ModelHTTPError

        history: list[messages.ModelMessage] = [
            messages.ModelResponse([messages.TextPart(turn)])
            if index % 2
            else messages.ModelRequest([messages.UserPromptPart(turn)])
            for index, turn in enumerate(turns)
        ]
        history[0] = messages.ModelRequest(
            [messages.SystemPromptPart(instructions), messages.UserPromptPart(turns[0])]
        )
        model, further_settings = without_storing(self._model(), self._settings.url)
        settings = {
            "max_tokens": self._settings.max_reply_tokens,
            "temperature": _VARIED_TEMPERATURE if varied else 0,
            **further_settings,
        }
        try:
            async with asyncio.timeout(deadline.seconds_left), model:
                return await model_request(
                    model, history, model_settings=cast("RequestSettings", settings), instrument=False
                )
        except TimeoutError:
            raise self._failure(
                "model_timeout", f"did not answer within {deadline.seconds:g} s. Try again"
            ) from None
        except ModelHTTPError as error:
            # The body is left out: it can repeat the key.
            if error.status_code == 429:
                raise self._failure("model_rate_limited", "is over its rate limit. Try again later") from None
            mend = (
                "its key" if error.status_code in (401, 403) else "its name, its address and its server's log"
            )
            raise self._failure("model_failed", f"answered HTTP {error.status_code}. Check {mend}") from None
        except Exception as error:  # Each provider's client has errors of its own.
            problem = (
                f"could not be reached, or gave no usable reply ({type(error).__name__}). Check its address"
            )
            raise self._failure("model_unreachable", problem) from None

    def _model(self) -> "Model":
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models import infer_model

        try:
            if self._settings.url is None:
                return infer_model(self.name)
            from pydantic_ai.models.openai import OpenAIChatModel
            from pydantic_ai.providers.openai import OpenAIProvider

            # Never left unset: the client would send OPENAI_API_KEY to whoever has this address.
            key = os.environ.get(self._settings.api_key_variable) or "none"
            return OpenAIChatModel(
                self.name,
                provider=OpenAIProvider(base_url=self._settings.url, api_key=key),
                profile=_RAW_TEXT,
            )
        except (UserError, ImportError, ValueError) as error:
            raise Invalid(
                "bad_model",
                f"The model {self.name[:100]!r} cannot be set up: {str(error)[:300].rstrip('.')}. Name it as "
                "PROVIDER:MODEL, or give its server's address with --model-url.",
            ) from None

    def _failure(self, code: str, problem: str) -> NotCompleted:
        return NotCompleted(code, f"The model {self.name[:100]} {problem}.")


def _is_whole(response: "ModelResponse", max_reply_tokens: int) -> bool:
    """Whether the model itself ended its reply. An ending that is not known to be normal is not."""
    # Some servers say "stop" even at the limit.
    if response.state != "complete" or response.usage.output_tokens == max_reply_tokens:
        return False
    stated = (response.provider_details or {}).get("finish_reason")
    if stated is None:
        # pydantic-ai fills in "stop" if the server gave no reason. Then only a closing fence shows the end.
        return response.finish_reason in ("stop", None) and (response.text or "").rstrip().endswith("```")
    return response.finish_reason == "stop" or stated in _OTHER_WORDS_FOR_STOP


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
