"""One kept-alive HTTP connection. It follows no redirect, so the token goes to the given host alone."""

import http.client
import json
import re
import ssl
import time
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

from stillframe_client.errors import InterfaceError, OperationalError

_LONGEST_WAIT_SECONDS = 60
_TRY_AGAIN = (429, 503)


class Transport:
    def __init__(self, url: str, token: str, *, timeout: float, retries: int, ca_file: str | None) -> None:
        # Neither message quotes its subject, which may hold the token.
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise InterfaceError("Give a token, as `stillframe tokens create USER` prints it.")
        try:
            parts = urlsplit(url)
            is_plain = parts.scheme in ("http", "https") and re.fullmatch(r"[!-~]+", url)
            if not (is_plain and parts.hostname) or "@" in parts.netloc or parts.query or parts.fragment:
                raise ValueError
            port = parts.port or (443 if parts.scheme == "https" else 80)
        except ValueError:
            raise InterfaceError(
                "Give the server's address as http://HOST:PORT or https://HOST/PATH, without a token or options."
            ) from None
        self.url, self._path = url.rstrip("/"), parts.path.rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._retries = retries
        if parts.scheme == "http":
            if ca_file:
                raise InterfaceError("ca_file is for TLS. Use https:// or stillframe+https://.")
            self._http = http.client.HTTPConnection(parts.hostname, port, timeout)
            return
        try:
            context = ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise InterfaceError(f"Cannot read certificates from {ca_file}: {error.strerror}.") from None
        self._http = http.client.HTTPSConnection(parts.hostname, port, timeout=timeout, context=context)

    def call(self, path: str, body: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """GET or, with a body, POST. Numbers with a point come as Decimal."""
        content = None if body is None else json.dumps(body, allow_nan=False).encode()
        for attempt in range(self._retries + 1):
            response, text = self._exchange(path, content)
            if response.status not in _TRY_AGAIN or attempt == self._retries:
                break
            asked = response.headers.get("Retry-After", "")
            seconds = int(asked) if re.fullmatch("[0-9]{1,9}", asked) else 2**attempt
            if seconds > _LONGEST_WAIT_SECONDS:
                break
            time.sleep(seconds)
        if 300 <= response.status < 400:
            raise OperationalError(
                f"{self.url} redirects elsewhere, and the token is not sent on. Connect to the final address, "
                "which may start with https."
            )
        try:
            reply = json.loads(text, parse_float=Decimal)
        except ValueError:
            reply = None
        if isinstance(reply, dict) and "outcome" in reply and (response.status == 200 or reply.get("error")):
            return reply
        raise OperationalError(
            f"{self.url} answered with status {response.status}, but not as Stillframe does."
        )

    def close(self) -> None:
        self._http.close()

    def __del__(self) -> None:
        # Programs leave connections to the garbage collector, as PEP 249 lets them.
        if hasattr(self, "_http"):
            self.close()

    def _exchange(self, path: str, content: bytes | None) -> tuple[http.client.HTTPResponse, bytes]:
        was_open = self._http.sock is not None
        try:
            self._http.request(
                "GET" if content is None else "POST", self._path + path, content, self._headers
            )
            response = self._http.getresponse()
            return response, response.read()
        except (OSError, http.client.HTTPException) as error:
            self.close()
            # A server closes idle connections. Every request only reads, so it is safe to send again.
            if was_open and isinstance(error, ConnectionError | ssl.SSLEOFError | ssl.SSLZeroReturnError):
                return self._exchange(path, content)
            reason = error if isinstance(error, OSError) else "the reply was not whole HTTP"
            raise OperationalError(f"No answer from {self.url}: {reason}.") from None
        except BaseException:
            # Or the next request would read this one's reply.
            self.close()
            raise
