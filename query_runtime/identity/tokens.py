"""API tokens and browser sessions. Each is a file named by its digest, so every process sees a revocation at once."""

import hashlib
import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from snapshot_builder.spec.durable import sync_path, write_whole
from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.model import Frozen
from snapshot_builder.spec.time import Instant, now

PREFIX = "sf_"
_ID_LENGTH = 12


class Token(Frozen):
    """What is kept of a token. The token itself is not."""

    format: Literal[1] = 1
    digest: str
    user: str
    label: str = ""
    created_at: Instant
    expires_at: Instant
    # For a session: the digest of the token, or the provider's identity, that it lasts no longer than.
    parent: str | None = None
    identity: str | None = None
    # With an identity: its claims at the start, as JSON. Each request applies the policy to them anew.
    claims: str | None = None

    @property
    def id(self) -> str:
        return self.digest[:_ID_LENGTH]


def digest_of(secret: str) -> str:
    # A token has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def create(self, user: str, expires_at: datetime, **further: str | None) -> tuple[str, Token]:
        secret = PREFIX + secrets.token_urlsafe(32)
        token = Token(digest=digest_of(secret), user=user, created_at=now(), expires_at=expires_at, **further)
        write_whole(
            make_private_folder(self._folder) / f"{token.digest}.json",
            token.model_dump_json(exclude_none=True).encode(),
        )
        sync_path(self._folder)
        return secret, token

    def valid(self, digest: str) -> Token | None:
        token = self._read(digest)
        return token if token and now() < token.expires_at else None

    def all(self) -> list[Token]:
        tokens = filter(None, (self._read(path.stem) for path in self._folder.glob("*.json")))
        return sorted(tokens, key=lambda token: token.created_at)

    def revoke(self, id_or_secret: str) -> Token:
        found = [
            each for each in self.all() if id_or_secret == each.id or digest_of(id_or_secret) == each.digest
        ]
        if not found:
            raise Invalid(
                "unknown_token", "There is no such token. `stillframe tokens list` shows their ids."
            )
        self.remove(found[0].digest)
        return found[0]

    def remove(self, digest: str) -> None:
        (self._folder / f"{digest}.json").unlink(missing_ok=True)
        sync_path(self._folder)

    def remove_older_than(self, age: timedelta) -> None:
        for path in self._folder.glob("*.json"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < (now() - age).timestamp():
                    path.unlink()

    def _read(self, digest: str) -> Token | None:
        try:
            with open(f"{self._folder}/{digest}.json", "rb", buffering=0) as file:  # noqa: PTH123
                return Token.model_validate_json(file.read())
        except (FileNotFoundError, ValidationError):
            return None
