"""Where a drafted contract proves nothing, the caller's extract settles whether a query is right."""

import re

import pytest

import stillframe
from query_runtime.sandbox.pool import SandboxPool
from stillframe.from_database import start_from_database
from tests.databases.originals import answer_and_original, run_in_sqlite
from tests.places import public_data

SHOP = """
CREATE TABLE orders (id INTEGER, customer TEXT, city TEXT, freight INTEGER, placed TEXT);
INSERT INTO orders VALUES (1, 'Ann', 'Oslo', 10, '2025-01-31 08:00:00'), (2, 'Ann', 'Oslo', 10, '2025-02-03 09:00:00'),
    (3, 'Bo', 'Oslo', 0, '2025-02-04 09:00:00'), (4, 'Bo', 'Rome', 7, '2025-03-01 00:00:00');
CREATE TABLE lines (order_id INTEGER, sku TEXT, qty INTEGER, packs INTEGER, PRIMARY KEY (order_id, sku));
INSERT INTO lines VALUES (1, 'a', 4, 2), (1, 'b', 6, 3), (2, 'a', 3, 3), (3, 'a', 5, 2), (3, 'b', 1, 1);
CREATE TABLE prices (sku TEXT, cents INTEGER);
INSERT INTO prices VALUES ('a', 100), ('b', 250);
CREATE TABLE quotes (id INTEGER, price TEXT);
INSERT INTO quotes VALUES (1, '3.50'), (2, '-2'), (3, '1,250.00');
CREATE TABLE returns (order_id INTEGER, note TEXT);
INSERT INTO returns VALUES (1, 'late'), (NULL, 'unknown')
"""
JOINED = "FROM orders o JOIN lines l ON l.order_id = o.id"
# A rule, a query that breaks it on this data, and a neighbour that does not.
CASES = [
    ("text_as_number", "SELECT sum(price) FROM quotes", "SELECT avg(price * 2) FROM quotes WHERE id < 3"),
    ("fan_out", f"SELECT sum(freight) {JOINED}", f"SELECT sum(freight) {JOINED} WHERE o.id > 1"),
    (
        "fan_out",
        f"SELECT avg(freight) {JOINED} WHERE o.id > 1",
        f"SELECT sku, avg(freight) {JOINED} GROUP BY 1",
    ),
    (
        "fan_out",
        "SELECT sum(cents) FROM lines JOIN prices USING (sku)",
        "SELECT sum(qty * cents) FROM lines JOIN prices USING (sku)",
    ),
    (
        "fan_out",
        f"WITH j(c, f) AS (SELECT customer, freight {JOINED}) SELECT c, sum(f) FROM j GROUP BY c",
        f"WITH j(c, q) AS (SELECT customer, qty {JOINED}) SELECT c, sum(q) FROM j GROUP BY c",
    ),
    (
        "fan_out",
        f"SELECT sum(f) FROM (SELECT sum(freight) f {JOINED} GROUP BY sku)",
        f"SELECT sum(q) FROM (SELECT sum(qty) q {JOINED} GROUP BY customer)",
    ),
    (
        "fan_out",
        f"SELECT sum(sum(freight)) OVER () {JOINED} GROUP BY sku",
        f"SELECT sum(qty) * 1.0 / sum(sum(qty)) OVER () {JOINED} GROUP BY sku",
    ),
    (
        "fan_out",
        "SELECT sum((SELECT freight FROM orders WHERE id = order_id)) FROM lines",
        "SELECT sum((SELECT sum(qty) FROM lines WHERE id = order_id)) FROM orders",
    ),
    (
        "distinct_measure",
        f"SELECT sum(DISTINCT freight) {JOINED}",
        f"SELECT sum(DISTINCT freight) {JOINED} WHERE o.id > 1",
    ),
    (
        "arbitrary_row",
        "SELECT customer, city, count(*) FROM orders GROUP BY 1",
        "SELECT customer, city, count(*) FROM orders GROUP BY 1 HAVING sum(freight) > 10",
    ),
    (
        "arbitrary_row",
        "SELECT id FROM orders WHERE city = (SELECT city FROM orders WHERE customer = 'Bo')",
        "SELECT id FROM orders WHERE city = (SELECT city FROM orders WHERE customer = 'Ann')",
    ),
    (
        "null_comparison",
        "SELECT id FROM orders WHERE id NOT IN (SELECT order_id FROM returns)",
        "SELECT id FROM orders WHERE id NOT IN (SELECT order_id FROM returns WHERE note = 'late')",
    ),
    ("integer_division", "SELECT qty / packs FROM lines", "SELECT qty / packs FROM lines WHERE order_id < 3"),
    (
        "timestamp_format",
        "SELECT count(*) FROM orders WHERE placed BETWEEN '2025-01-01' AND '2025-01-31'",
        "SELECT count(*) FROM orders WHERE placed BETWEEN '2025-02-01' AND '2025-02-28'",
    ),
    (
        "timestamp_format",
        "SELECT count(*) FROM orders WHERE placed >= '2025-01-31T07:00:00'",
        "SELECT sku, count(DISTINCT order_id) FROM lines GROUP BY sku",
    ),
]


