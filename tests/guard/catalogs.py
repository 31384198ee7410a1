"""The catalogs that the guard's tests check against, by the name of a user."""

from functools import cache
from pathlib import Path

import yaml

from query_runtime.catalog import Catalog
from snapshot_builder.spec.contract import Contract
from snapshot_builder.spec.contract_file import load_contract
from snapshot_builder.spec.grants import Access
from tests.places import EXAMPLE

HERE = Path(__file__).parent
RENTAL_GRANTS = {"clerk": {"store_id": (1,)}, "owner": {"store_id": "*"}}


def read_yaml(path):
    return yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@cache
def example_contract():
    return load_contract(EXAMPLE)


def contract_of(tables, scope=(), time_zone="UTC"):
    """Make a contract of these tables. The guard reads nothing of its sources."""
    return Contract(
        name="test",
        time_zone=time_zone,
        daily_cutoff="09:00",
        scope=scope,
        sources=example_contract().sources,
        tables=tables,
    )


def catalog_of(contract, grants=({},), tables="*", integer_ranges=None):
    granted = dict.fromkeys(contract.tables, "*") if tables == "*" else tables
    columns = {
        name: tuple(contract.tables[name].columns if listed == "*" else listed)
        for name, listed in granted.items()
    }
    return Catalog(contract, Access(tuple(grants), columns), integer_ranges or {})


@cache
def catalog_for(user):
    if user in RENTAL_GRANTS:
        return catalog_of(contract_of(**read_yaml(HERE / "rentals.yaml")), [RENTAL_GRANTS[user]])
    policy = read_yaml(EXAMPLE / "policy.yaml")
    entry = policy["users"][user]
    grants = [
        {dimension: _as_values(values) for dimension, values in each.items()} for each in entry["grants"]
    ]
    return catalog_of(example_contract(), grants, policy["roles"][entry["role"]]["tables"])


def _as_values(values):
    return values if values == "*" else tuple(values) if isinstance(values, list) else (values,)
