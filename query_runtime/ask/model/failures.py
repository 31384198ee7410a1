"""How a request to a model can fail: what is worth another try, and what the user is told otherwise.

No message quotes a provider's error, which can repeat the key or the prompt.
"""

import random
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from snapshot_builder.spec.deadline import Deadline

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

_BUSY_STATUSES = (429, 503, 529)
_RETRIES_IF_BUSY, _RETRIES_IF_BROKEN = 5, 2
_SECONDS = r"(\d{1,9}(?:\.\d+)?)"
_NAMES_THE_REPLY_LIMIT = re.compile(r"max_?(?:completion_?|output_?|new_?)?tokens")
# What some OpenAI-compatible servers call a normal ending. pydantic-ai knows only "stop".
_OTHER_WORDS_FOR_STOP = ("eos", "eos_token", "end", "end_turn")
# Tokenizers cut text into about these pieces first, and never join two. No token has many CJK characters.
_PIECE = re.compile(
    r"[\u3040-\u9fff\uac00-\ud7af]{1,4}|(?:[^\w\n]|_)?[^\W\d_]+|\d{1,3}| ?(?:[^\w\s]|_)+\n*|\s+"
)
# A lower count of prompt tokens is a placeholder, and not the size of any context.
_SMALLEST_CONTEXT = 256
_USUAL_CONTEXTS = frozenset(2**power for power in range(11, 19))
_MORE_CONTEXT = (
    "Give the model a longer context (for Ollama, start its server with OLLAMA_CONTEXT_LENGTH=32768 or more), "
    "or lower `max_characters` under [context]."
)


class Failure(NamedTuple):
    code: str
    # It completes "The model NAME ...".
    problem: str


def without_refused_setting(error: Exception, settings: dict[str, Any]) -> dict[str, Any] | None:
    """Return settings that the server may accept, if it refused one that a request can do without."""
    if getattr(error, "status_code", None) not in (400, 422):
        return None
    said = str(getattr(error, "body", "")).lower()

    def without(name: str) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if key != name}

    if "temperature" in settings and "temperature" in said:
        return without("temperature")
    if "max_tokens" in settings and re.search(r"use \W*max_completion_tokens", said):
        return without("max_tokens") | {"extra_body": {"max_completion_tokens": settings["max_tokens"]}}
    if _NAMES_THE_REPLY_LIMIT.search(said) or _overflows(error):
        # The model's cap, or what is left of its context, is below the limit, and so can stand in for it.
        return next((without(name) for name in ("max_tokens", "extra_body") if name in settings), None)
    return None


def seconds_until_retry(error: Exception, retries: int) -> float | None:
    """Return None if the same request is not worth sending again."""
    from pydantic_ai.exceptions import ModelConnectionError, ModelQuotaExceededError

    status = getattr(error, "status_code", 0)
    if isinstance(error, ModelQuotaExceededError):
        return None
    if status in _BUSY_STATUSES:
        most, first_wait = _RETRIES_IF_BUSY, 1.0
    elif status >= 500 or status in (408, 409) or isinstance(error, ModelConnectionError):
        most, first_wait = _RETRIES_IF_BROKEN, 0.25
    else:
        return None
    if retries >= most:
        return None
    if (asked := _asked_wait(error)) is not None:
        return asked
    # The jitter keeps questions that were turned away together from coming back together.
    return first_wait * 2.0**retries * random.uniform(0.75, 1)


def of_error(error: Exception) -> Failure:
    from pydantic_ai.exceptions import ModelQuotaExceededError

    status, wait = getattr(error, "status_code", None), _asked_wait(error)
    again = f"Try again in {wait:,.0f} s." if wait and wait >= 1 else "Try again later."
    if isinstance(error, ModelQuotaExceededError):
        return Failure("model_quota", "has used up its quota. Check the plan and billing with its provider.")
    if status == 429:
        return Failure("model_rate_limited", f"is over its rate limit. {again}")
    if status in _BUSY_STATUSES:
        return Failure("model_overloaded", f"is overloaded or not ready (HTTP {status}). {again}")
    if _overflows(error):
        return Failure("model_context", f"has too short a context for the prompt. {_MORE_CONTEXT}")
    if getattr(error, "provider_error_code", None) in ("content_filter", "content_policy_violation"):
        return _REFUSED
    if status:
        suspect = "its key" if status in (401, 403) else "its name, its address and its server's log"
        return Failure("model_failed", f"answered HTTP {status}. Check {suspect}.")
    return Failure(
        "model_unreachable",
        f"could not be reached, or gave no usable reply ({type(error).__name__}). Check its address.",
    )


