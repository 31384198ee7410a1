"""MCP over HTTP. It keeps no session, so each call is identified anew and any worker process can take it."""

import time
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from fastapi import FastAPI
from mcp.server.context import ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from query_runtime.identity.callers import Caller
from snapshot_builder.spec.errors import Denied
from stillframe.service.operations import OPERATIONS
from stillframe.service.replies import AnyReply, Reply
from stillframe.service.tools import Work, tool_server
from stillframe.web.address import is_loopback, public_url
from stillframe.web.front import Front
from stillframe.web.responses import HEADERS, response_of

_USER = "stillframe.user"
_PATH = "/mcp"
_METADATA = "/.well-known/oauth-protected-resource"


class McpEndpoint:
    def __init__(self, front: Front) -> None:
        self._front, self._settings = front, front.project.settings
        self._identified = front.endpoint("mcp", self._handle, _PATH)
        self._transport = StreamableHTTPSessionManager(
            tool_server(self._run, front.project.settings.mcp),
            json_response=True,
            stateless=True,
            max_request_body_size=front.max_body_bytes,
        )

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._transport.run()

    def add_routes(self, app: FastAPI) -> None:
        app.add_route(_PATH, self._respond, ["POST"])
        # The metadata must name an authorization server, so without one there is none.
        if oidc := self._settings.server.oidc:
            for path in (_PATH, ""):
                app.add_route(_METADATA + path, partial(self._metadata, oidc.issuer, path), ["GET"])

    async def _respond(self, request: Request) -> Response:
        if not all(self._is_allowed(origin, request) for origin in request.headers.getlist("origin")):
            problem = "This origin is not accepted. The operator can add it to [mcp] allowed_origins."
            return response_of(Reply.of_error(Denied("origin_not_allowed", problem)))
        response = await self._identified(request)
        if (
            not isinstance(response, _HandedOver)
            and response.status_code == 401
            and self._settings.server.oidc
        ):
            fields = {
                "error": "invalid_token" if "authorization" in request.headers else "",
                "resource_metadata": public_url(self._settings.server, request) + _METADATA + _PATH,
                "scope": " ".join(self._settings.mcp.scopes),
            }
            listed = ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)
            response.headers["WWW-Authenticate"] = f"Bearer {listed}"
        return response

    def _is_allowed(self, origin: str, request: Request) -> bool:
        """An origin that equals the Host proves nothing: after DNS rebinding, a foreign page has both."""
        if origin in (self._settings.server.url, *self._settings.mcp.allowed_origins):
            return True
        scheme, _, host = origin.partition("://")
        return (
            scheme in ("http", "https") and is_loopback(host) and is_loopback(request.headers.get("host", ""))
        )

    async def _metadata(self, issuer: str, path: str, request: Request) -> Response:
        """The protected resource metadata of RFC 9728, by which a client finds where to get a token."""
        scopes = self._settings.mcp.scopes
        document = {
            "resource": public_url(self._settings.server, request) + path,
            "resource_name": "Stillframe",
            "authorization_servers": [issuer],
            "bearer_methods_supported": ["header"],
            **({"scopes_supported": scopes} if scopes else {}),
        }
        return JSONResponse(document, headers=HEADERS)

    async def _handle(self, request: Request, caller: Caller) -> Response:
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
