"""An edit of the contract closes the old tables whose scope or masks it may change, and no others."""

import shlex

import pytest
import yaml

from tests.history.branches import (
    ALL_ROWS,
    CUTOFF,
    MERGED,
    PLAIN,
    V1,
    V2,
    codes,
    contract,
    policy,
    refusal,
    set_contract,
    set_policy,
)
from tests.projects import refused, rows_of, write

CLOSED = ("denied", "table_closed")
TOTALS = {
    "grain": "one branch",
    "sql": "SELECT branch, sum(amt) AS total FROM t GROUP BY branch",
    "key": ["branch"],
    "scope": {"branch": "branch"},
    "columns": {"branch": "text", "total": "integer"},
}


def with_totals(**table):
    whole = contract(**table)
    whole["tables"]["totals"] = dict(TOTALS)
    return whole


def test_a_mended_scope_formula_closes_the_old_version_and_all_that_reads_it(shop):
    project = shop(with_totals(sql=MERGED))
    asked = project.query(ALL_ROWS, user="a")
    set_contract(project, with_totals())
    assert refusal(project.query(ALL_ROWS, user="a")) == CLOSED
    project.build_stale(outdated=True)

    assert rows_of(project, ALL_ROWS, "a") == [[1, 100]]
    for sql in (ALL_ROWS, "SELECT total FROM totals"):
        assert refusal(project.query(sql, user="a", snapshot=V1)) == CLOSED
    assert V2 in project.query(ALL_ROWS, user="a", snapshot=V1).error.message
    assert refusal(project.extract(user="a", snapshot=V1)) == CLOSED
    assert refusal(project.query(ALL_ROWS, user="owner", snapshot=V1, narrow={"branch": "A"})) == CLOSED
    assert refusal(project.replay(asked.query_id, user="a")) == CLOSED
    replayed = project.replay(asked.query_id, user="owner")
    assert (replayed.matches, codes(replayed)) == (True, ["stale", "older_contract"])


def test_an_edit_of_a_sql_file_alone_holds_from_the_next_request(shop):
    whole = contract()
    del whole["tables"]["t"]["sql"]
    project = shop(whole, **{"tables/t.sql": MERGED})
    assert rows_of(project, ALL_ROWS, "a") == [[1, 100], [2, 777]]
    write(project, "tables/t.sql", PLAIN)
    assert refusal(project.query(ALL_ROWS, user="a")) == CLOSED


@pytest.mark.heavy
@pytest.mark.parametrize(
    "change",
    [
        lambda c: c["tables"]["t"].update(description="Sales."),
        lambda c: c["tables"]["t"].update(
            sql="-- Sales\nSELECT id,  ts,\n  branch, /* fen */ amt FROM events;"
        ),
        lambda c: c["tables"]["t"].update(scope="public"),
        lambda c: c["tables"]["totals"].update(sql="SELECT branch, max(amt) AS total FROM t GROUP BY 1"),
        lambda c: c["tables"].pop("totals"),
        lambda c: c.update(rules={"sane": {"description": "Sane.", "table": "t", "check": "amt > 0"}}),
        lambda c: c["sources"]["events"]["fields"].update(
            card={"type": "text", "optional": True, "mask": True}
        ),
        lambda c: c["sources"]["events"]["fields"].update(amt={"type": "integer", "min": 0}),
    ],
)
def test_an_edit_that_leaves_a_tables_scope_alone_costs_it_nothing(shop, change):
    project = shop(whole := with_totals())
    change(whole)
    set_contract(project, whole)
    result = project.query(ALL_ROWS, user="a")
    assert (result.rows, codes(result)) == ([[1, 100]], ["older_contract"])


@pytest.mark.parametrize(
    "change",
    [
        lambda c: c["tables"]["t"].update(sql=f"{PLAIN} WHERE branch <> 'a  --'"),
        lambda c: c["tables"]["t"].update(sql=f"{PLAIN} WHERE branch <> 'a ' -- '"),
        lambda c: c["tables"]["t"].update(scope="restricted"),
        lambda c: c["sources"]["events"]["fields"].update(branch={"type": "text", "header": "region"}),
        lambda c: c["sources"]["events"]["fields"].update(branch={"type": "text", "nulls": ["A"]}),
    ],
)
def test_any_other_edit_closes_it_to_limited_grants(shop, change):
    project = shop(whole := contract(sql=f"{PLAIN} WHERE branch <> 'a --'"))
    change(whole)
    set_contract(project, whole)
    assert refusal(project.query(ALL_ROWS, user="a")) == CLOSED
    assert rows_of(project, ALL_ROWS, "wide") == [[1, 100], [2, 777]]


def test_old_sql_may_hold_a_column_that_the_role_lacks(shop):
    project = shop(contract(sql="SELECT amt AS id, ts, branch, amt FROM events"))
    set_contract(project, contract())
    set_policy(project, wide=("no-amounts", "*"))
    assert refusal(project.query("SELECT id FROM t", user="wide")) == CLOSED


