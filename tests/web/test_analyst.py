import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from tests.projects import FIRST_ANSWER, write
from tests.servers import V1, V2, token_for
from tests.web.steps import (
    expect_rows,
    expect_to_fit_a_phone,
    follow,
    labelled,
    press,
    run_sql,
    set_window,
    state,
)

pytestmark = pytest.mark.heavy

IN_YUAN = [["C1", "2", "10", "70.00"], ["C2", "1", "2", "40.00"]]


def test_from_a_question_to_an_answer_that_is_downloaded_shared_and_marked_wrong(page, server, sign_in):
    sign_in("support-t1")
    expect(page.get_by_role("button", name="Pending shipments in the last 7 days")).to_be_visible()
    expect_to_fit_a_phone(page)
    labelled(page, "Snapshot").select_option(V1)
    labelled(page, "Question").fill("Which orders of September 1 through 7 are incomplete?")
    press(page, "Ask")
    page.get_by_role("button", name="not fully paid").click()
    expect(state(page, "unanswered")).to_contain_text("This data cannot say")
    page.get_by_role("button", name="Take back incomplete").click()
    page.get_by_role("button", name="awaiting shipment").click()
    expect(page.locator(".offer")).to_contain_text("2026-09-01 to 2026-09-07")
    expect_to_fit_a_phone(page)
    press(page, "Run Pending shipments")

    expect_rows(page, IN_YUAN)
    expect(page.locator("th .unit")).to_have_text(["orders", "units", "yuan"])
    expect(page.locator(".chart .value")).to_have_text(["70.00", "40.00"])
    expect(page.locator(".answer header")).to_contain_text("Approved report pending_shipments")
    expect(page.locator(".notices")).to_contain_text(f"newer version, {V2}")
    covered = [
        "2026-09-01 to 2026-09-07",
        "2026-09-08 09:00",
        "Asia/Shanghai",
        V1,
        "customer_id C1, C2",
        "inferred",
    ]
    expect(page.locator(".coverage dd")).to_contain_text(covered)
    expect_to_fit_a_phone(page)
    labelled(page, "Show as stored, in fen").check()
    expect(page.locator("td:last-child")).to_have_text(["7,000", "4,000"])
    expect(page.locator(".chart .value")).to_have_text(["7,000", "4,000"])

    with page.expect_download() as csv:
        press(page, "CSV")
    lines = csv.value.path().read_bytes().splitlines()[1:]
    assert [line.split(b',"orders-')[0] for line in lines] == [b'"C1",2,10,7000', b'"C2",1,2,4000']
    with page.expect_download() as parquet:
        press(page, "Parquet")
    assert [list(row.values()) for row in pq.read_table(parquet.value.path()).to_pylist()] == FIRST_ANSWER

    query_id = page.locator(".coverage .id").inner_text()
    press(page, "Mark as wrong")
    labelled(page, "What is wrong with this answer?").fill("O108 is missing")
    press(page, "Put on record")
    expect(page.locator(".done")).to_be_visible()
    marks = [(each.marks_wrong, each.comment) for each in server.project.audit.records() if each.marks_wrong]
    assert (query_id, "O108 is missing") in marks

    press(page, "Copy link")
    link = labelled(page, "Link to this answer").input_value()
    page.goto(link)
    expect(state(page, "matches")).to_be_visible()
    expect(page.locator(".origin")).to_contain_text("September 1 through 7")
    expect_rows(page, IN_YUAN)
    page.go_back()
    expect(page.locator(".coverage .id")).to_have_text(query_id)
    sign_in("support-t2")
    expect(labelled(page, "Question")).to_be_empty()
    page.goto(link)
    expect(state(page, "denied")).to_be_visible()


