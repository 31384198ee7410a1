"""The store's keys in an S3 bucket, through obstore, with local copies of the files that DuckDB reads."""

import fcntl
import os
import random
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from obstore import exceptions
from obstore.store import S3Store

from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.folders import make_private_folder
from snapshot_builder.spec.settings import MIB, S3Settings
from snapshot_builder.store.disk import Disk, locked

_RETRIES = 5
_FIRST_PAUSE_SECONDS = 0.1
# Several files go up at once, and on a slow line each part must still finish within the timeout.
_PARTS_AT_ONCE = 2


class Bucket:
    """Credentials, region and endpoint come from the AWS_ variables, as for any client of S3."""

    is_shared = True

    def __init__(self, address: str, copies: Disk, settings: S3Settings) -> None:
        self.address = address
        self._copies = copies
        self._most_bytes = settings.cache_mib * MIB
        self._is_probed = False
        timeout = timedelta(seconds=settings.timeout_seconds)
        endpoint = _endpoint(address, settings)
        try:
            self._store = S3Store.from_url(
                address,
                config={"endpoint": endpoint} if endpoint else {},
                # The journal needs it, whatever AWS_CONDITIONAL_PUT says.
                conditional_put="etag",
                client_options={
                    "allow_http": endpoint.startswith("http://"),
                    "connect_timeout": timeout,
                    "read_timeout": timeout,
                    "timeout": timedelta(hours=1),
                },
                retry_config={"max_retries": _RETRIES, "retry_timeout": 1.5 * timeout},
            )
        except (exceptions.BaseError, ValueError) as error:
            raise Invalid("bad_settings", f"The store's address cannot be used: {_gist(error)}") from None

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError), self._explained():
            self._store.head(key)
            return True
        return False

    def sizes(self, folder: str, after: str = "") -> dict[str, int]:
        with self._explained():
            found = self._store.list(folder, offset=f"{folder}/{after}" if after else None).collect()
        return dict(sorted((each["path"].removeprefix(f"{folder}/"), each["size"]) for each in found))

    def folders(self, folder: str) -> list[str]:
        with self._explained():
            return sorted(
                each.rpartition("/")[2] for each in self._store.list_with_delimiter(folder)["common_prefixes"]
            )

    def read(self, key: str) -> bytes:
        return b"".join(self.blocks(key))

    def blocks(self, key: str) -> Iterator[bytes]:
        with self._explained():
            yield from map(bytes, self._store.get(key).stream())

    def local_path(self, key: str) -> Path:
        path = self._copies.path(key)
        try:
            os.utime(path)
        except FileNotFoundError:
            with self._copies.scratch() as scratch:
                with (scratch / "fetched").open("wb") as file:
                    file.writelines(self.blocks(key))
                self._keep_copy(key, scratch / "fetched")
        return path

    def drop_copy(self, key: str) -> bool:
        self._copies.path(key).unlink(missing_ok=True)
        return True

    def create(self, key: str, content: bytes) -> bool:
        for attempt in range(_RETRIES + 1):
            if attempt:
                time.sleep(random.uniform(0.5, 1) * _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
            if self._put_if_absent(key, content):
                return True
            # obstore also reports a 409 as "exists", though it only means that another write was under way.
            with suppress(FileNotFoundError):
                # A retry meets its own first try, if only the reply to that was lost.
                return self.read(key) == content
        raise NotCompleted(
            "store_unavailable",
            f"{self.address} keeps reporting a conflict for {key}, which it does not have. The store is whole. "
            "Run this again.",
        )

    def move_in(self, key: str, draft: Path) -> None:
        with self._explained():
            self._store.put(key, draft, max_concurrency=_PARTS_AT_ONCE)
        self._keep_copy(key, draft)

    def flush(self, folder: str) -> None:
        """A put that has returned is durable."""

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError), self._explained():
            self._store.delete(key)
        self.drop_copy(key)

    def clear(self, folder: str) -> None:
        for name in self.sizes(folder):
            self.delete(f"{folder}/{name}")
        shutil.rmtree(self._copies.path(folder), ignore_errors=True)

    def prepare_to_write(self) -> None:
        if self._is_probed:
            return
        key = f"probes/{os.urandom(8).hex()}"
        try:
            created = [self.create(key, content) for content in (b"first", b"second")]
        except FileNotFoundError:
            raise Invalid(
                "no_such_bucket", f"The bucket of {self.address} does not exist. Create it."
            ) from None
        self.delete(key)
        if created[1]:
            raise Invalid(
                "store_not_safe",
                f"{self.address} ignores the condition If-None-Match, so two writers could overwrite each other's "
                "commits. Nothing was written. Use a store that honours it, such as AWS S3 or SeaweedFS from 4.18.",
            )
        self._is_probed = True

    def tidy(self) -> None:
        with suppress(BlockingIOError), locked(self._copies.root, fcntl.LOCK_EX | fcntl.LOCK_NB):
            files = [
                path for pattern in ("objects/*", "work/*/*") for path in self._copies.root.glob(pattern)
            ]
            total = 0
            for status, path in sorted(
                ((path.stat(), path) for path in files), key=lambda pair: -pair[0].st_mtime
            ):
                total += status.st_size
                if total > self._most_bytes:
                    path.unlink()

    def _keep_copy(self, key: str, file: Path) -> None:
        make_private_folder(self._copies.path(key).parent, durably=False)
        file.replace(self._copies.path(key))

    def _put_if_absent(self, key: str, content: bytes) -> bool:
        with self._explained(), suppress(exceptions.AlreadyExistsError):
            put = partial(self._store.put, key, content, mode="create", use_multipart=False)
            try:
                put()
            except exceptions.GenericError:
                # obstore does not repeat a conditional put that timed out. `create` can tell if the first arrived.
                put()
            return True
        return False

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exceptions.NotFoundError:
            raise FileNotFoundError from None
        except (exceptions.BaseError, NotImplementedError) as error:
            # A listing's refusal has no class of its own.
            is_refusal = isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError)
            if is_refusal or "403 Forbidden" in str(error):
                raise NotCompleted(
                    "store_unavailable",
                    f"{self.address} refuses these credentials. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                    "and that they may list, get, put and delete there.",
                ) from None
            if "NoSuchBucket" in str(error):
                raise Invalid(
                    "no_such_bucket", f"The bucket of {self.address} does not exist. Create it."
                ) from None
            raise NotCompleted(
                "store_unavailable",
                f"{self.address} failed, also when tried again: {_gist(error)} The store is whole. Check its "
                "address and credentials, and run this again.",
            ) from None


