import pytest
from playwright.sync_api import expect

from tests.history import branches
from tests.projects import WINDOW
from tests.servers import V1, V2, serving, token_for
from tests.web.steps import expect_rows, expect_to_fit_a_phone, follow, labelled, press, state

pytestmark = pytest.mark.heavy


def test_the_timeline_its_differences_and_a_past_cutoff(page, sign_in):
    sign_in("auditor", "Snapshots")
    cutoffs = page.locator(".timeline h3")
    expect(cutoffs).to_have_text(["2026-09-09 09:00", "2026-09-08 09:00"])
    expect(page.locator(".version .badge")).to_have_text(["Later data has arrived", "Current", "Superseded"])
    follow(page, "Changes since v1")
    orders = page.get_by_role("region", name="Changes in orders")
    expect(orders.locator("td")).to_contain_text(["added", "O108", "40.00"])
    expect_to_fit_a_phone(page)
    follow(page, "Changes since 2026-09-08 09:00")
    expect(orders.locator("tbody tr")).to_contain_text(["open → shipped", "open → cancelled", "removed"])
    page.go_back()
    expect(labelled(page, "Before")).to_have_value(V1)
    expect(orders.locator("tbody tr")).to_have_count(1)

    labelled(page, "Cutoff date").fill("2026-09-08")
    press(page, "Build")
    expect(state(page, "invalid")).to_contain_text(V2)
    labelled(page, "Cutoff date").fill("2026-09-05")
    labelled(page, "Local time").fill("06:30")
    press(page, "Build")
    expect(state(page, "built")).to_be_visible(timeout=60_000)
    expect(cutoffs.last).to_have_text("2026-09-05 06:30")

    sign_in("support-t2")
    expect(page.get_by_role("heading", name="Timeline")).to_be_visible()
    expect(page.get_by_role("button", name="Build")).to_have_count(0)


def test_the_log_is_searched_and_an_answer_replayed_beside_a_newer_version(page, server, sign_in):
    call = server.calls_as("support-t1")
    query_id = call("/api/reports/pending_shipments", {"window": WINDOW, "snapshot": V1}).json["query_id"]
    for number in range(27):
        call("/api/query", {"sql": f"SELECT {number} AS needle"})
    sign_in("auditor", "Audit log")
    records = page.locator(".record .clamped")
    labelled(page, "Words").fill("needle")
    press(page, "Search")
    expect(records).to_have_text([f"SELECT {number} AS needle" for number in range(26, 1, -1)])
    follow(page, "Older")
    expect(records).to_have_text(["SELECT 1 AS needle", "SELECT 0 AS needle"])
    follow(page, "Newer")
    expect(records).to_have_count(25)
    labelled(page, "Outcome").select_option("denied")
    press(page, "Search")
    expect(state(page, "empty")).to_be_visible()

    labelled(page, "Outcome").select_option("")
    labelled(page, "Words").fill(query_id)
    press(page, "Search")
    expect(records).to_have_text(["pending_shipments"])
    page.get_by_text("Details").click()
    expect_to_fit_a_phone(page)
    follow(page, "Replay beside v2")
    own, newer = page.locator(".side").first, page.locator(".side").last
    expect(state(page, "matches")).to_be_visible()
    expect(state(page, "differs")).to_be_visible()
    expect_rows(own, [["≠", "C1", "2", "10", "70.00"], ["", "C2", "1", "2", "40.00"]])
    expect(newer.locator("mark")).to_have_text(["3", "14", "110.00"])
    expect(newer.locator(".coverage")).to_contain_text(V2)
    labelled(page, "Only the rows that differ").check()
    expect_rows(newer, [["≠", "C1", "3", "14", "110.00"]])
    expect_to_fit_a_phone(page)
    page.go_back()
    expect(labelled(page, "Words")).to_have_value(query_id)


def test_withdrawals_corrections_and_withheld_words_are_named(page, make_project):
    project = make_project(branches.contract(), branches.policy())
    branches.deliver(project, "first.csv", (1, "A", 100), (2, "A", 777))
    project.build(branches.CUTOFF)
    project.query(branches.ALL_ROWS, user="wide", narrow={"branch": "A"})
    project.retract(2, reason="it is B's")
    branches.deliver(project, "mended.csv", (2, "B", 777))
    project.build(branches.CUTOFF)
    project.withdraw(branches.V2, reason="a test")
    branches.deliver(project, "typo.csv", (3, "A", 1), day="2026-12-01", through=None)
    project.build("latest")
    project.retract(3, reason="a typo")
    with serving(project) as server:
        page.goto(f"{server.url}/#token={token_for(project, 'audit-a')}")
        follow(page, "Snapshots")
        badges = ["Its data was taken back", "Withdrawn", "Later data has arrived"]
        expect(page.locator(".version .badge")).to_have_text(badges)
        follow(page, "Audit log")
        expect(page.locator(".record .clamped")).to_have_text(["Words withheld"])
        follow(page, "Replay")
        expect(state(page, "withheld")).to_be_visible()
