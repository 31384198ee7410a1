import copy
from concurrent.futures import ThreadPoolExecutor

import pytest

from query_runtime.ask.context.redaction import redactor_for
from snapshot_builder.spec.claims import Claimant
from tests.identity.company import TENANTS, supporter
from tests.projects import edit, refused, rows_of, write
from tests.servers import V1

EMPLOYEE = {"https://example.com/employee": True}
ALL_OF = {"tenant_id": ("T1",), "customer_id": "*"}


@pytest.mark.parametrize(
    ("claims", "role", "grants"),
    [
        (supporter("T1"), "support", [ALL_OF]),
        ({"groups": "helpdesk", "tenants": "T1"}, "support", [ALL_OF]),
        (supporter("T1,T2", 7, "", None), "support", [{"tenant_id": ("7", "T1,T2"), "customer_id": "*"}]),
        (
            {"groups": ["support", "key-accounts"], "tenants": ["T2"], "org": {"customers": ["C3"]}},
            "support",
            [{"tenant_id": ("T2",), "customer_id": "*"}, {"tenant_id": ("T1",), "customer_id": ("C3",)}],
        ),
        ({"groups": ["support", "key-accounts"], "tenants": "T1", "org": None}, "support", [ALL_OF]),
        ({"groups": ["warehouse"]} | EMPLOYEE, "warehouse", [{"tenant_id": ("T2",), "customer_id": "*"}]),
        # The lower rule's tenant must not meet the higher one's columns.
        ({"groups": ["warehouse", "audit"], "tenants": "T1"} | EMPLOYEE, "auditor", [ALL_OF]),
    ],
)
def test_claims_give_a_role_and_grants(company, claims, role, grants):
    user = company.files.policy().user_of("u-1", claims)[1].require_user()
    assert (user.role, list(user.grants)) == (role, grants)


@pytest.mark.parametrize(
    ("claims", "code", "cause"),
    [
        ({}, "unknown_user", "groups: none"),
        ({"groups": ["*"], "tenants": "T1"}, "unknown_user", "groups: '*'"),
        ({"groups": ["Support", "support-x", "staff support"], "tenants": "T1"}, "unknown_user", "no rule"),
        ({"groups": ["warehouse"], "https://example.com/employee": False}, "unknown_user", "no rule"),
        ({"groups": ["support"]}, "bad_claims", "tenants is missing or empty"),
        (supporter(), "bad_claims", "missing or empty"),
        (supporter(""), "bad_claims", "missing or empty"),
        (supporter("T1", "*"), "bad_claims", 'holds "*"'),
        ({"groups": "support", "tenants": "*"}, "bad_claims", 'holds "*"'),
        *(
            (supporter(odd), "bad_claims", "must be text")
            for odd in (True, 1.0, ["T1"], {"T1": 1}, "\0", "\ud800")
        ),
        ({"groups": {"support": True}, "tenants": "T1"}, "bad_claims", "must be text"),
        ({"groups": "key-accounts", "org": [{"customers": "C1"}]}, "bad_claims", "is no object"),
        ({"groups": ["support", "warehouse"], "tenants": "T1"} | EMPLOYEE, "bad_claims", "higher `priority`"),
        ({"groups": ["warehouse", "audit"]} | EMPLOYEE, "bad_claims", "'auditors' gives no grant"),
        ({"_claim_names": {"groups": "src1"}}, "bad_claims", "very many groups"),
    ],
)
def test_other_claims_give_nothing(company, claims, code, cause):
    name, standing = company.files.policy().user_of("u-1", claims)
    assert cause in standing.cause
    assert company.query(TENANTS, user=name).error.code == code


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("{groups: audit}", '{groups: "*"}', "no wildcard"),
        ("{groups: audit}", "{}", "at least one"),
        ("role: auditor\n", "role: audit\n", "no role 'audit'"),
        ("tenant_id: T1, customer_id: {claim: org", "customer_id: {claim: org", "Add tenant_id"),
        ("{claim: org.customers}", "{claims: org.customers}", "Did you mean 'claim'?"),
        ("  sales-t1:", "  oidc:sales:", "are for users from claims"),
    ],
)
def test_a_faulty_rule_is_a_faulty_policy(company, old, new, cause):
    edit(company, "policy.yaml", old, new)
    with refused("bad_policy", "line", cause):
        company.files.policy()