def contacts(email, name="email"):
    whole = contract(
        sql=f"SELECT id, ts, branch, coalesce(contact, {name}) AS contact FROM events",
        columns={"id": "integer", "ts": "timestamp", "branch": "text", "contact": "text"},
    )
    whole["sources"]["events"]["fields"] |= {"contact": {"type": "text", "optional": True}, name: email}
    return whole


@pytest.mark.parametrize("name", ["email", "address"], ids=["same name", "renamed"])
def test_a_new_mask_closes_what_may_hold_the_field_to_everyone(make_project, name):
    project = make_project(contacts("text"), policy())
    file = write(
        project, "a.csv", "id,ts,branch,amt,contact,email\n1,2026-09-01T10:00:00Z,A,5,,ann@example.org\n"
    )
    project.ingest(file, complete_through=CUTOFF)
    project.build(CUTOFF)
    asked = project.query("SELECT id FROM t WHERE contact = 'ann@example.org'", user="owner")
    set_contract(project, contacts({"type": "text", "mask": True, "header": "email"}, name))
    project.ingest(file, reread=True, reason="masked")
    project.build(CUTOFF)

    assert refusal(project.query("SELECT contact FROM t", user="owner", snapshot=V1)) == CLOSED
    assert refusal(project.replay(asked.query_id, user="owner")) == CLOSED
    assert "ann@" not in repr([rows_of(project, "SELECT * FROM t"), *project.audit_records(user="owner")])


@pytest.mark.parametrize("table", ["t", "renamed"])
def test_so_does_dropping_the_field_even_from_the_words_about_a_table_that_is_gone(make_project, table):
    project = make_project(whole := contacts("text"), policy())
    file = write(project, "a.csv", "id,ts,branch,amt,contact,email\n1,2026-09-01T10:00:00Z,A,5,,ann@x.org\n")
    project.ingest(file, complete_through=CUTOFF)
    project.build(CUTOFF)
    project.query("SELECT id FROM t WHERE contact = 'ann@x.org'", user="owner")
    del whole["sources"]["events"]["fields"]["email"]
    whole["sources"]["events"]["drop"] = ["email"]
    whole["tables"] = {table: whole["tables"]["t"] | {"sql": "SELECT id, ts, branch, contact FROM events"}}
    rules = policy()
    del rules["roles"]["no-amounts"]
    write(project, "policy.yaml", yaml.safe_dump(rules))
    set_contract(project, whole)

    assert project.query("SELECT contact FROM t", user="owner").outcome == "denied"
    assert "ann@" not in repr(list(project.audit_records(user="owner")))
    project.reopen(V1, reason="they were test addresses")
    assert "ann@" in repr(list(project.audit_records(user="owner")))


def test_check_names_what_is_closed_and_an_operator_can_reopen_it(shop, cli):
    project = shop(with_totals())
    set_contract(project, with_totals(sql=f"{PLAIN} WHERE true"))
    assert cli(project, "check")[1]["closed"] == {V1: ["t", "totals"]}
    said = cli(project, "check", text=True)[1]
    assert f"Closed to limited grants, because the SQL of t changed: t, totals in {V1}." in said

    command = shlex.split(said.rpartition("run: stillframe")[2])
    assert cli(project, *command, "--table", "t")[1]["closed"] == {V1: ["totals"]}
    assert rows_of(project, ALL_ROWS, "a") == [[1, 100]]
    assert refusal(project.query("SELECT total FROM totals", user="a")) == CLOSED
    assert project.describe(V1).corrections[-1].kind == "reopening"
    with refused("not_closed"):
        project.reopen(V1, reason="again", tables=["t"])

    set_contract(project, with_totals(sql=f"{PLAIN} WHERE amt < 500"))
    assert refusal(project.query(ALL_ROWS, user="a")) == CLOSED


def test_reopening_one_snapshot_leaves_those_of_other_sql_closed(shop):
    project = shop(contract(sql=MERGED))
    set_contract(project, contract())
    project.build(CUTOFF)
    set_contract(project, contract(sql=f"{PLAIN} WHERE true"))
    project.reopen(V2, reason="harmless")
    assert list(project.closed_tables()) == [V1]


def test_build_alone_brings_data_and_contract_up_to_date(shop, cli):
    project = shop(contract(sql=MERGED))
    set_contract(project, contract())
    status, reply = cli(project, "build")
    assert (status, [each["snapshot"] for each in reply["snapshots"]], reply["closed"]) == (
        0,
        [V2],
        {V1: ["t"]},
    )
    project.retract(1, reason="wrong")
    assert len(cli(project, "build")[1]["snapshots"]) == 1
    assert (cli(project, "build")[1]["snapshots"], rows_of(project, ALL_ROWS)) == ([], [[2, 777]])
