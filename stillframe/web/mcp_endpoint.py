"""MCP over HTTP. It keeps no session, so each call is identified anew and any worker process can take it."""

import time
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from query_runtime.identity.callers import Caller
from stillframe.service.operations import OPERATIONS
from stillframe.service.replies import AnyReply
from stillframe.service.tools import Work, tool_server
from stillframe.web.front import Front

_USER = "stillframe.user"


class McpEndpoint:
    def __init__(self, front: Front) -> None:
        self._front = front
        self._transport = StreamableHTTPSessionManager(
            tool_server(self._run, front.project.settings.mcp),
            json_response=True,
            stateless=True,
            max_request_body_size=front.max_body_bytes,
        )

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._transport.run()

    async def handle(self, request: Request, caller: Caller) -> Response:
        request.scope[_USER] = caller.user
        return _HandedOver(self._transport)

    async def _run(self, context: ServerRequestContext[Any], name: str, work: Work) -> AnyReply:
        assert context.request is not None
        started = time.perf_counter()
        front, user = self._front, context.request.scope[_USER]
        reply = await front.turns.run(user, OPERATIONS[name].lane, partial(work, front.project, user))
        front.metrics.seconds(f"mcp_{name}", reply.outcome.value).observe(time.perf_counter() - started)
        return reply


class _HandedOver(Response):
    """A response that the SDK's transport makes."""

    def __init__(self, transport: StreamableHTTPSessionManager) -> None:
        self._transport = transport

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._transport.handle_request(scope, receive, send)
