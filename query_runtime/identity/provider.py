"""JWTs of an OpenID Connect provider. PyJWT checks signature, issuer, audience and expiry."""

import json
import threading
import time
import urllib.request
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from http.client import HTTPException
from typing import Any, NamedTuple, TypeVar

import jwt

from snapshot_builder.spec.claims import NOT_TEXT, Claims
from snapshot_builder.spec.errors import Denied, NotCompleted
from snapshot_builder.spec.settings import Oidc, is_safe_address

T = TypeVar("T")
# No HMAC: a public key must never serve as a shared secret.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
CLOCK_SKEW_SECONDS = 10
TIMEOUT_SECONDS = 5
_SECONDS_BETWEEN_TRIES = 5
_LATEST_EXPIRY = 2**35
_NOT_OURS = "The token is not one of this server's identity provider."


class NotSignedIn(Denied):
    """The request does not prove who is calling. The `cause` is for the server's log, and holds no credential."""

    def __init__(self, problem: str, cause: str = "") -> None:
        message = f"{problem} Send a valid token as `Authorization: Bearer TOKEN`."
        super().__init__("not_signed_in", message, {"cause": cause})


class Proof(NamedTuple):
    identity: str
    until: datetime
    claims: Claims


class Provider:
    """Thread-safe. It may wait for the network."""

    def __init__(self, settings: Oidc) -> None:
        self.settings = settings
        self._discovered: dict[str, Any] | None = None
        self._keys: jwt.PyJWKClient | None = None
        self._lock = threading.Lock()
        self._failed_at, self._failure = -float("inf"), ""

    def verify(self, token: str, resources: Sequence[str] = ()) -> Proof:
        """Check a bearer token. Its audience is the one in the settings, or one of this server's `resources`."""
        return self.proof(self.decode(token, [*filter(None, [self.settings.audience]), *resources]))

    def decode(self, token: str, audiences: Sequence[str]) -> dict[str, Any]:
        try:
            unverified = jwt.decode_complete(token, options={"verify_signature": False})
        except (jwt.PyJWTError, TypeError, ValueError, RecursionError):
            raise NotSignedIn(_NOT_OURS, "The token is no signed JWT.") from None
        try:
            return jwt.decode(
                token,
                self._fetched(lambda: self._key_for(unverified["header"].get("kid"))).key,
                _ALGORITHMS,
                issuer=self.settings.issuer,
                audience=list(audiences),
                leeway=CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud"]},
            )
        except jwt.ExpiredSignatureError:
            raise NotSignedIn("The token has expired.", "The token has expired.") from None
        except jwt.InvalidIssuerError:
            cause = f"The token's issuer is {unverified['payload'].get('iss')!a:.200}, not {self.settings.issuer!r}."
        except jwt.InvalidAudienceError:
            cause = f"The token's audience is {unverified['payload'].get('aud')!a:.200}, not one of {list(audiences)}."
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
            cause = f"The token is refused: {str(error)!a:.200}."
        raise NotSignedIn(_NOT_OURS, cause)

    def proof(self, claims: Claims) -> Proof:
        """Say whom the claims of a checked token identify. An address that is not verified is left out of them."""
        settings, said = self.settings, claims.get("email_verified")
        # Some providers write the flag as text.
        if not (said is True or said == "true" or (said is None and settings.trust_email)):
            if settings.claim == "email" and "email" in claims:
                cause = (
                    "The provider sends no `email_verified`. If users cannot choose their own address there, set "
                    "`trust_email = true` under [server.oidc]. Otherwise identify them by `sub`."
                    if said is None
                    else f"The token has `email_verified`: {said!a:.20}."
                )
                raise NotSignedIn("The identity provider has not verified this email address.", cause)
            claims = {name: value for name, value in claims.items() if name != "email"}
        identity = claims.get(settings.claim)
        if (
            type(identity) not in (str, int)
            or not 0 < len(str(identity)) < 1024
            or NOT_TEXT.search(str(identity))
        ):
            cause = f"The token has no text in the claim {settings.claim}. Its claims are {sorted(claims)!a:.500}."
            raise NotSignedIn(_NOT_OURS, cause)
        return Proof(
            str(identity), datetime.fromtimestamp(min(int(claims["exp"]), _LATEST_EXPIRY), UTC), claims
        )

    def metadata(self) -> dict[str, Any]:
        """Return the discovery document, which is fetched once."""
        return self._fetched(self._discover)

    def _fetched(self, fetch: Callable[[], T]) -> T:
        with self._lock:
            # While the provider is down, requests must not queue up to wait for it one after another.
            if time.monotonic() > self._failed_at + _SECONDS_BETWEEN_TRIES:
                try:
                    return fetch()
                except (
                    jwt.PyJWKClientConnectionError,
                    OSError,
                    HTTPException,
                    ValueError,
                    LookupError,
                    TypeError,
                ) as error:
                    self._failed_at, self._failure = time.monotonic(), f"{type(error).__name__}: {error}"
        raise NotCompleted(
            "provider_unreachable",
            "The identity provider's keys cannot be fetched. Try again.",
            {"cause": f"Fetching from {self.settings.issuer} failed: {self._failure!a:.300}."},
        )

    def _key_for(self, key_id: object) -> jwt.PyJWK:
        if self._keys is None:
            address = self.settings.jwks_url or is_safe_address(self._discover()["jwks_uri"])
            self._keys = jwt.PyJWKClient(address, timeout=TIMEOUT_SECONDS)
        keys = self._keys.get_signing_keys()
        return keys[0] if key_id is None and len(keys) == 1 else self._keys.get_signing_key(str(key_id))

    def _discover(self) -> dict[str, Any]:
        if self._discovered is None:
            address = f"{self.settings.issuer.rstrip('/')}/.well-known/openid-configuration"
            with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response:
                document = dict(json.load(response))
            is_safe_address(self.settings.jwks_url or document["jwks_uri"])
            self._discovered = document
        return self._discovered
