import pytest

from tests.projects import new_orders
from tests.servers import serving, with_history


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The example with its three snapshots, served. A test that edits its files puts them back."""
    with (
        new_orders(tmp_path_factory.mktemp("served") / "orders") as project,
        serving(with_history(project)) as running,
    ):
        yield running


@pytest.fixture
def policy(server):
    path = server.project.folder / "policy.yaml"
    text = path.read_text()
    yield path
    path.write_text(text)
