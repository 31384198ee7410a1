import os
import sys
from contextlib import ExitStack

import dagster as dg
import pytest
from stillframe.dagster.local import dagster_home

import stillframe
from tests.buckets import BUCKET, CREDENTIALS, seaweed
from tests.cluster.machines import Process, Redis, Run, wait_for
from tests.pipelines.large import DAY, make_large
from tests.projects import new_orders, write


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


class Cluster:
    """Machines that share a prefix of the bucket, Redis and Dagster's instance, and nothing else."""

    def __init__(self, folder, stack, monkeypatch):
        self._folder, self._stack, self._monkeypatch = folder, stack, monkeypatch

    def set_up(self, *, ingested=True, shards=2, **workers):
        with new_orders(self._folder / "first") as project:
            make_large(project, shards, **workers)
            with (project.folder / "stillframe.toml").open("a") as settings:
                # A step that a test holds back must not give up by itself.
                settings.write("\n[s3]\ntimeout_seconds = 180")
        self.project = self._stack.enter_context(stillframe.open(project.folder))
        self.instance = self._stack.enter_context(dg.DagsterInstance.from_config(str(dagster_home(project))))
        if ingested:
            self.project.ingest(project.folder / "inbox", complete_through=DAY)
        if workers.get("executor") == "celery":
            self.redis = self._stack.enter_context(Redis(self._folder))
            wait_for(self.redis.answers)
            self._monkeypatch.setenv("STILLFRAME_BROKER", self.redis.url)
        return self.project

    def restart_redis(self):
        self.redis.kill()
        self.redis = self._stack.enter_context(Redis(self._folder, self.redis.port))

    def machine(self, name):
        with new_orders(self._folder / name) as project:
            write(project, "stillframe.toml", (self.project.folder / "stillframe.toml").read_text())
        return self._stack.enter_context(stillframe.open(project.folder))

    def worker(self, name, **environment):
        command = [
            sys.executable,
            "-m",
            "stillframe",
            "-p",
            self.machine(name).folder,
            "worker",
            "--name",
            name,
        ]
        return self._listening(name, command, **environment)

    def stock_worker(self):
        """dagster-celery's own worker, which has the project at the same path as the run."""
        url = self.redis.url
        (self._folder / "dagster_celery_config.py").write_text(f"broker_url = result_backend = {url!r}")
        command = [
            sys.executable,
            "-m",
            "celery",
            "-A",
            "dagster_celery.app",
            "worker",
            "-c",
            "2",
            "--without-mingle",
        ]
        return self._listening("stock", command, STILLFRAME_PROJECT=self.project.folder)

    def _listening(self, name, command, **environment):
        before = self.redis.listeners()
        worker = self._stack.enter_context(Process(self._folder / f"{name}.log", command, **environment))
        wait_for(lambda: worker.popen.poll() is not None or self.redis.listeners() > before)
        assert worker.popen.poll() is None, worker.log.read_text()
        return worker

    def materialize(self, *assets, **environment):
        return self._stack.enter_context(Run(self.project, self.instance, assets, **environment))


@pytest.fixture
def cluster(s3, tmp_path, monkeypatch):
    store = {"AWS_ENDPOINT_URL": s3.endpoint, "STILLFRAME_STORE": f"s3://{BUCKET}/{os.urandom(4).hex()}"}
    for name, value in (CREDENTIALS | store).items():
        monkeypatch.setenv(name, value)
    with ExitStack() as stack:
        yield Cluster(tmp_path, stack, monkeypatch)
