import pytest

from tests.identity.company import HEADER, RULES, extend
from tests.identity.issuer import running_issuer
from tests.projects import new_orders, write
from tests.servers import with_history


@pytest.fixture(scope="session")
def _company(tmp_path_factory):
    with new_orders(tmp_path_factory.mktemp("company") / "orders") as project:
        extend(with_history(project), RULES + "users_from: users.csv\n")
        yield project


@pytest.fixture
def company(_company):
    """The example with its three snapshots, rules for claims and an empty table of users."""
    before = {name: (_company.folder / name).read_text() for name in ("policy.yaml", "dataset.yaml")}
    write(_company, "users.csv", HEADER)
    yield _company
    for name, text in before.items():
        if (_company.folder / name).read_text() != text:
            write(_company, name, text)


@pytest.fixture
def issuer():
    with running_issuer() as running:
        yield running
