"""The Redis through which a project's runs reach its workers, and Celery's settings for it."""

import hashlib
import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, Self
from urllib.parse import urlsplit

from snapshot_builder.spec.errors import Invalid, NotCompleted
from snapshot_builder.spec.settings import SETTINGS_FILE, Workers
from stillframe.project import Project

VARIABLE = "STILLFRAME_BROKER"
_MOST_SECONDS_FOR_A_REPLY = 10


@dataclass(frozen=True)
class Broker:
    # Both can hold a password.
    url: str = field(repr=False)
    settings: Workers = field(repr=False)
    queue: str

    @classmethod
    def of(cls, project: Project) -> Self:
        settings = project.settings.workers
        if settings.executor != "celery":
            raise Invalid(
                "bad_settings",
                f'This project\'s runs use no workers. In {SETTINGS_FILE}, under [workers], set executor = "celery".',
            )
        if not all(map(find_spec, ("dagster_celery", "redis"))):
            raise Invalid(
                "bad_settings", 'Celery needs an extra. In Stillframe\'s folder, run: pip install ".[celery]"'
            )
        url = os.environ.get(VARIABLE) or settings.broker
        if not _is_redis(url):
            raise Invalid(
                "bad_settings",
                f"Celery needs a broker. Set {VARIABLE}, or broker under [workers], to redis://HOST:PORT/NUMBER "
                "or rediss://, with any password percent-encoded.",
            )
        # A queue for each store, so that no worker takes a step whose files it cannot see.
        store = hashlib.sha256(os.fsencode(project.store.storage.address)).hexdigest()[:12]
        return cls(url, settings, f"stillframe-{store}")

    @property
    def place(self) -> str:
        """The address without its credentials."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def reply_seconds(self) -> float:
        return min(_MOST_SECONDS_FOR_A_REPLY, self.settings.lost_after_seconds / 2)

    def celery_app(self) -> Any:
        from celery import Celery  # type: ignore[import-untyped]

        return Celery("dagster", backend=self.url, config_source=self._celery_settings())

    def _celery_settings(self) -> dict[str, Any]:
        return {
            # Unlike broker_url, these do not yield to a CELERY_BROKER_URL that is meant for another program.
            "broker_read_url": self.url,
            "broker_write_url": self.url,
            "task_default_queue": self.queue,
            # Together, these keep a busy worker from reserving a step that an idle one could take.
            "task_acks_late": True,
            "worker_prefetch_multiplier": 1,
            # The run tries a lost step again, and counts. Celery would repeat it for ever if it kills its process.
            "task_reject_on_worker_lost": False,
            "task_time_limit": self.settings.step_timeout_seconds,
            # A new process for each step gives its memory back, and reads the project as it is now.
            "worker_max_tasks_per_child": 1,
            # Dagster prints its own log, with levels and times.
            "worker_redirect_stdouts": False,
            "broker_connection_retry_on_startup": True,
            "broker_connection_max_retries": None,
            "worker_cancel_long_running_tasks_on_connection_loss": False,
            "broker_transport_options": {
                # Redis hands a step out again after this long, even if it is still running.
                "visibility_timeout": 2 * self.settings.step_timeout_seconds,
                "socket_timeout": self.reply_seconds,
                "socket_connect_timeout": self.reply_seconds,
                "max_retries": 1,
            },
            "redis_socket_timeout": self.reply_seconds,
            "redis_socket_connect_timeout": self.reply_seconds,
        }

    def require_reachable(self) -> None:
        from kombu.exceptions import KombuError
        from redis import RedisError

        try:
            with self.celery_app() as app, app.connection_for_write() as connection:
                connection.connect()
                # This checks the address's options, without connecting.
                app.backend.as_uri()
        except (KombuError, RedisError, ValueError, TypeError) as error:
            raise NotCompleted(
                "broker_unavailable",
                f"{self.trouble(error)} Start it, or check {VARIABLE} and broker under [workers].",
            ) from None

    def trouble(self, error: Exception) -> str:
        return f"Redis at {self.place} cannot be used: {' '.join(str(error).split()).rstrip('.')}."


def _is_redis(url: str) -> bool:
    try:
        parts = urlsplit(url)
        is_database = parts.path in ("", "/") or parts.path[1:].isdecimal()
        return (
            parts.scheme in ("redis", "rediss") and bool(parts.hostname) and parts.port != 0 and is_database
        )
    except ValueError:
        return False
