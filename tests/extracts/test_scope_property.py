"""A marketplace with every way that scope can reach a table, against filtering in plain Python."""

import random as randomness
from collections import Counter

import apsw
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from snapshot_builder.build import layers, touched
from tests.projects import as_csv, new_project, write

CONTRACT = """
name: market
time_zone: UTC
daily_cutoff: "00:00"
scope: [region, seller]
sources:
  sold:
    id: id
    time: at
    entity: [order_no]
    calendar: none
    fields:
      id: integer
      at: timestamp
      order_no: integer
      region: {type: text, optional: true}
      seller: {type: integer, optional: true}
      amount: integer
tables:
  items:
    grain: one item
    sql: SELECT order_no, id, region, seller, amount FROM sold
    key: [order_no, id]
    scope: {region: region, seller: seller}
    references: {order: {table: orders, columns: order_no}}
    indexes: [[amount]]
    columns:
      order_no: integer
      id: integer
      region: {type: text, nullable: true}
      seller: {type: integer, nullable: true}
      amount: {type: integer, measure: true}
  orders:
    grain: one order
    sql: SELECT order_no, count(*) AS size, sum(amount) AS total FROM sold GROUP BY order_no
    key: order_no
    scope: {region: {children: items.order}, seller: {children: items.order}}
    columns: {order_no: integer, size: integer, total: {type: integer, measure: true}}
  payments:
    grain: one payment
    sql: SELECT order_no, id AS file_index FROM sold WHERE amount % 2 = 0
    key: [order_no, file_index]
    scope: {region: {parent: order}, seller: {parent: order}}
    references: {order: {table: orders, columns: order_no}}
    columns: {order_no: integer, file_index: integer}
  regional:
    grain: one region
    sql: SELECT region, sum(amount) AS "a.b" FROM sold GROUP BY region
    scope: {region: region, seller: restricted}
    columns: {region: {type: text, nullable: true}, a.b: integer}
  sizes:
    grain: one size of order
    sql: SELECT DISTINCT size FROM orders
    scope: public
    columns: {size: integer}
"""
REGIONS, SELLERS = ["", "*x", "east", "north", "west", "Éire", "東"], ["", -1, 0, 2, 10, 2**62]
_draw = randomness.Random(7)
ITEMS = [
    {
        "id": n,
        "order_no": _draw.randrange(50),
        "region": _draw.choice(REGIONS),
        "seller": _draw.choice(SELLERS),
        "amount": _draw.randrange(9),
    }
    for n in range(120)
]
ROLE = {
    "tables": {
        "items": "*",
        "orders": ["order_no", "size", "total"],
        "payments": "*",
        "regional": "*",
        "sizes": "*",
    }
}


def values_of(known):
    return st.just("*") | st.lists(st.sampled_from(known), min_size=1, max_size=3)


GRANTS = st.lists(
    st.fixed_dictionaries(
        {"region": values_of([*REGIONS[1:], "mid"]), "seller": values_of([*SELLERS[1:], 5])}
    ),
    min_size=1,
    max_size=3,
)
# Each is valid on its own, and none is a wrong answer that the guard would refuse.
SELECTS = st.sampled_from(
    [
        "SELECT * FROM items WHERE {test}",
        "SELECT region, count(*), sum(amount) FROM items WHERE {test} OR 1 GROUP BY 1",
        "SELECT o.size, i.id FROM orders o LEFT JOIN items i ON i.order_no = o.order_no AND {test}",
        "SELECT order_no FROM orders EXCEPT SELECT order_no FROM items WHERE {test}",
        "SELECT id, (SELECT count(*) FROM payments p WHERE p.order_no = items.order_no) FROM items WHERE {test}",
        "WITH t AS (SELECT *, rank() OVER (ORDER BY amount) AS r FROM items) SELECT id, r FROM t WHERE {test}",
        "SELECT count(*) FROM items NATURAL JOIN orders WHERE size IN (SELECT size FROM sizes) AND {test}",
    ]
)
TESTS = st.sampled_from(
    ["1", "region IS NULL", "seller <> 2", "region = 'west'", "amount > 4", "seller IS NOT 10"]
)


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    with (
        pytest.MonkeyPatch.context() as patch,
        new_project(tmp_path_factory.mktemp("scope") / "m", CONTRACT) as project,
    ):
        patch.setattr(layers, "PART_ROWS", 16)
        patch.setattr(layers, "GROUP_ROWS", 4)
        patch.setattr(touched, "MOST_CHANGED", 100)
        # In three deliveries, so that rows lie in several layers and some are superseded.
        for number, items in enumerate([ITEMS[:105], ITEMS[105:116], ITEMS[116:]]):
            rows = [item | {"at": "2026-01-01T00:00:00Z"} for item in items]
            project.ingest(
                write(project, f"{number}.csv", as_csv(rows, list(rows[0]))), complete_through="2026-01-02"
            )
            manifest = project.build("2026-01-02").manifest
        assert manifest.tables["orders"].removed
        assert manifest.row_counts["orders"] == len({item["order_no"] for item in ITEMS})
        yield project


