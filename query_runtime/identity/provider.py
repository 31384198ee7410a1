"""JWTs of an OpenID Connect provider. PyJWT checks signature, issuer, audience and expiry."""

import json
import threading
import time
import urllib.request
from datetime import UTC, datetime
from http.client import HTTPException

import jwt

from snapshot_builder.spec.errors import Denied, NotCompleted
from snapshot_builder.spec.settings import Oidc, is_safe_address

# No HMAC: a public key must never serve as a shared secret.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_CLOCK_SKEW_SECONDS = 10
_TIMEOUT_SECONDS = 5
_SECONDS_BETWEEN_TRIES = 5
_LATEST_EXPIRY = 2**35


class NotSignedIn(Denied):
    """The request does not prove who is calling."""

    def __init__(self, problem: str) -> None:
        super().__init__("not_signed_in", f"{problem} Send a valid token as `Authorization: Bearer TOKEN`.")


class Provider:
    """Thread-safe. It may wait for the network."""

    def __init__(self, settings: Oidc) -> None:
        self._settings = settings
        self._keys: jwt.PyJWKClient | None = None
        self._lock = threading.Lock()
        self._failed_at = -float("inf")

    def verify(self, token: str) -> tuple[str, datetime]:
        """Return the identity that a JWT proves, and until when."""
        settings = self._settings
        try:
            claims = jwt.decode(
                token,
                self._key_for(jwt.get_unverified_header(token).get("kid")).key,
                _ALGORITHMS,
                issuer=settings.issuer,
                audience=settings.audience,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud", settings.claim]},
            )
        except jwt.ExpiredSignatureError:
            raise NotSignedIn("The token has expired.") from None
        except (jwt.PyJWTError, TypeError, ValueError, RecursionError):
            raise NotSignedIn("The token is not one of this server's identity provider.") from None
        if settings.claim == "email" and claims.get("email_verified") is not True:
            raise NotSignedIn("The identity provider has not verified this email address.")
        return str(claims[settings.claim]), datetime.fromtimestamp(
            min(int(claims["exp"]), _LATEST_EXPIRY), UTC
        )

    def _key_for(self, key_id: object) -> jwt.PyJWK:
        with self._lock:
            # While the provider is down, requests must not queue up to wait for it one after another.
            if time.monotonic() > self._failed_at + _SECONDS_BETWEEN_TRIES:
                try:
                    self._keys = self._keys or jwt.PyJWKClient(self._keys_address(), timeout=_TIMEOUT_SECONDS)
                    keys = self._keys.get_signing_keys()
                    return (
                        keys[0]
                        if key_id is None and len(keys) == 1
                        else self._keys.get_signing_key(str(key_id))
                    )
                except (
                    jwt.PyJWKClientConnectionError,
                    OSError,
                    HTTPException,
                    ValueError,
                    LookupError,
                    TypeError,
                ):
                    self._failed_at = time.monotonic()
        raise NotCompleted(
            "provider_unreachable", "The identity provider's keys cannot be fetched. Try again."
        )

    def _keys_address(self) -> str:
        if self._settings.jwks_url:
            return self._settings.jwks_url
        discovery = f"{self._settings.issuer.rstrip('/')}/.well-known/openid-configuration"
        with urllib.request.urlopen(discovery, timeout=_TIMEOUT_SECONDS) as response:
            return is_safe_address(json.load(response)["jwks_uri"])
