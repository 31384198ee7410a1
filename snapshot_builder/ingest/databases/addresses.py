"""The address of a database: a SQLite file's path, or a PostgreSQL URL that may hold a password."""

import re

from snapshot_builder.spec.errors import Invalid

_SCHEME = r"[A-Za-z][A-Za-z0-9+.:_-]*://"
# libpq's other form, `host=... password=...`, is not accepted, but must not be shown as a file's name.
_SETTINGS = re.compile(
    r"(^|[\s;?&])(ssl)?(password|pwd)\s*=|^[^/\s:@]+:[^\s]*@[\w.-]+(:\d+)?/", re.IGNORECASE
)
# Only in this form is it certain where the password ends.
_PLAIN_URL = re.compile(
    rf"(?P<scheme>{_SCHEME})(?:(?P<user>[^:@/?]*)(?::[^@/?]*)?@)?(?P<place>[^@?]*)(?:\?[^@]*)?", re.DOTALL
)
_FORM = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"


def is_url(text: str) -> bool:
    return bool(re.match(_SCHEME, text.strip()) or _SETTINGS.search(text))


def shown_address(address: str) -> str:
    """Return an address without its password or its options, which may hold one."""
    if not is_url(address):
        return address
    if url := _PLAIN_URL.fullmatch(address.strip()):
        return f"{url['scheme']}{url['user'] + '@' if url['user'] else ''}{url['place']}"
    return "(a database URL)"


def postgres_url(address: str) -> str:
    """Return the URL as libpq takes it. One that libpq would split inside the password is refused."""
    url = _PLAIN_URL.fullmatch(address.strip())
    if url is None:
        raise malformed_url()
    if not re.fullmatch(r"postgres(ql)?(\+\w+)?://", url["scheme"], re.IGNORECASE):
        raise Invalid(
            "unknown_database",
            f"Stillframe does not read {url['scheme']} addresses. Give a SQLite file's path, or {_FORM}.",
        )
    return "postgresql://" + url.string[url.end("scheme") :]


def malformed_url() -> Invalid:
    return Invalid(
        "bad_address",
        f"The database's URL or one of its options cannot be read. Write it as {_FORM}. Inside a name or a "
        "password write @ as %40, / as %2F, ? as %3F, & as %26 and % as %25, or set PGPASSWORD instead.",
    )
