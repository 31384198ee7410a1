"""The address at which callers reach the server, which a proxy in front of it can hide."""

import re

from starlette.requests import Request

from snapshot_builder.spec.settings import LOOPBACK, ServerSettings

_HOST = re.compile(r"([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?")


def is_loopback(host: str) -> bool:
    """`host` is as in a Host header."""
    found = _HOST.fullmatch(host)
    return found is not None and found[1].strip("[]").lower() in LOOPBACK


def public_url(settings: ServerSettings, request: Request) -> str:
    """Only on this machine is it plain HTTP. The Host header is the caller's word, so this grants nothing."""
    if settings.url:
        return settings.url
    host = request.headers.get("host", "")
    if not _HOST.fullmatch(host):
        return "https://localhost"
    return f"{request.scope['scheme'] if is_loopback(host) else 'https'}://{host}"
