"""From a credential to a user of the policy. What that user may do is the gateway's to say."""

from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from query_runtime.identity.provider import NotSignedIn, Provider
from query_runtime.identity.tokens import PREFIX, Tokens, digest_of
from snapshot_builder.spec.errors import Denied
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.settings import Oidc
from snapshot_builder.spec.time import now

SESSION_LIFETIME = timedelta(hours=12)


class Caller(NamedTuple):
    user: str
    until: datetime
    # What proved it: a token's digest, or the provider's identity.
    token: str | None = None
    identity: str | None = None


class Callers:
    def __init__(self, state: Path, policy: Callable[[], Policy], oidc: Oidc | None) -> None:
        self._tokens = Tokens(state / "tokens")
        self._sessions = Tokens(state / "sessions")
        self._policy = policy
        self._provider = Provider(oidc) if oidc else None

    def may_wait(self, bearer: str) -> bool:
        """Whether checking this credential can need the network."""
        return self._provider is not None and not bearer.startswith(PREFIX)

    def of_bearer(self, bearer: str) -> Caller:
        if self._provider and self.may_wait(bearer):
            identity, until = self._provider.verify(bearer)
            return Caller(self._user_with(identity), until, identity=identity)
        if token := self._tokens.valid(digest_of(bearer)):
            return Caller(token.user, token.expires_at, token=token.digest)
        raise NotSignedIn("The token is unknown, revoked or expired.")

    def of_session(self, secret: str) -> Caller:
        session = self._sessions.valid(digest_of(secret))
        if not session or (session.parent and not self._tokens.valid(session.parent)):
            raise NotSignedIn("The session has ended.")
        user = self._user_with(session.identity) if session.identity else session.user
        return Caller(user, session.expires_at, session.parent, session.identity)

    def start_session(self, caller: Caller) -> tuple[str, datetime]:
        """Return a secret for a cookie, so that the browser never keeps the token, and when it ends."""
        self._sessions.remove_older_than(SESSION_LIFETIME)
        until = min(caller.until, now() + SESSION_LIFETIME)
        return self._sessions.create(caller.user, until, parent=caller.token, identity=caller.identity)[
            0
        ], until

    def end_session(self, secret: str) -> None:
        if self._sessions.valid(digest := digest_of(secret)):
            self._sessions.remove(digest)

    def _user_with(self, identity: str) -> str:
        if user := self._policy().users_by_identity.get(identity):
            return user
        raise Denied("unknown_user", f"No user of the policy lists {identity[:200]!r} under `identities`.")
