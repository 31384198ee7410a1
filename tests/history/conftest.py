import pytest

from tests.history.branches import CUTOFF, contract, deliver, policy


@pytest.fixture
def shop(make_project):
    """Make the project, with one sale in A and one in B, and build it."""

    def make(whole=None, rows=((1, "A", 100), (2, "B", 777)), **files):
        project = make_project(whole or contract(), policy(), **files)
        deliver(project, "first.csv", *rows)
        project.build(CUTOFF)
        return project

    return make