def grant(project, grants, role=ROLE):
    write(
        project,
        "policy.yaml",
        yaml.safe_dump({"roles": {"r": role}, "users": {"u": {"role": "r", "grants": grants}}}),
    )


def expected_tables(grants):
    def allowed(item, among=grants):
        return any(all(g[name] == "*" or item[name] in g[name] for name in g) for g in among)

    def null(value):
        return None if value == "" else value

    seen = {item["order_no"] for item in ITEMS if allowed(item)}
    sizes, totals, regional = Counter(), Counter(), Counter()
    for item in ITEMS:
        sizes[item["order_no"]] += 1
        totals[item["order_no"]] += item["amount"]
        regional[item["region"]] += item["amount"]
    tables = {
        "items(order_no, id, region, seller, amount)": [
            (i["order_no"], i["id"], null(i["region"]), null(i["seller"]), i["amount"])
            for i in ITEMS
            if allowed(i)
        ],
        "orders(order_no, size, total)": [(order, sizes[order], totals[order]) for order in seen],
        "payments(order_no, file_index)": [
            (i["order_no"], i["id"]) for i in ITEMS if i["order_no"] in seen and i["amount"] % 2 == 0
        ],
        "sizes(size)": [(size,) for size in set(sizes.values())],
    }
    if unlimited := [g for g in grants if g["seller"] == "*"]:
        tables['regional(region, "a.b")'] = [
            (null(r), total) for r, total in regional.items() if allowed({"region": r}, unlimited)
        ]
    return tables


@pytest.mark.heavy
@given(GRANTS)
def test_an_extract_holds_exactly_the_granted_rows(market, grants):
    grant(market, grants)
    path = market.folder / "out.sqlite"
    result = market.extract(user="u", out=path)
    expected = {name.partition("(")[0]: Counter(rows) for name, rows in expected_tables(grants).items()}
    assert [name for name in result.tables if not name.startswith("authorized_")] == [
        name for name in ROLE["tables"] if name in expected
    ]
    database = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READONLY)
    assert {name: Counter(database.execute(f"SELECT * FROM {name}")) for name in expected} == expected
    database.close()


@pytest.mark.heavy
@given(GRANTS, SELECTS, TESTS)
def test_a_query_equals_plain_sqlite_on_filtered_rows(market, grants, select, test):
    grant(market, grants)
    plain = apsw.Connection(":memory:")
    for definition, rows in expected_tables(grants).items():
        plain.execute(f"CREATE TABLE {definition}")
        plain.executemany(
            f"INSERT INTO {definition} VALUES ({','.join('?' * (definition.count(',') + 1))})", rows
        )
    result = market.query(select.format(test=test), user="u")
    assert result.error is None
    assert Counter(map(tuple, result.rows)) == Counter(plain.execute(select.format(test=test)))


@pytest.mark.heavy
@given(GRANTS)
def test_the_authorized_relation_lists_granted_values_and_under_a_star_those_in_the_data(market, grants):
    grant(market, grants)
    expected = set()
    for each in grants:
        items = [
            item for item in ITEMS if all(each[name] == "*" or item[name] in each[name] for name in each)
        ]
        if each["seller"] == "*":
            expected |= {(item["region"], item["seller"]) for item in items}
        else:
            regions = {item["region"] for item in items} if each["region"] == "*" else each["region"]
            expected |= {(region, seller) for region in regions for seller in each["seller"]}
    rows = market.query("SELECT region, seller FROM authorized_seller", user="u").rows
    assert sorted(map(tuple, rows)) == sorted(pair for pair in expected if "" not in pair)


def test_a_shared_rows_measures_must_be_granted_by_name(market):
    grant(market, [{"region": "*", "seller": [2]}], {"tables": "*"})
    assert market.query("SELECT total FROM orders", user="u").outcome == "denied"
    assert market.query("SELECT size FROM orders", user="u").outcome == "ok"
    grant(market, [{"region": "*", "seller": "*"}], {"tables": "*"})
    assert market.query("SELECT total FROM orders", user="u").outcome == "ok"
