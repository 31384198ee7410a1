from query_runtime.ask.model.summary import is_borne_out
from tests.projects import WINDOW


def codes(answer):
    return [notice.code for notice in answer.notices]


def test_rows_go_to_the_model_only_for_a_summary(ask, built):
    sql = "SELECT order_id, total_amount_cents FROM orders WHERE total_amount_cents > 9000"
    answer, prompts = ask("Largest order?", sql, "It is O101, with 10,000 fen.", summary=True)
    assert (answer.summary, ["O101" in prompt for prompt in prompts]) == (
        "It is O101, with 10,000 fen.",
        [False, True],
    )
    assert answer.query_id in next(built.audit_records(user="support-t1")).comment
    answer, _ = ask("Largest order?", sql, "It is O101, with 100 yuan.", summary=True)
    assert (answer.summary, answer.rows, codes(answer)) == (None, [["O101", 10000]], ["summary_dropped"])
    answer, _ = ask("All orders?", "SELECT order_id FROM orders", summary=True, max_rows=2)
    assert "no_summary" in codes(answer)


def test_a_summary_must_be_borne_out(built):
    result = built.report("pending_shipments", user="support-t1", window=WINDOW)
    true = [
        "C1 has 2 orders with 10 units left, worth 7,000 fen; C2 has one, worth 4000 fen.",
        "Two customers wait for orders placed September 1 through 7, 2026.",
        "As of 2026-09-08, 7000 fen remain for C1.",
        "There are 7000 fen for C1 and 4000 fen for C2.",
    ]
    false = [
        "C1 waits for 11000 fen.",
        "There are 7000 fen for C1 and 7000 fen for C2.",
        "C1 waits for 4000 fen and C2 for 7000 fen.",
        "C1 waits for 7000 yuan.",
        "C1 waits for $7000.",
        "C1 waits for 7000 cents.",
        "C1 waits for 7000 units.",
        "C1 waits for 7k fen.",
        "C1 waits for -7000 fen.",
        "C1 waits for seven thousand fen.",
        "C1 has three orders.",
        "C3 has 2 orders.",
        "C1 has 7000 pending orders.",
        "C2 has 2 pending orders.",
        "The total remaining amount is 7000 fen.",
        "C1 has 7000 CHF left.",
        "C1 has 7000 francs left.",
        "C1 has 10% of the units.",
        "The orders were placed September 1 through 10.",
        "The orders were placed in August.",
        "As of 2026-09-02, C1 has 2 orders.",
        "As of 8 September 2025, C1 has 2 orders.",
        "",
    ]
    assert [text for text in true + false if is_borne_out(text, result)] == true
    mean = built.query("SELECT 2 / 3.0", user="support-t1")
    assert [is_borne_out(f"It is {text}.", mean) for text in ("0.67", "0.66", "0.667")] == [True, False, True]
