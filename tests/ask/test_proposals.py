import pytest

from query_runtime.ask.model.proposals import Proposal, read_proposal


def proposal(kind, text, params=None):
    return Proposal(kind=kind, text=text, params=params or {})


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
    assert read_proposal(reply.format(SQL)) == proposal("sql", SQL)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (
            "with a as (select 1)\n\nselect * from a",
            proposal("sql", "with a as (select 1)\n\nselect * from a"),
        ),
        ('REPORT r {"a": 1}\nPARAMS {"b": 2}\nThat lists them.', proposal("report", "r", {"a": 1, "b": 2})),
        ("SELECT 1 FROM a;\nWHERE b", proposal("sql", "SELECT 1 FROM a;\nWHERE b")),
        ("query: select 1", proposal("sql", "select 1")),
        ("SELECT 1; DROP TABLE orders", proposal("sql", "SELECT 1; DROP TABLE orders")),
        ("SELECT 1; Select it and run it.", proposal("sql", "SELECT 1")),
        ("DELETE FROM t WHERE a IN (SELECT 1)", proposal("sql", "DELETE FROM t WHERE a IN (SELECT 1)")),
        ('```sql\nSELECT :a\n```\nPARAMS {":a": 5}', proposal("sql", "SELECT :a", {"a": 5})),
        ('SELECT :a\nPARAMS: {"a": 5}', proposal("sql", "SELECT :a", {"a": 5})),
        (
            '```json\n{"sql": "SELECT :a", "params": {"a": "x"}}\n```',
            proposal("sql", "SELECT :a", {"a": "x"}),
        ),
        ('REPORT by_status {"status": "open"}', proposal("report", "by_status", {"status": "open"})),
        ("**REPORT:** `pending`.", proposal("report", "pending")),
        ('{"report": "by_status", "status": "open"}', proposal("report", "by_status", {"status": "open"})),
        ('REPORT by_status\nPARAMS {"status": "open"}', proposal("report", "by_status", {"status": "open"})),
        ("CLARIFY: As in `SELECT 1 FROM a`?", proposal("clarify", "As in `SELECT 1 FROM a`?")),
        *(
            (sql, proposal("sql", sql))
            for sql in ("SELECT 1 FROM a\n\nRIGHT JOIN b", "SELECT 1 FROM a\n\n# so\nWHERE b")
        ),
        ("CLARIFY: Gross or net?", proposal("clarify", "Gross or net?")),
        ("CANNOT: no SELECT finds payments", proposal("cannot", "no SELECT finds payments")),
        ('```sql\nSELECT :a\nPARAMS {"a": 5}\n```', proposal("sql", "SELECT :a", {"a": 5})),
        ('SELECT :a\n**Params:**\n```json\n{"a": 5}\n```', proposal("sql", "SELECT :a", {"a": 5})),
        ("SELECT x,\nperiod\nFROM t", proposal("sql", "SELECT x,\nperiod\nFROM t")),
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
        "You could select the orders with care.",
        "<think>SELECT 1",
        "",
        "```sql\nSELECT 1\n```\nCUTOFFS at 2026-09-01",
        '```sql\nSELECT 1\n```\nCUTOFFS {"when": "2026-09-01"}',
        '```sql\nSELECT 1\n```\nPERIODS {"window": {"first": "today"}}',
        '```sql\nSELECT 1\n```\nPERIODS {"window": {"first": "today", "last": null}',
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
    read = read_proposal(reply)
    assert (read.kind, bool(read.text)) == ("nothing", True)