def test_report_forms_follow_their_parameters_and_the_grant(page, sign_in):
    sign_in("key-accounts", "Reports")
    labelled(page, "status").select_option("open")
    labelled(page, "min_amount_cents").fill("9007199254740993")
    press(page, "Run report")
    expect(state(page, "empty")).to_be_visible()
    expect(page.locator(".coverage")).to_contain_text("min_amount_cents 9007199254740993")
    expect(page.locator(".grant")).to_have_count(2)

    follow(page, "Pending shipments")
    expect(labelled(page, "From")).to_have_value("2026-09-02")
    expect(labelled(page, "tenant_id").locator("option")).to_have_text(["Choose…", "T1", "T2"])
    labelled(page, "tenant_id").select_option("T1")
    set_window(page)
    press(page, "Run report")
    expect(page.locator("td:first-child")).to_have_text(["C3"])
    expect_to_fit_a_phone(page)
    page.go_back()
    expect(labelled(page, "status")).to_have_value("open")
    expect(state(page, "empty")).to_be_visible()


def test_the_schema_is_what_is_granted_and_a_rule_is_overridden_knowingly(page, sign_in):
    sign_in("warehouse-t1", "SQL")
    labelled(page, "Your tables").fill("amount")
    expect(page.locator(".schema")).to_contain_text("0 tables found")
    labelled(page, "Your tables").fill("shipped_q")
    labelled(page, "SQL").fill("SELECT")
    press(page, "Insert shipped_qty")
    expect(labelled(page, "SQL")).to_have_value("SELECT shipped_qty")

    sql = "SELECT count(*) FROM orders WHERE status = :s AND tenant_id = :tenant_id AND order_id <> ':no' -- :nor"
    labelled(page, "SQL").fill(sql)
    expect(page.locator(".parameter label")).to_have_text([":s"])
    labelled(page, ":s").fill("cancelled")
    set_window(page)
    run_sql(page, sql)
    expect(state(page, "refused")).to_contain_text("window_unused")
    expect(page.get_by_role("button", name="Override window_unused and run")).to_be_disabled()
    expect_to_fit_a_phone(page)
    page.get_by_label("I mean what I wrote").check()
    press(page, "Override window_unused and run")
    expect_rows(page, [["2"]])
    expect(page.locator(".notices")).to_contain_text("window_unused was overridden")
    run_sql(page, f"{sql} more")
    expect(state(page, "refused")).to_be_visible()


def test_a_models_answer_shows_its_sql_attempts_and_summary(page, server, sign_in):
    call, sql = server.calls_as("support-t1"), "SELECT count(*) AS n FROM orders"
    attempts = [call("/api/query", {"sql": each}).json for each in ("SELECT nothing_here FROM orders", sql)]
    answer = attempts[1] | {"source": "model", "model": "m1", "attempts": attempts, "summary": "<b>Six</b>."}
    answer["assumptions"] = [{"kind": "meaning", "message": "'live' is taken to mean: <i>open</i>"}]
    page.route("**/api/me", lambda route: route.fulfill(json=call("/api/me").json | {"has_model": True}))
    page.route("**/api/ask", lambda route: route.fulfill(json=answer))
    sign_in("support-t1")
    labelled(page, "Question").fill("How many orders?")
    page.get_by_label("Add a summary").check()
    with page.expect_request("**/api/ask") as sent:
        press(page, "Ask")
    assert sent.value.post_data_json["summary"] is True
    expect(page.locator(".answer header")).to_contain_text("SQL by the model m1")
    expect(page.get_by_text("is taken to mean: <i>open</i>")).to_be_visible()
    expect(page.locator(".summary p")).to_have_text("<b>Six</b>.")
    page.get_by_text("2 attempts").click()
    expect(page.locator(".attempts .badge")).to_have_text(["Invalid", "Complete"])
    press(page, "Open in the SQL editor")
    expect(labelled(page, "SQL")).to_have_value(sql)


def test_the_sql_editor_takes_over_an_answers_narrowing_and_shows_it(page, server, sign_in):
    narrow = {"customer_id": ["C2", "C3"]}
    body = {"sql": "SELECT count(*) FROM orders", "narrow": narrow}
    query_id = server.calls_as("auditor")("/api/query", body).json["query_id"]
    sign_in("auditor")
    page.goto(f"{server.url}/#/answer/{query_id}")
    page.locator(".answer summary", has_text="SQL").click()
    press(page, "Open in the SQL editor")
    expect(labelled(page, "customer_id")).to_have_value("C2 or C3")
    with page.expect_request("**/api/query") as sent:
        press(page, "Run")
    assert sent.value.post_data_json["narrow"] == narrow
    expect_rows(page, [["5"]])