def drafted(folder, path):
    start_from_database(folder / "project", path)
    return stillframe.open(folder / "project")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data_decides")
    path = run_in_sqlite(folder / "shop.sqlite", SHOP)
    with drafted(folder, path) as project:
        yield project, path


def assert_right(project, path, sql):
    found, original = answer_and_original(project, path, sql)
    assert found == original
    assert project.query(sql, user="owner").notices == []


@pytest.mark.parametrize(("rule", "wrong", "right"), CASES)
def test_refused_only_where_it_is_wrong(shop, rule, wrong, right):
    result = shop[0].query(wrong, user="owner")
    assert (result.outcome, result.error.code, result.rows) == ("rejected", rule, None)
    assert_right(*shop, right)
    found, original = answer_and_original(*shop, wrong, allow=[rule])
    assert found == original


def test_a_finding_is_remembered_for_its_values(shop, monkeypatch):
    ran, run = [], SandboxPool.run
    monkeypatch.setattr(SandboxPool, "run", lambda *arguments: (ran.append(1), run(*arguments))[1])
    sql = "SELECT qty / packs AS each FROM lines WHERE order_id <= :last"
    outcomes = [shop[0].query(sql, user="owner", params={"last": last}).outcome for last in (2, 3, 2, 3)]
    assert (outcomes, len(ran)) == (["ok", "rejected"] * 2, 4 + 2)
    sql = "SELECT count(*) FROM orders WHERE placed <= :day"
    days = ("2025-01-31", "2025-01-30", "31/01/2025", "2025-01-31 09:00:00")
    assert [shop[0].query(sql, user="owner", params={"day": day}).rows for day in days] == [
        None,
        [[0]],
        None,
        [[1]],
    ]


def test_the_rewrites_can_be_pasted(shop):
    project, _ = shop
    join = "JOIN lines l ON l.order_id = o.id"
    message = project.query(f"SELECT sum(freight) FROM orders o {join}", user="owner").error.message
    rewrites = re.findall("`((?:WHERE|JOIN) .*?)`", message)
    assert len(rewrites) == 2
    for rewrite in rewrites:
        assert project.query(f"SELECT sum(freight) FROM orders o {rewrite}", user="owner").rows == [[20]]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [
        (
            "chinook",
            "SELECT sum(Total) FROM Invoice JOIN InvoiceLine USING (InvoiceId)",
            "SELECT BillingCountry, sum(Quantity) FROM Invoice JOIN InvoiceLine USING (InvoiceId) GROUP BY 1",
        ),
        (
            "northwind",
            'SELECT ShipCountry, avg(Freight) FROM Orders JOIN "Order Details" USING (OrderID) GROUP BY 1',
            'SELECT ProductID, sum(Quantity) FROM Orders JOIN "Order Details" USING (OrderID) GROUP BY 1',
        ),
    ],
)
def test_fan_out_on_public_drafts(tmp_path, name, wrong, right):
    path = public_data(name) / f"{name}.sqlite"
    with drafted(tmp_path, path) as project:
        assert project.query(wrong, user="owner").error.code == "fan_out"
        assert_right(project, path, right)


def test_check_names_the_reports_that_are_stopped(built, cli):
    def add_report(name, sql):
        (built.folder / "reports" / f"{name}.yaml").write_text(f"title: T\ndefinition: D\nsql: {sql}\n")

    add_report("shares", "SELECT shipped_qty / ordered_qty FROM order_lines")
    add_report("whole", "SELECT ordered_qty * line_id / line_id FROM order_lines")
    assert list(cli(built, "check")[1]["stopped_reports"]) == ["shares"]
    add_report("misspelt", "SELECT count(*) FROM orders WHERE status <> 'canceled'")
    add_report("never", "SELECT count(*) FROM orders WHERE promised_at = NULL")
    status, said = cli(built, "check", text=True)
    assert (status, re.findall(r"The report (\w+)", said)) == (1, ["misspelt", "never"])