def _endpoint(address: str, settings: S3Settings) -> str:
    """Return the service's address, or "" for AWS. Raise if obstore would send requests elsewhere."""
    variables = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    endpoint = settings.endpoint or next(filter(None, map(os.environ.get, variables)), "")
    # obstore puts this variable first. Either could be where the data is, so neither may win silently.
    if os.environ.get(variables[0], endpoint).rstrip("/") != endpoint.rstrip("/"):
        other = "`endpoint` under [s3]" if settings.endpoint else "AWS_ENDPOINT_URL"
        raise Invalid("bad_settings", f"{variables[0]} and {other} differ. Remove the one that is wrong.")
    is_virtual = os.environ.get("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "").lower() in (
        "1",
        "true",
        "on",
        "yes",
        "y",
    )
    if endpoint and is_virtual and (bucket := address.split("/")[2]) not in endpoint:
        raise Invalid(
            "bad_settings",
            f"With AWS_VIRTUAL_HOSTED_STYLE_REQUEST, requests would not name the bucket {bucket}. Unset it, or "
            "put the bucket in the endpoint's host name.",
        )
    return endpoint


def _gist(error: Exception) -> str:
    """Keep the client's first line, without addresses, which can be signed."""
    return re.sub(r"https?://\S+", "...", str(error).strip().split("\n")[0])[:300].rstrip(".") + "."
