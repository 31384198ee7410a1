import pytest
import yaml

from tests import reference
from tests.places import CASES
from tests.projects import CUTOFF, HEADER, as_csv, example_events, write

INPUTS = yaml.safe_load((CASES / "inputs.yaml").read_text())


@pytest.mark.heavy
@pytest.mark.parametrize("case", INPUTS, ids=lambda case: case["name"])
def test_one_change_to_the_events(case, orders, cli):
    events = [
        event | case.get("set", {}).get(event["event_id"], {})
        for event in example_events()
        if event["event_id"] not in case.get("drop", ())
    ]
    path = write(orders, "changed.csv", as_csv(events, HEADER.split(",")) + case.get("add", ""))

    _, ingested = cli(orders, "ingest", path, text=True)
    status, built = cli(orders, "build", "--cutoff", CUTOFF, text=True)

    if "names" in case:
        assert status == 1
        assert case["names"] in (ingested + built).replace(str(orders.folder), "")
        assert cli(orders, "snapshots", "list")[1]["snapshots"] == []
    else:
        assert status == 0
        expected = reference.fold(example_events(), CUTOFF)
        assert reference.snapshot_rows(orders, "orders-20260908-shanghai-v1") == expected
