"""A real Apache Superset with the client beside it, driven through its API and in a browser. It takes minutes.

Set STILLFRAME_TEST_SUPERSET to its `superset` program, and STILLFRAME_TEST_SCREENSHOTS to a folder to keep pictures.
"""

import json
import os
import shutil
import socket
import subprocess
from collections import defaultdict
from datetime import datetime
from pathlib import Path

import pytest

from shop import NORTH, SALES, UTC

PROGRAM = os.environ.get("STILLFRAME_TEST_SUPERSET")
pytestmark = pytest.mark.skipif(not PROGRAM, reason="set STILLFRAME_TEST_SUPERSET to a `superset` program")
CONFIG = """
SECRET_KEY = "only for this test, which listens on loopback"
TALISMAN_ENABLED = WTF_CSRF_ENABLED = RATELIMIT_ENABLED = False
DATA_CACHE_CONFIG = {"CACHE_TYPE": "SimpleCache", "CACHE_DEFAULT_TIMEOUT": 600}
"""
USERS = {"admin": "Admin", "north": "Alpha", "south": "Alpha", "visitor": "Alpha"}
SET_UP = f"""
from superset.app import create_app
with create_app().app_context():
    from superset import db, security_manager as manager
    for name, role in {USERS}.items():
        roles = [manager.find_role(role), manager.find_role("sql_lab")]
        manager.add_user(name, name.title(), "Shop", name + "@example.com", roles, name)
    db.session.commit()
"""
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
TAKINGS = {
    "expressionType": "SIMPLE",
    "aggregate": "SUM",
    "column": {"column_name": "amount"},
    "label": "Takings",
}


@pytest.fixture(scope="module")
def superset(tmp_path_factory):
    home = tmp_path_factory.mktemp("superset")
    (home / "superset_config.py").write_text(CONFIG)
    settings = {"SUPERSET_HOME": str(home), "SUPERSET_CONFIG_PATH": str(home / "superset_config.py")}
    with socket.create_server(("127.0.0.1", 0)) as listener, (home / "log").open("w") as log:
        options = {
            "env": os.environ | settings | {"PYTHONPATH": ""},
            "stdout": log,
            "stderr": log,
            "cwd": home,
        }
        programs = Path(PROGRAM).parent
        for command in (
            [PROGRAM, "db", "upgrade"],
            [PROGRAM, "init"],
            [programs / "python", "-c", SET_UP],
        ):
            subprocess.run(command, check=True, **options)
        serve = [programs / "gunicorn", f"--bind=fd://{listener.fileno()}", "--threads=6", "--timeout=300"]
        with subprocess.Popen(
            [*serve, "superset.app:create_app()"], pass_fds=[listener.fileno()], **options
        ) as web:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                web.terminate()


class Person:
    def __init__(self, browser, url, name):
        self.name = name
        self.context = browser.new_context(base_url=url, viewport={"width": 1500, "height": 900})
        self.context.set_default_timeout(240_000)
        self.context.request.post("/login/", form={"username": name, "password": name})

    def send(self, path, body=None, method="POST"):
        return self.context.request.fetch(f"/api/v1/{path}", method=method if body else "GET", data=body)

    def call(self, *arguments):
        response = self.send(*arguments)
        assert response.ok, response.text()
        return response.json()

    def rows(self, dataset, **query):
        (result,) = self.call("chart/data", chart_request(dataset, **query))["result"]
        return [tuple(row.values()) for row in result["data"]], bool(result["is_cached"])


def chart_request(dataset, **query):
    return {"datasource": {"id": dataset, "type": "table"}, "queries": [{"row_limit": 1000, **query}]}


def by_month(column, metric=TAKINGS, days="2026-01-01 : 2026-11-01"):
    axis = {"columnType": "BASE_AXIS", "sqlExpression": column, "label": column, "timeGrain": "P1M"}
    filters = [{"col": column, "op": "TEMPORAL_RANGE", "val": days}]
    return {"columns": [axis | {"expressionType": "SQL"}], "metrics": [metric], "filters": filters}


def milliseconds(local):
    return local.replace(tzinfo=UTC).timestamp() * 1000


def expected_months(store):
    totals = defaultdict(int)
    for sale in SALES:
        if sale.store == store and sale.local.year == 2026 and sale.local.month < 11:
            totals[milliseconds(datetime.fromisoformat(f"{sale.local:%Y-%m}-01"))] += sale.amount
    return sorted((month, float(total)) for month, total in totals.items())


@pytest.fixture(scope="module")
def people(superset):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        yield {name: Person(browser, superset, name) for name in USERS}
        browser.close()


@pytest.fixture(scope="module")
def database(people, server):
    tokens = {
        "admin": server.tokens["owner"],
        "north": server.tokens["north"],
        "south": server.tokens["south"],
    }
    settings = {
        "database_name": "Shop",
        "sqlalchemy_uri": f"stillframe://{server.address}",
        "impersonate_user": True,
    }
    settings |= {
        "masked_encrypted_extra": json.dumps({"tokens": tokens}),
        "extra": '{"per_user_caching": true}',
    }
    people["admin"].call("database/test_connection/", settings)
    return people["admin"].call("database/", settings | {"expose_in_sqllab": True})["id"]


@pytest.fixture(scope="module")
def sales(people, database):
    return people["admin"].call("dataset/", {"database": database, "schema": "main", "table_name": "sales"})[
        "id"
    ]


