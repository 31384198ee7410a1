import shutil

import pytest

import stillframe
from tests.erasure.shop import CONTRACT, SUBJECTS, fill
from tests.projects import new_project


@pytest.fixture(scope="session")
def filled(tmp_path_factory):
    """The folder of the shop before any erasure, and the ids of its requests."""
    with new_project(tmp_path_factory.mktemp("erasure") / "shop", CONTRACT + SUBJECTS) as project:
        return project.folder, fill(project)


@pytest.fixture
def shop(filled, tmp_path):
    with stillframe.open(shutil.copytree(filled[0], tmp_path / "shop")) as project:
        yield project


@pytest.fixture
def asked(filled):
    return filled[1]
