"""From a credential to a user of the policy. What that user may do is the gateway's to say."""

import json
import time
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from query_runtime.identity.provider import NotSignedIn, Proof, Provider
from query_runtime.identity.tokens import PREFIX, Tokens, digest_of
from snapshot_builder.spec.claims import Claims
from snapshot_builder.spec.errors import Denied
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.settings import Oidc
from snapshot_builder.spec.time import now

SESSION_LIFETIME = timedelta(hours=12)
_SECONDS_BETWEEN_SWEEPS = 600


class Caller(NamedTuple):
    user: str
    until: datetime
    # What proved it: a token's digest, or the provider's identity.
    token: str | None = None
    identity: str | None = None
    claims: Claims | None = None


class Callers:
    def __init__(self, state: Path, policy: Callable[[], Policy], oidc: Oidc | None) -> None:
        self._tokens = Tokens(state / "tokens")
        self._sessions = Tokens(state / "sessions")
        self._policy = policy
        self.provider = Provider(oidc) if oidc else None
        self._swept_at = -float("inf")

    def may_wait(self, bearer: str) -> bool:
        """Whether checking this credential can need the network."""
        return self.provider is not None and not bearer.startswith(PREFIX)

    def of_bearer(self, bearer: str, resources: Sequence[str] = ()) -> Caller:
        if self.provider and self.may_wait(bearer):
            return self.of_proof(self.provider.verify(bearer, resources))
        if token := self._tokens.valid(digest_of(bearer)):
            return Caller(token.user, token.expires_at, token=token.digest)
        raise NotSignedIn("The token is unknown, revoked or expired.")

    def of_session(self, secret: str) -> Caller:
        session = self._sessions.valid(digest_of(secret))
        if not session or (session.parent and not self._tokens.valid(session.parent)):
            raise NotSignedIn("The session has ended.")
        if session.identity is None:
            return Caller(session.user, session.expires_at, session.parent)
        if self.provider is None:
            raise NotSignedIn("The session has ended.")
        return self.of_proof(Proof(session.identity, session.expires_at, json.loads(session.claims or "{}")))

    def of_proof(self, proof: Proof) -> Caller:
        user, standing = self._policy().user_of(proof.identity, proof.claims)
        if standing.code == "unknown_user":
            message = f"The policy gives {proof.identity[:200]!r} no access."
            raise Denied(standing.code, message, {"cause": f"{message} {standing.cause}"})
        standing.require_user()
        return Caller(user, proof.until, identity=proof.identity, claims=proof.claims)

    def start_session(self, caller: Caller) -> tuple[str, datetime]:
        """Return a secret for a cookie, so that the browser never keeps the token, and when it ends."""
        # A sweep looks at every session, which must not be part of each sign-in.
        if time.monotonic() > self._swept_at + _SECONDS_BETWEEN_SWEEPS:
            self._swept_at = time.monotonic()
            self._sessions.remove_older_than(SESSION_LIFETIME)
        until = min(caller.until, now() + SESSION_LIFETIME)
        claims = None if caller.claims is None else json.dumps(caller.claims)
        secret, _ = self._sessions.create(
            str(caller.user), until, parent=caller.token, identity=caller.identity, claims=claims
        )
        return secret, until

    def end_session(self, secret: str) -> None:
        if self._sessions.valid(digest := digest_of(secret)):
            self._sessions.remove(digest)