def test_requests_of_one_subject_each_have_their_own_claims(company):
    tenants = ["T1", "T2"] * 20
    with ThreadPoolExecutor(4) as threads:
        results = list(
            threads.map(lambda t: company.query(TENANTS, user=Claimant("u-1", supporter(t))), tenants)
        )
    assert [result.rows for result in results] == [[[tenant]] for tenant in tenants]
    for result, tenant in zip(results, tenants, strict=True):
        record = company.audit.find(result.query_id)
        assert (record.user, record.clearance.grants) == (
            "oidc:u-1",
            [{"tenant_id": [tenant], "customer_id": "*"}],
        )


def test_a_name_without_its_claims_is_nobody(company):
    user = Claimant("u-1", supporter("T1"))
    assert rows_of(company, TENANTS, user) == rows_of(company, TENANTS, copy.copy(user)) == [["T1"]]
    assert company.query(TENANTS, user=str(user)).error.code == "unknown_user"
    edit(company, "policy.yaml", "[support, helpdesk]", "helpdesk")
    assert company.query(TENANTS, user=user).error.code == "unknown_user"


def test_a_subject_with_a_listed_users_name_is_not_that_user(company):
    theirs, namesake = (
        company.query(TENANTS, user="support-t2"),
        Claimant("support-t2", supporter("T1", "T2")),
    )
    assert company.replay(theirs.query_id, user=namesake).error.code == "not_your_query"
    assert company.mark_wrong(theirs.query_id, user=namesake).error.code == "unknown_query"
    assert {record.user for record in company.audit_records(user=namesake)} == {"oidc:support-t2"}


def test_past_answers_are_held_against_the_claims_of_the_request(company):
    wide, narrow = (Claimant("u-2", supporter(*tenants)) for tenants in (["T1", "T2"], ["T2"]))
    past = company.query("SELECT count(*) FROM orders", user=wide, snapshot=V1)
    assert company.replay(past.query_id, user=wide).matches
    assert company.why(past.query_id, user=wide).outcome == "ok"
    assert company.ask("orders by status", user=wide, after=past.query_id).snapshot == V1
    for refusal in (
        company.replay(past.query_id, user=narrow),
        company.why(past.query_id, user=narrow),
        company.ask("orders by status", user=narrow, after=past.query_id),
    ):
        assert refusal.error.code == "no_longer_granted"

    def seen_by(user):
        return [(r.sql, r.row_count) for r in company.audit_records(user=user) if r.query_id == past.query_id]

    whole, partial = (Claimant("a", {"groups": "audit", "tenants": each}) for each in (["T1", "T2"], "T1"))
    assert seen_by(wide) == seen_by("auditor") == seen_by(whole) == [(past.sql, 1)]
    assert (seen_by(narrow), seen_by(partial)) == ([(None, None)], [])
    assert [company.replay(past.query_id, user=each).matches for each in ("auditor", whole, partial)] == [
        True,
        True,
        False,
    ]


def test_a_text_that_names_another_scope_is_kept_from_the_model(company):
    # Only the data knows that C2 is a customer.
    edit(company, "policy.yaml", "[C1, C2]", "C1")
    write(company, "users.csv", "user,role,tenant_id,customer_id\nana,sales,Acme Corp.,*\n")
    view = company.gateway().view(Claimant("u-3", {"groups": "key-accounts", "org": {"customers": "C1"}}), {})
    is_foreign = redactor_for(view).is_foreign
    texts = ["Orders of c2?", "What ACME corp buys", "Orders of C1 in T1", "Acme", "C22"]
    assert list(map(is_foreign, texts)) == [True, True, False, False, False]