def test_the_token_is_kept_nowhere_and_an_ended_session_returns_to_its_place(page, server, sign_in, cli):
    token = sign_in("support-t1")
    kept = "JSON.stringify([navigation.entries().map(e => e.url), localStorage, sessionStorage, document.cookie])"
    assert page.evaluate(kept) == f'[["{server.url}/"],{{}},{{}},""]'
    follow(page, "SQL")
    run_sql(page, "SELECT 1")
    cli(server.project, "tokens", "revoke", token)
    press(page, "Run")
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    labelled(page, "Access token").fill(token)
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    expect_to_fit_a_phone(page)
    labelled(page, "Access token").fill(token_for(server.project, "support-t1"))
    press(page, "Sign in")
    expect(labelled(page, "SQL")).to_have_value("SELECT 1")
    press(page, "Try again")
    expect_rows(page, [["1"]])
    press(page, "Sign out")
    expect(page.get_by_text("You have signed out")).to_be_visible()
    page.reload()
    expect(labelled(page, "Access token")).to_be_focused()


def test_a_question_is_answered_by_keyboard_alone(page, server):
    def tab_to(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            focused = page.locator(":focus")
            if focused.count() and focused.evaluate("e => (e.labels?.[0] ?? e).innerText").startswith(text):
                return expect(focused).to_have_css("outline-style", "solid")
        raise AssertionError(f"Tab never reaches {text}")

    def enter(text, title):
        page.keyboard.insert_text(text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=title, exact=True).first).to_be_focused()

    page.goto(server.url)
    expect(labelled(page, "Access token")).to_be_focused()
    enter(token_for(server.project, "support-t1"), "Ask a question")
    tab_to("Question")
    enter("Orders by status", "Which approved report should run?")
    tab_to("Run Orders by status")
    enter("", "The report orders_by_status needs status (text). The state at the cutoff.")
    tab_to("cancelled")
    enter("", "Orders by status")
    expect(page.locator("#announcer")).to_have_text("2 rows.")
    tab_to("Mark as wrong")
    page.keyboard.press("Enter")
    expect(labelled(page, "What is wrong with this answer?")).to_be_focused()
    tab_to("Cancel")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Mark as wrong")).to_be_focused()


def test_hostile_text_is_only_ever_text(page, server, sign_in):
    markup = "<img src=x onerror=alert(1)>"
    values = f"('{markup}'), (NULL), (''), ('NULL'), ('1' || char(8238) || '23'), (' a' || char(10, 8203))"
    sql = f'SELECT column1 AS "{markup}", 1 AS "__proto__" FROM (VALUES {values})'
    report = write(
        server.project, "reports/hostile.yaml", f"title: {markup}\ndefinition: {'x' * 200}\nsql: |\n  {sql}"
    )
    try:
        sign_in("support-t1", "Reports")
        follow(page, markup)
        press(page, "Run report")
        cells = page.locator("td:first-child")
        expect(cells).to_have_text([markup, "NULL", "empty text", "NULL", "1U+202E23", "␣a↵U+200B"])
    finally:
        report.unlink()
    assert [cell.locator(".boxed").count() for cell in cells.all()] == [0, 1, 1, 0, 1, 3]
    expect(page.locator("th").first).to_have_text(markup)
    expect(page.locator(".chart title")).to_contain_text([markup, "NULL: 1", "“”", "“NULL”", "U+202E"])
    expect(page.locator("main img")).to_have_count(0)
    expect_to_fit_a_phone(page)
    follow(page, "Audit log")
    expect(page.locator(".record").first).to_contain_text(markup)
    expect(page.locator("main img")).to_have_count(0)
