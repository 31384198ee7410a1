import pytest

from tests.past.rentals import MARCH, POLICY, contract, dump


@pytest.fixture
def make_shop(make_project):
    """Make the shop with some changes to its contract, and with one dump wound back to March."""

    def make(files=None, **changes):
        project = make_project(contract(**changes), POLICY, **files or {})
        dump(project)
        project.build(MARCH)
        return project

    return make


@pytest.fixture
def shop(make_shop):
    return make_shop()
