import pytest

from query_runtime.ask.model.proposals import Proposal, read_proposal

SQL = "SELECT count(*)\nFROM orders\nWHERE status = 'a;b'"


@pytest.mark.parametrize(
    "reply",
    [
        "{}",
        "{};",
        "```sql\n{}\n```",
        "```\n{}\n```",
        "```sqlite\n{}```",
        "```{}```",
        "SQL: {}",
        "**SQL Query:**\n{};\nThis counts the orders.",
        "To select the orders, we count them. Here is the query:\n\n{}\n\nIt gives one row.",
        "Sure! {}\nThis query counts the orders.",
        "<think>Maybe SELECT 1 or ```sql\nSELECT 2\n``` or CANNOT: no.</think>\n{}",
        "Maybe SELECT 1.</think>```sql\n{}\n```",
        "```sql\n{}\n```\nIt gives:\n```\n6\n```",
        "Here is the SELECT statement:\n\n{}",
        "REPORT pending_shipments does not fit, so:\n```sql\n{}\n```",
        "<sql>{}</sql>",
        "Use `{}` for that.",
        "I cannot be sure, but:\n```sql\n{}\n```",
    ],
)
def test_sql_is_found_however_a_model_wraps_it(reply):
    assert read_proposal(reply.format(SQL)) == Proposal("sql", SQL)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            "with a as (select 1)\n\nselect * from a",
            Proposal("sql", "with a as (select 1)\n\nselect * from a"),
        ),
        ('REPORT r {"a": 1}\nPARAMS {"b": 2}\nThat lists them.', Proposal("report", "r", {"a": 1, "b": 2})),
        ("SELECT 1 FROM a;\nWHERE b", Proposal("sql", "SELECT 1 FROM a;\nWHERE b")),
        ("query: select 1", Proposal("sql", "select 1")),
        ("SELECT 1; DROP TABLE orders", Proposal("sql", "SELECT 1; DROP TABLE orders")),
        ("SELECT 1; Select it and run it.", Proposal("sql", "SELECT 1")),
        ("DELETE FROM t WHERE a IN (SELECT 1)", Proposal("sql", "DELETE FROM t WHERE a IN (SELECT 1)")),
        ('```sql\nSELECT :a\n```\nPARAMS {":a": 5}', Proposal("sql", "SELECT :a", {"a": 5})),
        ('SELECT :a\nPARAMS: {"a": 5}', Proposal("sql", "SELECT :a", {"a": 5})),
        (
            '```json\n{"sql": "SELECT :a", "params": {"a": "x"}}\n```',
            Proposal("sql", "SELECT :a", {"a": "x"}),
        ),
        ('REPORT by_status {"status": "open"}', Proposal("report", "by_status", {"status": "open"})),
        ("**REPORT:** `pending`.", Proposal("report", "pending")),
        ('{"report": "by_status", "status": "open"}', Proposal("report", "by_status", {"status": "open"})),
        ('REPORT by_status\nPARAMS {"status": "open"}', Proposal("report", "by_status", {"status": "open"})),
        ("CLARIFY: As in `SELECT 1 FROM a`?", Proposal("clarify", "As in `SELECT 1 FROM a`?")),
        *(
            (sql, Proposal("sql", sql))
            for sql in ("SELECT 1 FROM a\n\nRIGHT JOIN b", "SELECT 1 FROM a\n\n# so\nWHERE b")
        ),
        ("CLARIFY: Gross or net?", Proposal("clarify", "Gross or net?")),
        ("CANNOT: no SELECT finds payments", Proposal("cannot", "no SELECT finds payments")),
        ("You could select the orders with care.", Proposal("nothing")),
        ("<think>SELECT 1", Proposal("nothing")),
        ("", Proposal("nothing")),
    ],
)
def test_other_replies(reply, expected):
    assert read_proposal(reply) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "REPORT by_status {'status': 'open'}",
        'REPORT by_status {"status": "open",}',
        "REPORT by_status status=open",
        "```sql\nSELECT count(*) FROM orders",
        "<sql>SELECT count(*) FROM orders",
        "```sql\nSELECT count(*) FROM orders\n```\nNo, rather:\n~~~\nSEL",
        "```\nREPORT by_status",
        "REPORT by_status {} WHERE customer_id = 'C2'",
        "REPORT by_status {}\nREPORT pending",
        "REPORT by_status\nPARAMS: status=open",
        '{"report": "by_status", "parameters": "open"}',
        "REPORT by_status\n```sql\nSELECT 1\n```",
        "```sql\nSELECT 1\n```\nTo check:\n```sql\nSELECT 2\n```",
    ],
)
def test_a_reply_that_could_be_misread_is_sent_back(reply):
    proposal = read_proposal(reply)
    assert (proposal.kind, bool(proposal.text)) == ("nothing", True)
