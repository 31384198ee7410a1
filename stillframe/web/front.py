"""What every request goes through: identity, rate, size, validation, a turn, and metrics."""

import asyncio
import base64
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from query_runtime.identity.callers import Caller, Callers
from query_runtime.identity.provider import NotSignedIn
from query_runtime.request import validated
from snapshot_builder.spec.errors import Invalid, NotCompleted, StillframeError
from snapshot_builder.spec.model import Frozen
from stillframe.project import Project
from stillframe.service.operations import OPERATIONS
from stillframe.service.replies import AnyReply, Reply, for_a_stranger, log
from stillframe.web.admission import Rates, Turns
from stillframe.web.metrics import Metrics
from stillframe.web.parameters import from_query_string, with_exact_parameters
from stillframe.web.responses import response_of

COOKIE = "stillframe_session"
# Another site's page can make a browser send the cookie, but not this header.
FROM_OUR_PAGE = "x-stillframe-page"
_SECONDS_FOR_A_BODY = 30
# A browser keeps such a password and sends it for any site's page, so it opens nothing that takes SQL or acts.
_TAKE_BASIC = ("read_report",)

Handler = Callable[[Request, Caller], Awaitable[AnyReply | Response]]


class Front:
    def __init__(self, project: Project, shared_folder: Path) -> None:
        settings = project.settings
        self.project = project
        self.callers = Callers(project.state, project.gateway().policy, settings.server.oidc)
        self.metrics = Metrics(project)
        self.turns = Turns(settings.limits)
        self.max_body_bytes = settings.server.max_body_kib * 1024
        self._rates = Rates(shared_folder / "rates", settings.server.requests_per_minute)

    def endpoint(
        self, name: str, handle: Handler, resource: str = ""
    ) -> Callable[[Request], Awaitable[Response]]:
        """Wrap a handler, which then sees only callers who have proved who they are.

        A JWT that was issued for the path `resource` counts here, and nowhere else.
        """
        url = self.project.settings.server.url
        resources = [url, f"{url}/", *([url + resource] if resource else [])] if url else []

        async def respond(request: Request) -> Response:
            started, retry_after = time.perf_counter(), 1
            try:
                caller = await self._caller(request, resources, takes_basic=name in _TAKE_BASIC)
                self._rates.spend(caller.user)
                reply = await handle(request, caller)
            except StillframeError as error:
                if cause := error.details.get("cause"):
                    log.warning("A request was turned away (%s): %s", error.code, cause)
                reply, retry_after = (
                    for_a_stranger(Reply.of_error(error)),
                    error.details.get("retry_after", 1),
                )
            except Exception as error:
                # Its message could hold a value, so the log gets the place alone.
                log.error(
                    "%s failed with %s",
                    name,
                    type(error).__name__,
                    exc_info=(Exception, Exception(), error.__traceback__),
                )
                reply = Reply.of_error(
                    NotCompleted("internal_error", "The server failed. Its log says where.")
                )
            if isinstance(reply, Response):
                return reply
            self.metrics.seconds(name, reply.outcome.value).observe(time.perf_counter() - started)
            response = response_of(reply, retry_after)
            if response.status_code == 401 and name in _TAKE_BASIC:
                response.headers.append("WWW-Authenticate", 'Basic realm="Stillframe", charset="UTF-8"')
            return response

        return respond

    async def run(self, name: str, user: str, arguments: Frozen) -> AnyReply:
        operation = OPERATIONS[name]
        return await self.turns.run(
            user, operation.lane, partial(operation.run, self.project, user, arguments)
        )

    async def operate(self, name: str, request: Request, caller: Caller) -> AnyReply:
        if name == "read_report":
            given = from_query_string(request.query_params.multi_items())
        else:
            given = await self._json(request) if request.method == "POST" else dict(request.query_params)
        return await self.run(
            name, caller.user, validated(OPERATIONS[name].takes, given | request.path_params)
        )

    async def _caller(self, request: Request, resources: list[str], *, takes_basic: bool) -> Caller:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if takes_basic and scheme.lower() == "basic":
            scheme, bearer = "bearer", _password(bearer)
        if scheme.lower() == "bearer":
            if self.callers.may_wait(bearer := bearer.strip()):
                return await asyncio.to_thread(self.callers.of_bearer, bearer, resources)
            return self.callers.of_bearer(bearer)
        if FROM_OUR_PAGE in request.headers and (session := request.cookies.get(COOKIE)):
            return self.callers.of_session(session)
        raise NotSignedIn("There is no anonymous access.")

    async def _json(self, request: Request) -> dict[str, Any]:
        body = bytearray()
        try:
            async with asyncio.timeout(_SECONDS_FOR_A_BODY):
                async for block in request.stream():
                    body += block
                    if len(body) > self.max_body_bytes:
                        raise Invalid(
                            "too_large", f"A request may have {self.max_body_bytes:,} bytes. Shorten it."
                        )
        except (ClientDisconnect, TimeoutError):
            raise Invalid("bad_request", "The request's body did not arrive whole.") from None
        with suppress(ValueError):
            if isinstance(given := from_json(body or b"{}", allow_inf_nan=False), dict):
                return with_exact_parameters(given, body)
        raise Invalid(
            "bad_request", 'The body must be one JSON object in UTF-8, such as {"sql": "SELECT 1"}.'
        )


def _password(credentials: str) -> str:
    """The token stands as the password. The name beside it counts for nothing."""
    try:
        return base64.b64decode(credentials.strip(), validate=True).decode("ascii").partition(":")[2]
    except ValueError:
        raise NotSignedIn("Give any name in ASCII, and the token as the password.") from None