def test_each_user_lists_their_own_tables(people, database, server):
    def names(user, schema):
        listed = people[user].call(f"database/{database}/tables/?q=(schema_name:{schema})")
        return sorted(each["value"] for each in listed["result"])

    assert (names("north", "main"), names("north", "reports")) == (
        ["authorized_store", "items", "sales"],
        ["daily", "large"],
    )
    assert (names("south", "main"), names("south", "reports")) == (["authorized_store", "sales"], ["large"])
    assert people["north"].call(f"database/{database}/table_metadata/?name=items&schema=main")["foreignKeys"]
    assert server.tokens["north"] not in people["admin"].send(f"database/{database}/connection").text()


def test_months_are_local_and_cached_for_each_user(people, sales):
    for is_cached in (False, True):
        for store in ("north", "south"):
            rows, was_cached = people[store].rows(sales, **by_month("sold_at"))
            assert (sorted(rows), was_cached) == (expected_months(store), is_cached)
    refused = people["visitor"].send("chart/data", chart_request(sales, **by_month("sold_at")))
    assert (refused.ok, "has no Stillframe token" in refused.text()) == (False, True)


@pytest.mark.parametrize("column", ["logged_at", "day", "clock", "iso_clock", "untidy_clock", "utc_clock"])
def test_every_kind_of_time_gives_the_same_months(people, sales, column):
    assert sorted(people["north"].rows(sales, **by_month(column))[0]) == expected_months("north")


def test_rows_and_filter_values(people, sales):
    rows, _ = people["north"].rows(
        sales, columns=["id", "sold_at", "clock", "utc_clock"], orderby=[["id", True]]
    )
    assert rows == [(sale.id, *[milliseconds(sale.local)] * 3) for sale in NORTH]
    for store in ("north", "south"):
        assert people[store].call(f"datasource/table/{sales}/column/store/values/")["result"] == [store]
    for store in ("north", "south"):
        path = f"/datasource/samples?datasource_type=table&datasource_id={sales}"
        samples = people[store].context.request.post(path, data={}).text()
        assert ('"north"' in samples) == (store == "north"), samples[:500]


def test_reports_as_datasets(people, database):
    admin, about = people["admin"], {"database": database, "schema": "reports"}
    daily = admin.call("dataset/", about | {"table_name": "daily"})["id"]
    takings = TAKINGS | {"column": {"column_name": "takings"}}
    assert sorted(people["north"].rows(daily, **by_month("day", takings))[0]) == expected_months("north")
    sql = "SELECT * FROM reports.large(least = 0.01, window = '2025-01-01..2026-11-30')"
    large = admin.call("dataset/", about | {"table_name": "large_sales", "sql": sql})["id"]
    assert sorted(people["south"].rows(large, **by_month("sold_at"))[0]) == expected_months("south")


def test_settings_that_would_share_rows_are_refused(people, database, server):
    settings = {"sqlalchemy_uri": server.url("owner"), "masked_encrypted_extra": '{"tokens": {}}'}
    assert "Impersonate logged in user" in people["admin"].send("database/test_connection/", settings).text()
    people["admin"].call("database/test_connection/", {"sqlalchemy_uri": server.url("owner")})
    impersonating = settings | {"impersonate_user": True}
    assert "CACHE_IMPERSONATION" in people["admin"].send("database/test_connection/", impersonating).text()


def test_sql_lab(people, database):
    def run(sql):
        return people["south"].send(
            "sqllab/execute/", {"database_id": database, "sql": sql, "schema": "main"}
        )

    found = run("SELECT count(*) AS n, 7 / 2 AS half, max(store || '%') AS s FROM sales").json()
    assert found["data"] == [{"n": len(SALES) - len(NORTH), "half": 3, "s": "south%"}]
    assert "utc_calendar" in run("SELECT date(sold_at) FROM sales").text()


def test_the_chart_is_drawn(people, sales, tmp_path):
    within = {
        "expressionType": "SIMPLE",
        "clause": "WHERE",
        "subject": "sold_at",
        "operator": "TEMPORAL_RANGE",
    }
    form = {
        "viz_type": "echarts_timeseries_bar",
        "x_axis": "sold_at",
        "time_grain_sqla": "P1M",
        "metrics": [TAKINGS],
    }
    form |= {"adhoc_filters": [within | {"comparator": "2026-01-01 : 2026-11-01"}], "show_value": True}
    chart = {"slice_name": "Takings by month", "viz_type": form["viz_type"], "datasource_type": "table"}
    saved = people["admin"].call(
        "chart/", chart | {"datasource_id": sales, "params": json.dumps(form | {"y_axis_format": ",.2f"})}
    )
    for store in ("north", "south"):
        page = people[store].context.new_page()
        with page.expect_response(lambda response: "/api/v1/chart/data" in response.url) as fetched:
            page.goto(f"/explore/?slice_id={saved['id']}")
        drawn = fetched.value.json()["result"][0]["data"]
        assert [(row["sold_at"], row["Takings"]) for row in drawn] == expected_months(store)
        page.wait_for_selector(".chart-container canvas")
        page.wait_for_timeout(2000)
        page.screenshot(
            path=Path(os.environ.get("STILLFRAME_TEST_SCREENSHOTS", tmp_path)) / f"superset-{store}.png"
        )
        page.close()
