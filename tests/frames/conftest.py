import pytest

from tests.frames import sales
from tests.projects import new_project

SETTINGS = {"stillframe.toml": "[limits]\nmax_rows = 100\nmax_export_rows = 200000\nmax_export_mib = 16\n"}


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    """Three sales, at two cutoffs, and results of at most 100 rows."""
    folder = tmp_path_factory.mktemp("frames") / "shop"
    with new_project(folder, sales.contract(), sales.POLICY, **SETTINGS) as project:
        project.ingest(sales.table(), name="first", complete_through=sales.CUTOFF)
        project.build("2026-03-03")
        project.build(sales.CUTOFF)
        yield project
