"""Signing a browser in at the provider: the authorization code flow with PKCE, by Authlib."""

import os
import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple, Self

import httpx2
import jwt
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import OAuth2Client
from authlib.oidc.core import CodeIDToken
from joserfc.errors import JoseError

from query_runtime.identity.provider import CLOCK_SKEW_SECONDS, TIMEOUT_SECONDS, NotSignedIn, Proof, Provider
from snapshot_builder.spec.settings import is_safe_address
from snapshot_builder.spec.time import now

# A session holds the claims of its start, so this is how long a removed group can still count.
_LONGEST_BY_DEFAULT = timedelta(hours=1)


class Attempt(NamedTuple):
    """The secrets of one sign-in. The browser that began it keeps them, so any process can finish it."""

    state: str
    nonce: str
    verifier: str

    @classmethod
    def new(cls) -> Self:
        return cls(*(secrets.token_urlsafe(36) for _ in cls._fields))


def failure(cause: str) -> NotSignedIn:
    return NotSignedIn("The sign-in failed.", cause)


class CodeFlow:
    """It waits for the network."""

    def __init__(self, provider: Provider) -> None:
        self._provider, self._settings = provider, provider.settings

    def authorization_url(self, attempt: Attempt, callback: str, *, ask_again: bool) -> str:
        """With `ask_again`, the provider is told not to rely on a session of its own."""
        with self._client(callback) as client:
            url, _ = client.create_authorization_url(
                self._endpoint("authorization_endpoint"),
                state=attempt.state,
                code_verifier=attempt.verifier,
                nonce=attempt.nonce,
                **({"prompt": "login"} if ask_again else {}),
            )
        return str(url)

    def finish(self, attempt: Attempt, callback: str, reply: Mapping[str, str]) -> Proof:
        """Trade the code in the provider's reply for the user's claims. No token is kept."""
        if not secrets.compare_digest(reply.get("state", "").encode(), attempt.state.encode()):
            raise failure("The reply's `state` is not that of this browser's sign-in.")
        if reply.get("iss", self._settings.issuer) != self._settings.issuer:
            raise failure(f"The reply is from another issuer, {reply['iss']!a:.200}.")
        if not (code := reply.get("code")):
            raise failure(
                f"The provider replied {reply.get('error')!a:.100}: {reply.get('error_description')!a:.400}."
            )
        hidden = [code, attempt.verifier, self._secret()]
        try:
            with self._client(callback) as client:
                tokens = client.fetch_token(
                    self._endpoint("token_endpoint"),
                    grant_type="authorization_code",
                    code=code,
                    code_verifier=attempt.verifier,
                )
                hidden += [str(value) for name, value in tokens.items() if name.endswith("_token")]
                claims = self._id_claims(tokens, attempt)
                if self._settings.userinfo:
                    claims = self._userinfo(client, claims) | claims
        except (
            AuthlibBaseError,
            JoseError,
            httpx2.HTTPError,
            ValueError,
            TypeError,
            AttributeError,
        ) as error:
            said = f"{type(error).__name__}: {error}"
            for secret in filter(None, hidden):
                said = said.replace(secret, "[hidden]")
            hint = f" No client secret is set in {self._settings.client_secret_variable}."
            hint = hint if "client" in said and not self._secret() else ""
            raise failure(f"The exchange with the provider failed: {said!a:.500}.{hint}") from None
        proof, minutes = self._provider.proof(claims), self._settings.session_minutes
        until = (
            now() + timedelta(minutes=minutes) if minutes else min(proof.until, now() + _LONGEST_BY_DEFAULT)
        )
        return proof._replace(until=until)

    def _id_claims(self, tokens: Mapping[str, Any], attempt: Attempt) -> dict[str, Any]:
        if not isinstance(token := tokens.get("id_token"), str):
            raise failure("The provider sent no ID token. Allow this client the scope `openid`.")
        client_id = str(self._settings.client_id)
        claims = self._provider.decode(token, [client_id])
        expected = {
            "nonce": attempt.nonce,
            "client_id": client_id,
            "access_token": tokens.get("access_token"),
        }
        CodeIDToken(claims, jwt.get_unverified_header(token), params=expected).validate(
            leeway=CLOCK_SKEW_SECONDS
        )
        return claims

    def _userinfo(self, client: OAuth2Client, claims: Mapping[str, Any]) -> dict[str, Any]:
        found = dict(client.get(self._endpoint("userinfo_endpoint")).raise_for_status().json())
        if found.get("sub") != claims["sub"]:
            raise failure("The userinfo endpoint describes another subject than the ID token.")
        # The flag of one address must not vouch for another.
        if "email" in claims and found.get("email") != claims["email"]:
            found.pop("email_verified", None)
        return found

    def _client(self, callback: str) -> OAuth2Client:
        metadata, secret = self._provider.metadata(), self._secret()
        if metadata.get("issuer") != self._settings.issuer:
            raise failure(
                f"The provider calls itself {metadata.get('issuer')!a:.200}. Write that as `issuer`."
            )
        methods = metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        return OAuth2Client(
            self._settings.client_id,
            secret,
            ("client_secret_basic" if "client_secret_basic" in methods else "client_secret_post")
            if secret
            else "none",
            scope=" ".join(dict.fromkeys(["openid", *self._settings.scopes])),
            redirect_uri=callback,
            code_challenge_method="S256",
            leeway=0,
            timeout=TIMEOUT_SECONDS,
        )

    def _secret(self) -> str | None:
        return os.environ.get(self._settings.client_secret_variable) or None

    def _endpoint(self, name: str) -> str:
        try:
            return is_safe_address(str(self._provider.metadata().get(name)))
        except ValueError:
            raise failure(f"The provider's discovery document has no https:// address as `{name}`.") from None
