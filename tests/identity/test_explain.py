import json

import pytest

from tests.identity.company import HEADER, supporter
from tests.projects import edit, write
from tests.servers import V1


def line_of(project, source):
    return (project.folder / source["file"]).read_text().splitlines()[source["line"] - 1]


@pytest.mark.heavy
def test_it_says_what_requests_get_and_which_lines_give_it(company, cli):
    write(company, "users.csv", HEADER + "ana,warehouse,T1,C1\nben,sales,T2,*\nana,warehouse,T2,C9\n")
    for user in ("ana", "ben", "key-accounts"):
        found = cli(company, "policy", "explain", user)[1]
        assert found["role"] in line_of(company, found["role_source"])
        for grant in found["grants"]:
            assert grant["values"]["customer_id"][0] in line_of(company, grant["source"])
        for name, table in found["tables"].items():
            result = company.query(f"SELECT * FROM {name}", user=user)
            assert [column.name for column in result.columns] == table["columns"]
            assert (result.outcome == "denied") == bool(table["closed"])
            for column in table["hidden_columns"]:
                assert company.query(f"SELECT {column} FROM {name}", user=user).outcome == "denied"
        denied = [r for r in company.files.report_names() if company.report(r, user=user).outcome == "denied"]
        assert found["unusable_reports"] == denied
        assert [each["value"] for each in found["absent_values"]] == (["C9"] if user == "ana" else [])


def test_it_names_the_rule_and_the_group(company, cli, tmp_path):
    (claims := tmp_path / "claims.json").write_text(
        json.dumps({"groups": ["support", "audit"], "tenants": "T2"})
    )
    found = cli(company, "policy", "explain", "auditor", "--claims", claims)[1]
    assert (found["user"], found["role"], found["audit"]) == ("oidc:auditor", "auditor", True)
    assert line_of(company, found["role_source"]) == "  auditors:"
    assert found["grants"][0]["source"]["because"] == "groups has 'audit'; tenant_id is the claim tenants"
    assert [each["rule"] for each in found["passed_over"]] == ["supporters"]


@pytest.mark.heavy
def test_it_says_why_a_table_is_closed(company, cli):
    path = company.folder / "tables" / "order_lines.sql"
    sql = path.read_text()
    try:
        path.write_text(f"SELECT * FROM ({sql}) WHERE true")
        found = cli(company, "policy", "explain", "support-t1", "--snapshot", V1)[1]
    finally:
        path.write_text(sql)
    assert "is closed to you" in (found["refusal"] or found["tables"]["order_lines"]["closed"])


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["cy"], "bad_user", "line 2: There is no role 'boss'"),
        (["suport-t1"], "unknown_user", "Did you mean 'support-t1'?"),
        (["u-1", "--claims", '{"groups": "staff"}'], "unknown_user", "groups: 'staff'"),
        (["u-1", "--claims", json.dumps(supporter())], "bad_claims", "missing or empty"),
        (["u-1", "--claims", "{groups: a}"], "bad_request", "one JSON object"),
        (["auditor", "--snapshot", "none-v1"], "no_snapshot", "none-v1"),
    ],
)
def test_it_gives_the_cause_of_a_denial(company, cli, words, code, cause):
    write(company, "users.csv", HEADER + "cy,boss,T1,*\n")
    status, reply = cli(company, "policy", "explain", *words)
    assert (status != 0, reply["error"]["code"]) == (True, code)
    assert cause in reply["error"]["message"]


def test_it_finds_a_user_by_identity_and_works_before_any_build(orders, cli):
    edit(orders, "policy.yaml", "sales-t1: {", "sales-t1: {identities: u-1, ")
    found = cli(orders, "policy", "explain", "u-1")[1]
    assert (found["user"], found["snapshot"]) == ("sales-t1", None)
    assert found["tables"]["order_lines"]["closed"] == "The role does not list it."
