from tests.ask.replies import LAST_7_DAYS, part
from tests.projects import FIRST_ANSWER, edit

COUNT = "SELECT count(*) FROM orders"
IN_WINDOW = f"{COUNT} WHERE created_at >= :start_utc AND created_at < :end_utc AND status = :s"


def test_a_follow_up_sees_what_came_before_and_keeps_its_snapshot_and_narrowing(ask, built):
    reply = IN_WINDOW + part("PARAMS", s="open") + LAST_7_DAYS + part("ASSUMES", live="open")
    first, _ = ask("How many live orders lately?", reply, narrow={"customer_id": "C1"})
    built.build("2026-09-09")
    second, (prompt,) = ask("And in all?", COUNT, after=first.query_id)
    shown = ["How many live orders lately?", IN_WINDOW, '{"s": "open"}', '"first": "2026-09-01"', '"live"']
    assert [each for each in shown if each not in prompt] == []
    assert (second.snapshot, second.scope, second.rows) == (first.snapshot, first.scope, [[2]])
    third, (prompt,) = ask("And of C2?", COUNT, after=second.query_id, narrow={"customer_id": "C2"})
    assert ("lately" in prompt, "And in all?" in prompt, third.rows, third.after) == (
        True,
        True,
        [[4]],
        second.query_id,
    )
    assert ask("And?", after=first.query_id, cutoff="2026-09-09")[0].outcome == "invalid"


def test_a_query_can_be_followed_up_within_its_narrowing(ask, built):
    first = built.query(COUNT, user="support-t1", narrow={"customer_id": "C2"})
    assert ask("Again?", COUNT, after=first.query_id)[0].rows == first.rows == [[4]]


def test_a_follow_up_needs_ones_own_answer_and_todays_grant(ask, built):
    first, _ = ask("What did C2 spend?", "SELECT sum(total_amount_cents) FROM orders")
    for user in ("support-t2", "auditor"):
        assert ask("And?", after=first.query_id, user=user)[0].error.code == "unknown_query"
    edit(built, "policy.yaml", "[C1, C2]", "[C1]")
    answer, _ = ask("And?", after=first.query_id)
    assert (answer.outcome, answer.error.code) == ("denied", "no_longer_granted")


def test_with_no_model_a_follow_up_changes_the_reports_inputs(built):
    def asked(question, earlier=None):
        return built.ask(question, user="support-t1", accept=True, after=earlier and earlier.query_id)

    first = asked("Pending shipments September 1 through 7")
    second = asked("Only customer C2", first)
    assert (second.rows, second.window) == (FIRST_ANSWER[1:], first.window)
    third = asked("And last month?", second)
    assert (third.scope, third.window.end_utc) == (second.scope, "2026-08-31T16:00:00Z")
    assert asked("And by month?", first).error.code == "confirm_report"
    cancelled = asked("And the cancelled ones?", asked("Open orders of at least 100 fen"))
    assert cancelled.parameters == {"status": "cancelled", "min_amount_cents": 100}
