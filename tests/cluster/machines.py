"""Redis, workers and Dagster runs as processes on loopback, each with a project folder of its own."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import dagster as dg
import psutil
import redis
from stillframe.dagster.cluster.broker import Broker

from tests.buckets import free_ports, proxy_to
from tests.pipelines import large
from tests.places import REPOSITORY, need

PASSWORD = "not-for-the-log"
# Only a test that fails waits this long.
PATIENCE_SECONDS = 150


def wait_for(found):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := found()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return result


class Process:
    def __init__(self, log, command, **environment):
        self.log = log
        with log.open("w") as output:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                cwd=log.parent,
                stdout=output,
                stderr=output,
                env=os.environ | {name: str(value) for name, value in environment.items()},
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def children(self):
        return psutil.Process(self.popen.pid).children(recursive=True) if self.popen.poll() is None else []

    def kill(self):
        children = self.children()
        self.popen.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        self.popen.wait()


class Redis(Process):
    def __init__(self, folder, port=None):
        need(shutil.which("redis-server"), "needs the program redis-server")
        self.port = port = port or free_ports(1)[0]
        options = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", PASSWORD]
        super().__init__(folder / "redis.log", ["redis-server", *options])
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{port}/0"

    def answers(self):
        with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return client.ping()

    def queued(self, project):
        """Count the steps that wait, or that a worker has taken and not finished."""
        with redis.Redis.from_url(self.url) as client:
            queues = client.keys(f"{Broker.of(project).queue}*")
            return sum(map(client.llen, queues)) + client.hlen("unacked")

    def listeners(self):
        """Count the workers that wait for a step."""
        with redis.Redis.from_url(self.url) as client:
            return sum(each["cmd"] == "brpop" for each in client.client_list())


class Run(Process):
    """Materialize assets with Dagster's own command."""

    def __init__(self, project, instance, assets, module="stillframe.dagster.definitions", **environment):
        self._instance, self._earlier = instance, set(instance.get_run_ids())
        words = [
            "asset",
            "materialize",
            "-m",
            module,
            "-d",
            REPOSITORY,
            "--partition",
            large.DAY,
        ]
        super().__init__(
            project.folder.parent / f"run{len(self._earlier)}.log",
            [sys.executable, "-m", "dagster", *words, "--select", ",".join(f"orders/{a}" for a in assets)],
            STILLFRAME_PROJECT=project.folder,
            DAGSTER_HOME=instance.root_directory,
            **environment,
        )

    @property
    def id(self):
        assert set(self._instance.get_run_ids()) - self._earlier, self.log.read_text()
        return next(iter(set(self._instance.get_run_ids()) - self._earlier))

    def succeeds(self):
        self.popen.wait(PATIENCE_SECONDS)
        run = self._instance.get_run_by_id(self.id)
        print(self.log.read_text()[-2000:])
        assert run.is_finished
        return run.is_success

    def retried_in_this_process(self, project):
        job = dg.build_reconstructable_job(large.__name__, "job_of", (str(project.folder), "build_snapshot"))
        return dg.execute_job(
            job,
            self._instance,
            run_config={"execution": {"config": {"in_process": {}}}},
            reexecution_options=dg.ReexecutionOptions.from_failure(self.id, self._instance),
        )

    def events(self):
        return [entry.dagster_event for entry in self._instance.all_logs(self.id) if entry.dagster_event]

    def facts(self, name):
        """List each step with what the executor noted under this name."""
        noted = ((e.step_key, getattr(e.event_specific_data, "metadata", {})) for e in self.events())
        return [(step, metadata[name].value) for step, metadata in noted if step and name in metadata]

    def errors(self, kind):
        return [e.event_specific_data.error.message for e in self.events() if e.event_type_value == kind]

    def all_that_is_shown(self):
        run = self._instance.get_run_by_id(self.id)
        records = [
            run,
            self._instance.get_job_snapshot(run.job_snapshot_id),
            *self._instance.all_logs(self.id),
        ]
        return "".join([*map(dg.serialize_value, records), self.log.read_text()])


@contextmanager
def holding(port, text):
    """A way to the store that holds back the first write to a key with this text, so that its step is under way."""
    with proxy_to(port) as proxy:
        proxy.reached, proxy.released = threading.Event(), threading.Event()

        def meddle(request, send):
            if request.command == "PUT" and text in request.path and not proxy.reached.is_set():
                proxy.reached.set()
                proxy.released.wait(PATIENCE_SECONDS)
            return send()

        proxy.meddle = meddle
        try:
            yield proxy
        finally:
            proxy.released.set()
