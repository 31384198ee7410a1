"""Starting and ending the page's session, with a token or through the identity provider."""

import asyncio
import re
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from query_runtime.authorization import known_user
from query_runtime.identity.callers import Caller
from snapshot_builder.spec.errors import StillframeError
from stillframe.service.replies import Reply, log
from stillframe.web.address import public_url
from stillframe.web.front import COOKIE, FROM_OUR_PAGE, Front
from stillframe.web.responses import HEADERS, response_of

if TYPE_CHECKING:
    from query_runtime.identity.code_flow import CodeFlow

CALLBACK = "/api/sign-in/callback"
_SIGNED_OUT = "stillframe_signed_out"
_SECONDS_TO_SIGN_IN = 600
_SECONDS_SIGNED_OUT = 30 * 86_400
# Only a screen of the page, so that a link cannot send someone elsewhere. It must also fit in a cookie.
_PLACE = re.compile(r"#/[!-~]{0,1000}")
_STATE = re.compile(r"[A-Za-z0-9_-]{12}")
_REDIRECT_HEADERS = HEADERS | {"Referrer-Policy": "no-referrer"}


class SignInOptions(Reply):
    # The identity provider's host, if the page can sign in there.
    provider: str | None


class SignIn:
    def __init__(self, front: Front) -> None:
        self._front, self._settings = front, front.project.settings.server
        self._flow: CodeFlow | None = None
        self._provider_name = None
        if (provider := front.callers.provider) and provider.settings.client_id:
            from query_runtime.identity import code_flow

            self._flow = code_flow.CodeFlow(provider)
            self._provider_name = urlsplit(provider.settings.issuer).hostname

    def add_routes(self, app: FastAPI) -> None:
        app.add_route("/api/session", self._front.endpoint("session", self._with_token), ["POST"])
        app.add_route("/api/session/end", self._sign_out, ["POST"])
        app.add_route("/api/sign-in", self._options, ["GET"])
        if self._flow:
            app.add_route("/api/sign-in/start", partial(self._start, self._flow), ["GET"])
            app.add_route(CALLBACK, partial(self._finish, self._flow), ["GET"])

    async def _options(self, _: Request) -> Response:
        return response_of(SignInOptions(provider=self._provider_name))

    async def _with_token(self, request: Request, caller: Caller) -> Response:
        known_user(self._front.project.gateway().policy(), caller.user)
        return await self._with_session(response_of(Reply()), request, caller)

    async def _with_session(self, response: Response, request: Request, caller: Caller) -> Response:
        front = self._front
        secret, until = await front.turns.run(
            caller.user, "quick", partial(front.callers.start_session, caller)
        )
        secure = self._is_secure(request)
        response.set_cookie(
            COOKIE, secret, expires=until, path="/api", secure=secure, httponly=True, samesite="strict"
        )
        return response

    async def _sign_out(self, request: Request) -> Response:
        response, secure = response_of(Reply()), self._is_secure(request)
        if FROM_OUR_PAGE in request.headers:
            await asyncio.to_thread(self._front.callers.end_session, request.cookies.get(COOKIE, ""))
            response.delete_cookie(COOKIE, path="/api", secure=secure, httponly=True, samesite="strict")
            if self._flow:
                _ask_again_next_time(response, secure)
        return response

    async def _start(self, flow: "CodeFlow", request: Request) -> Response:
        from query_runtime.identity.code_flow import Attempt

        attempt, place = Attempt.new(), _place(request.query_params.get("next", ""))
        try:
            url = await asyncio.to_thread(
                flow.authorization_url,
                attempt,
                self._callback(request),
                ask_again=_SIGNED_OUT in request.cookies,
            )
        except StillframeError as error:
            return _failed(error)
        response = RedirectResponse(url, 303, _REDIRECT_HEADERS)
        # Lax, since it must come back with the provider's redirect.
        response.set_cookie(
            self._attempt_cookie(request, attempt.state),
            ".".join([*attempt, quote(place, safe="")]),
            _SECONDS_TO_SIGN_IN,
            secure=self._is_secure(request),
            httponly=True,
            samesite="lax",
        )
        return response

    async def _finish(self, flow: "CodeFlow", request: Request) -> Response:
        from query_runtime.identity.code_flow import Attempt, failure

        reply, callback = request.query_params, self._callback(request)
        cookie, secure = self._attempt_cookie(request, reply.get("state", "")), self._is_secure(request)
        *secrets, place = request.cookies.get(cookie, "").split(".", len(Attempt._fields))
        try:
            if len(secrets) != len(Attempt._fields) or not all(secrets):
                said = f" The provider replied {reply['error']!a:.100}." if "error" in reply else ""
                raise failure(
                    "The browser has no cookie of this sign-in. It began over ten minutes ago, in another browser, "
                    f"or at another address than {public_url(self._settings, request)}.{said}"
                )
            proof = await asyncio.to_thread(flow.finish, Attempt(*secrets), callback, reply)
            caller = await asyncio.to_thread(self._front.callers.of_proof, proof)
            response: Response = RedirectResponse(f"/{_place(unquote(place))}", 303, _REDIRECT_HEADERS)
            await self._with_session(response, request, caller)
            response.delete_cookie(_SIGNED_OUT, path="/api", secure=secure, httponly=True)
        except StillframeError as error:
            response = _failed(error)
            if error.code == "unknown_user":
                _ask_again_next_time(response, secure)
        response.delete_cookie(cookie, secure=secure, httponly=True)
        return response

    def _callback(self, request: Request) -> str:
        return public_url(self._settings, request) + CALLBACK

    def _is_secure(self, request: Request) -> bool:
        return public_url(self._settings, request).startswith("https:")

    def _attempt_cookie(self, request: Request, state: str) -> str:
        """Each attempt has its own, for two tabs. With the prefix, no neighbouring domain can plant one."""
        found = _STATE.match(state)
        return (
            f"{'__Host-' if self._is_secure(request) else ''}stillframe_sign_in_{found[0] if found else ''}"
        )


def _ask_again_next_time(response: Response, secure: bool) -> None:
    """The provider's own session goes on, and would sign the same account in again without asking."""
    response.set_cookie(_SIGNED_OUT, "1", _SECONDS_SIGNED_OUT, path="/api", secure=secure, httponly=True)


def _place(wanted: str) -> str:
    return wanted if _PLACE.fullmatch(wanted) else ""


def _failed(error: StillframeError) -> Response:
    """The page gets a code to look up, so no link can put words of its own on it."""
    log.warning("A sign-in failed (%s): %s", error.code, error.details.get("cause") or error.message)
    return RedirectResponse(f"/#sign-in-failed={error.code}", 303, _REDIRECT_HEADERS)
