import os
from contextlib import ExitStack

import pytest

from tests.buckets import BUCKET, CREDENTIALS, proxy_to, seaweed
from tests.projects import new_orders


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture
def proxy(s3):
    with proxy_to(s3.port) as server:
        yield server


@pytest.fixture
def machine(proxy, tmp_path, monkeypatch):
    """Make a project folder that shares nothing with the others but a prefix of the bucket."""
    address = f"s3://{BUCKET}/{os.urandom(4).hex()}"
    for name, value in {
        **CREDENTIALS,
        "AWS_ENDPOINT_URL": proxy.endpoint,
        "STILLFRAME_STORE": address,
    }.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as projects:

        def make(name, settings=""):
            with new_orders(tmp_path / name) as project:
                (project.folder / "stillframe.toml").write_text(settings)
            return projects.enter_context(type(project)(project.folder))

        yield make
