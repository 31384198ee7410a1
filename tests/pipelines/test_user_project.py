"""A user's own Dagster project, through `dg` and Dagster's default executor."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import dagster as dg
import pytest

import stillframe
from tests.places import REPOSITORY
from tests.projects import EVENTS, example_events, new_orders

pytestmark = pytest.mark.heavy
# The user's package has the name that Stillframe's folder has in a checkout.
FILES = {
    "pyproject.toml": """
        [project]
        name = "pipelines"
        version = "1"

        [tool.dg]
        directory_type = "project"

        [tool.dg.project]
        root_module = "pipelines"

        [tool.dg.cli]
        telemetry = {enabled = false}
        suppress_warnings = ["project_and_activated_venv_mismatch"]
    """,
    "src/pipelines/__init__.py": "",
    "src/pipelines/defs/__init__.py": "",
    "src/pipelines/definitions.py": """
        from pathlib import Path
        import dagster as dg

        @dg.definitions
        def defs():
            return dg.load_from_defs_folder(path_within_project=Path(__file__).parent)
    """,
    "src/pipelines/defs/assets.py": f"""
        import dagster as dg
        import pandas as pd
        from stillframe.dagster import StillframeResource

        @dg.asset(kinds={{"pandas"}})
        def raw_orders():
            return pd.read_csv({str(EVENTS)!r}, dtype=str)

        @dg.asset(deps=[["sales", "orders", "orders"]], kinds={{"pandas"}})
        def order_report(context: dg.AssetExecutionContext, shop: StillframeResource):
            return dg.MaterializeResult(metadata={{"orders": len(shop.table(context, "orders").to_pandas())}})

        ingest = dg.define_asset_job("ingest", ["raw_orders"])
    """,
}
SHOP = """
  deps:
    events: [raw_orders]
  readers:
    shop: support-t2
  translation:
    key_prefix: sales
    group_name: "sales_{{ node.kind }}s"
    owners: ["team:sales"]
"""
EXAMPLE = """
  name: spares
  partitioned: false
post_processing:
  assets:
    - attributes: {tags: {tier: trial}}
"""


def scaffold(root, run):
    """Make the project, with one component for a folder of its own and one for the example."""
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))
    with new_orders(root / "shop") as shop:
        (shop.folder / "inbox" / "events.csv").unlink()
    for name, options, more in (("shop", ["--project-path", "shop"], SHOP), ("spares", [], EXAMPLE)):
        run("scaffold", "defs", "stillframe.dagster.StillframeComponent", name, *options)
        file = root / "src" / "pipelines" / "defs" / name / "defs.yaml"
        file.write_text(file.read_text().rstrip() + more)


def test_a_scaffolded_project_goes_from_a_frame_to_a_downstream_asset(tmp_path):
    root, home = tmp_path / "acme", tmp_path / "home"
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    variables = {
        "DAGSTER_HOME": str(home),
        "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0",
        # The user's package comes last, as when both are editable installs.
        "PYTHONPATH": os.pathsep.join([str(REPOSITORY), str(root / "src")]),
    }

    def run(*words):
        program = Path(sys.executable).with_name("dg")
        done = subprocess.run(
            [program, *words], cwd=root, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    scaffold(root, run)
    listed = json.loads(run("list", "defs", "--json"))
    assets = {each["asset_key"]: each for each in listed["assets"]}
    assert assets["sales/orders/validated_events"]["dependency_keys"] == ["raw_orders"]
    table = assets["sales/orders/orders"]
    assert (table["group_name"], table["owners"]) == ("sales_tables", [{"team": "sales"}])
    assert "tier" in str(assets["spares/order_lines"]["tags"])
    assert {"ingest", "orders_ingest", "spares_ingest"} <= {each["name"] for each in listed["jobs"]}

    # Each step has a process of its own. Forking them saves half a minute of imports.
    forked = {
        "multiprocess": {
            "start_method": {"forkserver": {"preload_modules": ["stillframe.dagster", "pandas"]}}
        }
    }
    config = json.dumps({"execution": {"config": forked}})
    run("launch", "--assets", '+key:"order_report"', "--partition", "2026-09-08", "--config-json", config)
    with dg.DagsterInstance.from_config(str(home)) as instance, stillframe.open(root / "shop") as shop:
        made = instance.get_latest_materialization_event(dg.AssetKey("order_report")).asset_materialization
        (published,) = shop.snapshots.published()
    placed = {
        each["order_id"]
        for each in example_events()
        if (each["type"], each["tenant_id"]) == ("order_placed", "T2")
        and each["occurred_at"] < "2026-09-08T01"
    }
    assert made.metadata["orders"].value == len(placed) > 0
    assert made.metadata["stillframe/snapshot"].value == published.snapshot
