import gc
import json
import os
import shutil
from contextlib import ExitStack, closing
from itertools import count

import pytest
from hypothesis import settings

import stillframe
from query_runtime.sandbox.pool import SandboxPool
from stillframe.cli.main import run
from tests.projects import CUTOFF, EVENTS, new_orders, new_project
from tests.shared_sandbox import SharedPools

# Container images often set this. Each process that a test starts would then compile the whole project again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# As in the program itself: imports and collecting make many objects, and little garbage.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.register_profile("thorough", deadline=None, database=None, max_examples=2000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


def pytest_configure(config):
    config.addinivalue_line("markers", "heavy: is slow, or needs programs that .ci/run installs")
    config.addinivalue_line("markers", "own_sandbox: its projects start and end their own sandbox workers")


def pytest_collection_finish():
    # Otherwise each full collection of garbage walks every test and imported library again.
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("heavy") and not os.environ.get("STILLFRAME_TEST_HEAVY"):
        pytest.skip("heavy: set STILLFRAME_TEST_HEAVY=1, as .ci/run does after installing what it needs")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    for name in ("STILLFRAME_STORE", "STILLFRAME_PROJECT", "DAGSTER_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session", autouse=True)
def _shared_sandbox():
    with closing(SharedPools()) as pools, pytest.MonkeyPatch.context() as patch:
        patch.setattr("stillframe.project.base.SandboxPool", pools)
        yield


@pytest.fixture(autouse=True)
def _own_sandbox(request, monkeypatch):
    if request.node.get_closest_marker("own_sandbox"):
        monkeypatch.setattr("stillframe.project.base.SandboxPool", SandboxPool)


@pytest.fixture
def orders(tmp_path):
    """The example project with nothing ingested."""
    with new_orders(tmp_path / "orders") as project:
        yield project


@pytest.fixture(scope="session")
def _built_once(tmp_path_factory):
    with new_orders(tmp_path_factory.mktemp("built") / "orders") as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
    return project.folder


@pytest.fixture
def built(_built_once, tmp_path):
    """The example project with its events, and the snapshot of 8 September."""
    with stillframe.open(shutil.copytree(_built_once, tmp_path / "orders")) as project:
        yield project


@pytest.fixture
def make_project(tmp_path):
    """Make a project from the text of its contract and policy."""
    with ExitStack() as projects:
        numbers = count()

        def make(contract, policy=None, **files):
            folder = tmp_path / f"project{next(numbers)}"
            return projects.enter_context(new_project(folder, contract, policy, **files))

        yield make


@pytest.fixture
def cli(capsys):
    """Run a command in this process. Return its exit status and its JSON, or with text=True all it printed."""

    def run_command(project, *words, text=False):
        folder = ["-p", str(getattr(project, "folder", project))] if project else []
        capsys.readouterr()
        status = run([*folder, *map(str, words), *([] if text else ["--json"])])
        out, err = capsys.readouterr()
        return status, out + err if text else json.loads(out)

    return run_command
