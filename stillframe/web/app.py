"""The application: its routes, and the page."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from mimetypes import types_map
from pathlib import Path

from fastapi import FastAPI
from fastapi.telemetry import TelemetryConfig
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from query_runtime.authorization import known_user
from query_runtime.identity.callers import Caller
from snapshot_builder.spec.errors import Invalid, NotCompleted, StillframeError
from stillframe.project import Project
from stillframe.service.replies import Reply
from stillframe.web.front import Front
from stillframe.web.mcp_endpoint import McpEndpoint
from stillframe.web.openapi import ROUTES, specification
from stillframe.web.responses import HEADERS, response_of
from stillframe.web.sign_in import SignIn

STATIC = Path(__file__).with_name("static")
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# Its spans would hold addresses, and an address can hold a search.
_NO_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}


def create_app(project: Project, shared_folder: Path) -> FastAPI:
    """Serve a project, and close it at the end. A server's worker processes have one `shared_folder`."""
    front = Front(project, shared_folder)
    mcp = McpEndpoint(front)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with project:
            async with mcp.running():
                yield
        front.turns.close()

    app = FastAPI(
        lifespan=lifespan, docs_url=None, redoc_url=None, redirect_slashes=False, telemetry=_NO_TELEMETRY
    )
    app.openapi_schema = specification(version("stillframe"))
    app.openapi = lambda: app.openapi_schema or {}  # type: ignore[method-assign]
    for name, (method, path) in ROUTES.items():
        app.add_route(path, front.endpoint(name, partial(front.operate, name)), [method])
    SignIn(front).add_routes(app)
    app.add_route("/health", partial(_health, project), ["GET"])
    app.add_route("/metrics", front.endpoint("metrics", partial(_metrics, front)), ["GET"])
    mcp.add_routes(app)
    for file in STATIC.iterdir():
        page = partial(_static, file.read_bytes(), types_map[file.suffix])
        app.add_route("/" if file.name == "index.html" else f"/static/{file.name}", page, ["GET"])
    app.add_exception_handler(HTTPException, _no_such_route)
    return app


async def _static(content: bytes, media_type: str, _: Request) -> Response:
    return Response(content, headers=PAGE_HEADERS, media_type=media_type)


async def _health(project: Project, _: Request) -> Response:
    """It needs no token, and so says only whether the policy and the store can be read."""
    try:
        await asyncio.to_thread(lambda: (project.gateway().policy(), project.store.journal.history()))
    except (StillframeError, OSError):
        return response_of(
            Reply.of_error(NotCompleted("unhealthy", "The policy or the store cannot be read."))
        )
    return response_of(Reply())


async def _metrics(front: Front, _: Request, caller: Caller) -> Response:
    known_user(front.project.gateway().policy(), caller.user)
    text = await front.turns.run(caller.user, "quick", front.metrics.text)
    return Response(text, headers=HEADERS, media_type=CONTENT_TYPE_LATEST)


async def _no_such_route(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    reply = Reply.of_error(Invalid("no_such_route", f"{error.detail}. /openapi.json lists the routes."))
    return Response(
        reply.model_dump_json(), error.status_code, {**HEADERS, **(error.headers or {})}, "application/json"
    )
