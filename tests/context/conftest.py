import shutil
from contextlib import ExitStack

import pytest

import stillframe
from tests.context.catalogs import SHOP, from_script
from tests.projects import CUTOFF, EVENTS, new_orders


def _describe(contract):
    contract["scope"] = ["depot_id"]
    tables = contract["tables"]
    for table in tables.values():
        table["scope"] = "public"
    tables["clients"]["scope"] = {"depot_id": "depot_id"}
    tables["clients"]["description"] = "Firms that buy from us. They are graded in secret_rating."
    tables["clients"]["columns"]["company"] = {"type": "text", "show_values": True}
    tables["k7"]["description"] = "每个仓库的库存数量"
    tables["k8"]["columns"]["w"] = {"type": "text", "values": {"frozen": "", "chilled": ""}}
    contract["glossary"] = {"wetness": {"definition": "The rainfall of a day.", "synonyms": ["damp"]}}


@pytest.fixture(scope="session")
def _shop_folder(tmp_path_factory):
    policy = {
        "roles": {
            "all": {"tables": "*"},
            "clerk": {
                "tables": {"clients": ["client_id", "company", "depot_id"], "invoices": "*", "products": "*"}
            },
        },
        "users": {
            "owner": {"role": "all", "grants": [{"depot_id": "*"}]},
            "leeds": {"role": "clerk", "grants": [{"depot_id": 1}]},
        },
    }
    with from_script(tmp_path_factory.mktemp("context") / "shop", SHOP, _describe, policy) as project:
        return project.folder


@pytest.fixture(scope="session")
def shop(_shop_folder, tmp_path_factory):
    """Thirteen tables, for tests that change nothing."""
    with stillframe.open(
        shutil.copytree(_shop_folder, tmp_path_factory.mktemp("context") / "shop")
    ) as project:
        yield project


@pytest.fixture
def own_shop(_shop_folder, tmp_path):
    """Open a copy of the shop with some [context] settings. Each call opens the same folder anew."""
    folder = shutil.copytree(_shop_folder, tmp_path / "shop")
    with ExitStack() as projects:

        def open_with(settings='embeddings = ""'):
            (folder / "stillframe.toml").write_text(f"[context]\n{settings}\n")
            return projects.enter_context(stillframe.open(folder))

        yield open_with


@pytest.fixture(scope="session")
def _example_folder(tmp_path_factory):
    with new_orders(tmp_path_factory.mktemp("context") / "orders") as project:
        project.ingest(EVENTS)
        project.build(CUTOFF)
        return project.folder


@pytest.fixture
def example(_example_folder, tmp_path):
    """A copy of the built example, which is quicker than building it."""
    with stillframe.open(shutil.copytree(_example_folder, tmp_path / "orders")) as project:
        yield project
