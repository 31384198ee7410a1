import json
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from query_runtime.guard.check import ALLOWABLE_RULES
from tests.servers import V1
from tests.web.steps import expect_rows, expect_to_fit_a_phone, labelled, press, run_sql, start_sql, state

pytestmark = pytest.mark.heavy

COUNTING = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


def in_module(page, name, function, argument=None):
    return page.evaluate(f"async a => ({function})(await import('/static/{name}.js'), a)", argument)


def test_numbers_are_exact_in_both_directions(page, sign_in):
    sign_in("support-t1", "SQL")
    sql = """SELECT :big AS order_id, typeof(:big), 2026 AS year, 12345 AS n, max(unit_price_cents) AS price,
        (SELECT CASE WHEN count(*) THEN 9223372036854775807 ELSE max(total_amount_cents) END FROM orders) AS most
        FROM order_lines WHERE order_id = 'O106'"""
    labelled(page, "SQL").fill(sql)
    labelled(page, ":big").fill("9007199254740993")
    run_sql(page, sql)
    expect_rows(
        page, [["9007199254740993", "integer", "2026", "12,345", "20.00", "92,233,720,368,547,758.07"]]
    )
    expect(page.locator("th .unit")).to_have_text(["yuan/units", "yuan"])
    page.get_by_label("Show as stored").check()
    expect(page.locator("td").last).to_have_text("9,223,372,036,854,775,807")

    numbers = ["0", "5", "-5", "100", "-9223372036854775808", "0.5", "-1234.125", "1.5e-7", "1e+21"]
    cases = [(number, places) for number in numbers for places in (0, 2, 4, -2)]
    write = (
        "(m, all) => all.map(([n, places]) => m.numberText(/[.e]/.test(n) ? Number(n) : BigInt(n), {places}))"
    )
    assert in_module(page, "numbers", write, cases) == [
        f"{Decimal(n).scaleb(-places):,f}" for n, places in cases
    ]
    units = in_module(
        page, "numbers", "(m, all) => all.map(m.shownUnit)", ["fen*fen", "units/fen", "constructor"]
    )
    assert [tuple(each.values()) for each in units] == [
        ("yuan*yuan", 4),
        ("units/yuan", -2),
        ("constructor", 0),
    ]
    data = {
        "__proto__": [2**63 - 1, -(2**53) - 1, 1.5, None, True],
        'a"\\': {"": "9007199254740993\n"},
        "e": [[], {}],
    }
    assert json.loads(in_module(page, "json", "(m, t) => m.stringify(m.parse(t))", json.dumps(data))) == data


def test_each_failure_looks_different_and_says_what_to_do(page, sign_in):
    sign_in("warehouse-t1", "SQL")
    page.get_by_text("Scope and limits").click()
    looks = []

    def expect_state(name, sql, text):
        run_sql(page, sql)
        expect(state(page, name)).to_contain_text(text)
        expect(state(page, name)).to_contain_text("What to do")
        expect(state(page, name)).not_to_contain_text("--")
        look = "e => [getComputedStyle(e).backgroundColor, e.querySelector('path').getAttribute('d')]"
        looks.append(state(page, name).evaluate(look))
        expect_to_fit_a_phone(page)

    expect_state("empty", "SELECT order_id FROM orders WHERE order_id = 'lost'", "No rows")
    expect_state("denied", "SELECT total_amount_cents FROM orders", "wider grant")
    expect_state("refused", "DROP TABLE orders", "Change it")
    expect(page.get_by_role("button", name="Override")).to_have_count(0)
    expect_state("invalid", "SELECT :customer_id", "Scope and limits")
    labelled(page, "Row limit").fill("2")
    expect_state("cut-short", "SELECT order_id, 1 AS n FROM orders", "after 2 rows")
    expect(page.locator("tbody tr")).to_have_count(2)
    expect(page.locator(".chart")).to_have_count(0)
    labelled(page, "Time limit, seconds").fill("0.1")
    expect_state("timed-out", f"{COUNTING} SELECT max(i) FROM n", "no partial answer")
    labelled(page, "Time limit, seconds").fill("")
    gone = {"sql": "SELECT 1", "snapshot": "gone"}
    page.route("**/api/query", lambda route: route.continue_(post_data=gone), times=1)
    expect_state("missing", "SELECT 1", "not an empty answer")
    limited = {"outcome": "not_completed", "error": {"code": "rate_limited", "message": "Try again in 3 s."}}
    page.route("**/api/query", lambda route: route.fulfill(status=429, json=limited), times=1)
    expect_state("busy", "SELECT 2", "in 3 s")
    assert [len(set(each)) for each in zip(*looks, strict=True)] == [8, 8]

    page.route("**/api/query", lambda route: route.abort(), times=1)
    expect_state("failed", "SELECT 3", "connection")
    press(page, "Try again")
    expect_rows(page, [["3"]])
    assert in_module(page, "sql-screen", "m => m.ALLOWABLE_RULES") == list(ALLOWABLE_RULES)