def of_timeout(deadline: Deadline) -> Failure:
    return Failure(
        "model_timeout",
        f"did not answer within the question's {deadline.seconds:g} s. Try again, or raise `timeout_seconds` "
        "under [model] and any `timeout` of the request.",
    )


def of_prompt(response: "ModelResponse", prompt: Sequence[str], context_length: int | None) -> Failure | None:
    """Tell from the server's own count whether it dropped part of the prompt, as Ollama does without a word.

    It drops whole turns, then the start of what is left, and more of that if the reply outgrows the context.
    """
    read, written = response.usage.input_tokens, response.usage.output_tokens
    # Where the length is not known, a count of exactly 4,096, say, is the only sign of a prompt that lost little.
    is_full = read + written > context_length if context_length else read in _USUAL_CONTEXTS
    if is_full:
        problem = f"filled its context of {context_length or read:,} tokens, so its server cut the prompt"
    elif (context_length or read >= _SMALLEST_CONTEXT) and 0 < read < (fewest := fewest_tokens(prompt)):
        problem = f"was given only {read:,} of at least {fewest:,} tokens, so its server cut the prompt"
    else:
        return None
    return Failure("model_context", f"{problem}, and the reply was not used. {_MORE_CONTEXT}")


def fewest_tokens(texts: Sequence[str]) -> int:
    """Count fewer tokens than any model does. A tenth is taken off, since their pieces differ a little."""
    return sum(len(_PIECE.findall(text)) for text in texts) * 9 // 10


def of_ending(response: "ModelResponse", max_reply_tokens: int) -> Failure | None:
    """Return None if the model itself ended its reply. An ending that is not known to be normal is not."""
    reason, written = response.finish_reason, response.usage.output_tokens
    stated = (response.provider_details or {}).get("finish_reason")
    if reason == "content_filter" or stated == "refusal":
        return _REFUSED
    # Some servers say "stop" even at the limit.
    if reason == "length" or written == max_reply_tokens:
        own_limit = (
            f" It stopped after {written:,}, so its own cap or context may be the limit. {_MORE_CONTEXT}"
            if 0 < written < max_reply_tokens * 0.9
            else ""
        )
        return Failure(
            "model_reply_limit",
            f"ran out of tokens before it ended its reply. Raise `max_reply_tokens` under [model], which is "
            f"{max_reply_tokens:,} and includes thinking.{own_limit}",
        )
    if stated is None:
        # pydantic-ai fills in "stop" if the server gave no reason. Then only a closing fence shows the end.
        is_whole = reason in ("stop", None) and (response.text or "").rstrip().endswith("```")
    else:
        is_whole = reason == "stop" or stated in _OTHER_WORDS_FOR_STOP
    if is_whole and response.state == "complete":
        return None
    how = f"for the reason {str(stated)[:40]!r}" if stated else "and its server gave no reason"
    return Failure("model_interrupted", f"stopped {how}, so its reply may not be whole. Try again.")


_REFUSED = Failure(
    "model_refused", "refused to answer, or its provider's content filter stopped it. Reword the question."
)


def _overflows(error: Exception) -> bool:
    from pydantic_ai.exceptions import ModelContextWindowExceededError

    # pydantic-ai does not know llama.cpp's word for it.
    return isinstance(error, ModelContextWindowExceededError) or (
        getattr(error, "provider_error_type", None) == "exceed_context_size_error"
    )


def _asked_wait(error: Exception) -> float | None:
    # pydantic-ai reads no fractions in Retry-After, and Google says it in the body.
    header = re.fullmatch(_SECONDS, (getattr(error, "headers", None) or {}).get("retry-after", ""))
    found = header or re.search(rf"retryDelay\W+{_SECONDS}s", str(getattr(error, "body", "")))
    return float(found[1]) if found else getattr(error, "retry_after", None)
