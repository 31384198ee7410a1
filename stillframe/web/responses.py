"""Replies as HTTP responses."""

import os
from collections.abc import Iterator
from typing import IO

from starlette.responses import Response, StreamingResponse

from snapshot_builder.spec.errors import Outcome
from stillframe.service.downloads import Download
from stillframe.service.replies import AnyReply

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_STATUS_OF_OUTCOME = {
    Outcome.OK: 200,
    Outcome.INCOMPLETE: 200,
    Outcome.NEEDS_CLARIFICATION: 200,
    Outcome.INVALID: 400,
    Outcome.DENIED: 403,
    Outcome.MISSING_DATA: 404,
    Outcome.REJECTED: 422,
    Outcome.NOT_COMPLETED: 503,
}
# A query that overran its limits would only do so again, so it must not look like a server's passing trouble.
_STATUS_OF_CODE = {
    "not_signed_in": 401,
    "too_large": 413,
    "cut_short": 422,
    "timeout": 422,
    "memory": 422,
    "export_limit": 422,
    "token_budget": 422,
    "model_reply_limit": 422,
    "model_context": 422,
    "model_refused": 422,
    "rate_limited": 429,
    "too_many_at_once": 429,
}
STATUSES = sorted({*_STATUS_OF_OUTCOME.values(), *_STATUS_OF_CODE.values()})


def response_of(reply: AnyReply, retry_after: int = 1) -> Response:
    if isinstance(reply, Download):
        attached = reply.headers | {
            "Content-Disposition": f'attachment; filename="{reply.name}"',
            # By this a client knows a download that broke off.
            "Content-Length": str(reply.content.seek(0, os.SEEK_END)),
        }
        return StreamingResponse(
            _blocks(reply.content), headers=HEADERS | attached, media_type=reply.media_type
        )
    status = (reply.error and _STATUS_OF_CODE.get(reply.error.code)) or _STATUS_OF_OUTCOME[reply.outcome]
    response = Response(reply.model_dump_json(), status, HEADERS, "application/json")
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif status in (429, 503):
        response.headers["Retry-After"] = str(retry_after)
    return response


def _blocks(content: IO[bytes]) -> Iterator[bytes]:
    with content:
        content.seek(0)
        while block := content.read(2**20):
            yield block
