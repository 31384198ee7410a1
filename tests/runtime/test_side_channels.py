"""What a role lacks cannot be had by narrowing, from an old snapshot or from the audit log."""

import pytest

from tests.projects import edit, rows_of, write

CONTRACT = """
name: bank
time_zone: UTC
daily_cutoff: 0:00
scope: [account]
sources:
  tx: {id: id, time: at, calendar: none, fields: {id: text, at: timestamp, account: text, payee: text, cents: integer}}
tables:
  transfers:
    grain: one transfer
    key: id
    scope: {account: account}
    references: {to: {table: payees, columns: [name]}}
    sql: SELECT id, account, payee, payee AS name FROM tx
    columns: {id: text, account: text, payee: text, name: text}
  payees:
    grain: one payee
    key: name
    scope: {account: {children: transfers.to}}
    sql: SELECT payee AS name, sum(cents) AS received FROM tx GROUP BY 1
    columns: {name: text, received: {type: integer, measure: true}}
  accounts:
    grain: one account
    scope: {account: account}
    sql: SELECT DISTINCT account FROM tx
    columns: {account: text}
"""
POLICY = """
roles:
  all: {tables: "*", audit: true}
  finance: {tables: {payees: [name, received]}}
  analyst: {tables: {accounts: "*", transfers: [id]}}
users:
  owner: {role: all, grants: [{account: "*"}]}
  b: {role: all, grants: [{account: B}]}
  finance: {role: finance, grants: [{account: B}]}
  analyst: {role: analyst, grants: [{account: "*"}]}
"""
EVENTS = "id,at,account,payee,cents\n1,2025-01-01T10:00:00Z,A,B,5\n2,2025-01-01T11:00:00Z,B,C,7\n"


@pytest.fixture
def bank(make_project):
    project = make_project(CONTRACT, POLICY)
    project.ingest(write(project, "tx.csv", EVENTS), complete_through="2025-02-01")
    project.build("2025-01-02")
    return project


def test_narrowing_does_not_tie_rows_to_a_column_that_the_role_lacks(bank):
    assert rows_of(bank, "SELECT * FROM accounts", "analyst", narrow={"account": ["B"]}) == [["B"]]
    assert (
        bank.query("SELECT id FROM transfers", user="analyst", narrow={"account": ["B"]}).outcome == "denied"
    )


def test_a_mended_scope_is_no_rename_when_its_old_column_goes(bank):
    edit(
        bank,
        "dataset.yaml",
        "scope: {account: account}\n    references",
        "scope: {account: payee}\n    references",
    )
    mistaken = bank.build("2025-01-03").manifest.snapshot
    assert rows_of(bank, "SELECT id FROM transfers", "b") == [["1"]]
    write(
        bank,
        "dataset.yaml",
        CONTRACT.replace("payee, payee AS", "payee AS").replace("payee: text, name", "name"),
    )
    assert bank.query("SELECT id FROM transfers", user="b", snapshot=mistaken).outcome == "denied"


def test_an_auditor_gets_no_digest_of_a_shared_measure_that_they_lack(bank):
    asked = bank.query("SELECT received FROM payees", user="finance")
    digests = [
        next(r.result_digest for r in bank.audit_records(user=user) if r.query_id == asked.query_id)
        for user in ("b", "owner")
    ]
    assert list(map(bool, digests)) == [False, True]


def test_a_plain_value_for_a_masked_scope_is_a_mistake_in_the_policy(bank):
    edit(
        bank,
        "dataset.yaml",
        "at: timestamp, account: text",
        "at: timestamp, account: {type: text, mask: true}",
    )
    assert "masked field" in bank.query("SELECT 1", user="b").error.message


def test_a_waiver_does_not_tell_of_a_column_that_the_role_lacks(bank):
    rule = "rules: {not_to_c: {description: Never C., table: transfers, check: payee <> 'C'}}"
    write(bank, "dataset.yaml", CONTRACT + rule)
    bank.waive("not_to_c", {"id": "2"}, reason="true")
    bank.build("2025-01-02")
    answers = (bank.query("SELECT id FROM transfers", user=user) for user in ("owner", "analyst"))
    assert [[notice.code for notice in each.notices] for each in answers] == [["waived"], []]


def test_a_replay_does_not_show_the_order_of_a_column_that_the_role_lacks(bank):
    edit(bank, "dataset.yaml", "key: id\n", "key: [name, id]\n")
    edit(bank, "policy.yaml", "transfers: [id]}}", "transfers: [id]}, audit: true}")
    bank.ingest(write(bank, "more.csv", EVENTS + "3,2025-01-01T12:00:00Z,A,A,1\n"))
    bank.build("2025-01-02")
    asked = bank.query("SELECT id FROM transfers", user="owner")
    assert asked.rows == [["3"], ["1"], ["2"]]
    replayed = bank.replay(asked.query_id, user="analyst")
    assert (replayed.rows, replayed.matches) == ([["1"], ["2"], ["3"]], True)


def test_the_words_of_a_wider_user_stay_theirs_when_they_narrow(bank):
    asked = bank.query("SELECT id FROM transfers WHERE payee <> 'B'", user="owner", narrow={"account": ["B"]})
    (record,) = (each for each in bank.audit_records(user="b") if each.query_id == asked.query_id)
    assert (record.sql, bank.replay(asked.query_id, user="b").sql) == (None, None)


def test_a_field_that_is_renamed_and_masked_is_hidden_in_old_snapshots(bank):
    edit(bank, "dataset.yaml", "payee: text, cents", "whom: {type: text, header: payee, mask: true}, cents")
    assert bank.query("SELECT payee FROM transfers", user="owner").outcome == "denied"


@pytest.mark.parametrize(
    "selected",
    [
        "id, payee AS account, payee, payee AS name FROM tx",
        "id, payee AS account, account AS payee, payee AS name FROM tx",
        "id, a AS account, payee, payee AS name FROM (SELECT id, payee, payee AS a FROM tx)",
        "id, trim(t.account) AS account, payee, payee AS name FROM tx t",
    ],
)
def test_a_scope_column_that_keeps_its_name_moves_with_its_sql(bank, selected):
    edit(bank, "dataset.yaml", "id, account, payee, payee AS name FROM tx", selected)
    assert bank.query("SELECT id FROM transfers", user="b").outcome == "denied"
    assert rows_of(bank, "SELECT count(*) FROM transfers", "owner") == [[2]]