def test_an_answer_belongs_to_the_latest_request_and_to_its_inputs(page, sign_in):
    sign_in("support-t1", "SQL")
    held, changed = [], page.locator(".changed")
    # Without the signal, the overtaken reply really arrives.
    page.evaluate("() => { const real = fetch; fetch = (path, o) => real(path, {...o, signal: null}); }")
    page.route("**/api/query", lambda route: held.append(route), times=1)
    start_sql(page, "SELECT 'slow'")
    expect(page.locator(".waiting")).to_be_visible()
    run_sql(page, "SELECT 'quick'")
    with page.expect_request_finished(lambda request: "slow" in (request.post_data or "")):
        held.pop().continue_()
    labelled(page, "Snapshot").select_option(V1)
    expect(changed).to_be_visible()
    labelled(page, "Snapshot").select_option("")
    expect(changed).to_be_hidden()
    expect_rows(page, [["quick"]])

    page.route("**/api/query", lambda route: held.append(route), times=1)
    start_sql(page, "SELECT 'sent'")
    labelled(page, "SQL").fill("SELECT 'typed meanwhile'")
    expect(page.locator(".waiting")).to_be_visible()
    held.pop().continue_()
    expect_rows(page, [["sent"]])
    expect(changed).to_be_visible()
    press(page, "Run again")
    expect_rows(page, [["typed meanwhile"]])
    expect(changed).to_be_hidden()


def test_charts_suit_the_shape_and_large_results_are_paged(page, sign_in):
    sign_in("support-t1", "SQL")
    run_sql(page, "SELECT 'gain' AS kind, 30 AS n UNION ALL SELECT 'loss', -10")
    edges = "all => all.map(bar => [bar.x.baseVal.value, bar.x.baseVal.value + bar.width.baseVal.value])"
    (zero, right), (left, end_of_loss) = page.locator("rect.bar").evaluate_all(edges)
    assert (round(end_of_loss - zero), round((right - zero) / (zero - left), 2)) == (0, 3)

    days = "('2026-09-05', 4), ('2026-09-01', 1), ('2026-09-02', 2), ('2026-09-03', NULL)"
    run_sql(page, f"SELECT column1 AS day, column2 AS n FROM (VALUES {days})")
    first, second, last = page.locator(".dot").evaluate_all("all => all.map(dot => dot.cx.baseVal.value)")
    assert round((last - first) / (second - first), 2) == 4
    assert page.locator("path.line").get_attribute("d").count("M") == 2

    run_sql(page, "SELECT 'a', 1 AS line_id UNION ALL SELECT 'b', 2")
    expect(page.locator(".chart")).to_have_count(0)
    run_sql(page, f"{COUNTING} SELECT i FROM n LIMIT 9990")
    expect(page.locator("tbody tr")).to_have_count(50)
    press(page, "Last")
    expect(page.locator(".pager")).to_contain_text("Rows 9,951–9,990 of 9,990")  # noqa: RUF001
    expect(page.locator("td").last).to_have_text("9990")
    expect_to_fit_a_phone(page)
