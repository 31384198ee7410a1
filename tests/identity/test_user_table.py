import itertools
import random

import pytest

from snapshot_builder.spec.errors import Invalid
from snapshot_builder.spec.policy import Policy
from snapshot_builder.spec.user_table import UserTable
from stillframe.cli.policy import absence_lines
from stillframe.policy_findings import AbsentValue
from tests.identity.company import HEADER, TENANTS, extend, supporter
from tests.projects import edit, refused, rows_of, write

PLAIN = HEADER + "ana,support,T1,C1\nben,sales,T2,*\nana,support,T1,C2\n"


@pytest.fixture
def read(company):
    policy, contract = company.files.policy_and_contract()

    def of(content):
        content = content if isinstance(content, bytes) else content.encode()
        return Policy(policy.file, contract, (company.folder / "users.csv", content))

    return of


def granted(policy):
    """Every (user, role, tenant, customer) of the table."""
    return {
        (name, user.role, *values)
        for name, user in policy.users.items()
        if name in policy.table
        for grant in user.grants
        for values in itertools.product(grant["tenant_id"], grant["customer_id"])
    }


@pytest.mark.parametrize(
    "saved",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace(",", ";").replace("\n", "\r\n"),
        PLAIN.replace(",", "\t").replace("\n", "\r"),
        "sep=;\nAccess list\n\n" + PLAIN.replace(",", " ; "),
        PLAIN.replace(HEADER, "User,ROLE,Tenant ID,Customer_Id\n,,,\n").replace("\n", ",,\n") + "\n \n",
        PLAIN.replace("ben,", "\ufeff" + HEADER + "ben,"),
        PLAIN.replace("C2\n", '"C2"'),
        HEADER + "ana,support,T1,C1\nana,support,T1,C2\nben,sales,T2,*,",
        '#Note,customer_id,tenant_id,role,user\n"a\n,*,*,auditor,eve",C1,T1,support,ana\n,C2,T1,support,ana\n'
        ",*,T2,sales,ben\n",
    ],
)
def test_a_table_means_the_same_however_it_was_saved(read, saved):
    policy = read(saved)
    assert list(policy.table) == ["ana", "ben"]
    assert granted(policy) == {
        ("ana", "support", "T1", "C1"),
        ("ana", "support", "T1", "C2"),
        ("ben", "sales", "T2", "*"),
    }


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (b"cy,suport,T1,C1", "line 2: There is no role 'suport'. Did you mean 'support'?"),
        (b"cy,support,T1,C1\ncy,sales,T1,C1", "line 3: The role is 'sales' here and 'support' on line 2"),
        (b"cy,support,T1,C1\ncy,,T1,C2", "The role is empty"),
        (b"cy,support,T1,C1\ncy,support,T2, ", "line 3: customer_id is empty"),
        (b"cy,support,T1", "only 3 cells"),
        (b"cy,support,T1,C1,C2", "'C2' is in no column"),
        (b'cy,support,"T1,C1', "A quote is not closed"),
        (b'cy,support,"T1\nT2",C1', "line break"),
        (b"cy,support,T\xe9,C1", "not UTF-8"),
        (b"auditor,sales,T1,C1", "policy.yaml has this user too"),
        (b"oidc:u-1,sales,T1,C1", "are for users from claims"),
    ],
)
def test_a_mistake_denies_its_user_alone(read, rows, cause):
    policy, name = read(HEADER.encode() + rows + b"\nben,sales,T2,*\n"), rows.split(b",")[0].decode()
    with refused("bad_user", cause):
        policy.standing(name).require_user()
    assert granted(policy) == {("ben", "sales", "T2", "*")}
    assert "support-t1" in policy.users


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("ana,support,T1,C1\n", "no header"),
        ("user,role,tenant_id\nana,support,T1\n", "no column customer_id"),
        ("user,role,tenant_id,customer_id,region\n", "'region' on line 1 is no scope dimension"),
        ("user,role,tenant_id,customer_id,Role\n", "twice"),
        (PLAIN.encode("utf-16"), "UTF-8"),
        (PLAIN.replace("C2\n", "C\0\0\0\n"), "half written"),
        ('user,role,tenant_id,customer_id,#\nana,support,T1,C1,"x\neve,auditor,*,*,\n', "quote"),
    ],
)
def test_a_fault_of_the_whole_file_is_one_of_the_policy(read, content, cause):
    with refused("bad_policy", "users.csv", cause):
        read(content)


@pytest.mark.parametrize("order", list(itertools.permutations(range(4)))[::6])
@pytest.mark.parametrize("cell", ["{}", '"{}"'])
def test_a_file_that_is_cut_anywhere_grants_only_what_the_whole_one_does(read, order, cell):
    rows = [
        ("anabel", "support", "T12", "C10"),
        ("ana", "sales", "T2", "*x"),
        ("anabel", "support", "Tö3", "*"),
    ]
    lines = [HEADER.strip().split(","), *rows]
    content = "".join(",".join(cell.format(line[at]) for at in order) + "\r\n" for line in lines).encode()
    assert granted(read(content)) == set(rows)
    for length in range(len(content)):
        try:
            assert granted(read(content[:length])) <= set(rows), content[:length]
        except Invalid:
            assert b"\n" not in content[:length]


def test_joined_rows_grant_exactly_their_pairs(read):
    chance = random.Random(1)
    for _ in range(200):
        pairs = {(chance.choice("abc*"), chance.choice("xyz*")) for _ in range(chance.randint(1, 7))}
        policy = read(HEADER + "".join(f"ana,support,{t},{c}\n" for t, c in sorted(pairs)))
        for row in itertools.product("abcd", "xyzw"):
            expected, found = (
                any(t in ("*", row[0]) and c in ("*", row[1]) for *_, t, c in each)
                for each in (pairs, granted(policy))
            )
            assert found == expected


def test_searching_for_a_user_finds_what_reading_every_row_does(read):
    chance, outcomes = random.Random(2), set()
    names, values = (
        ["a", "ab", " a", '"a"', "", "user"],
        ["T1"] * 6 + ["a", "*", '"T,1"', '"T\n1"', '"T1', 'T"1', ""],
    )
    for _ in range(300):
        rows = [
            f"{chance.choice(names)},sales,{chance.choice(values)},C1,{chance.choice(['', 'i', 'ii', 'a'])}"
            for _ in range(3)
        ]
        content = "\n".join([HEADER.strip() + ",identities", *rows]) + chance.choice(["", "\n"])
        whole = read(content)
        whole.names()
        for name in ("a", "ab", "user", "T1", ""):
            assert read(content).standing(name) == whole.standing(name), content
            outcomes.add(whole.standing(name).code)
    assert outcomes == {"", "bad_user", "unknown_user"}


def test_an_identity_belongs_to_one_user(company):
    edit(company, "policy.yaml", "support-t2: {", "support-t2: {identities: u-0, ")
    rows = [
        "ana,sales,T1,C1,u-1",
        "ana,sales,T1,C2,u-2",
        "ben,sales,T1,*,u-3",
        "cy,sales,T2,*,u-3",
        "di,sales,*,*,u-0",
    ]
    write(company, "users.csv", "\n".join([HEADER.strip() + ",identities", *rows, ""]))
    policy = company.files.policy()

    def who(identity, claims):
        name, standing = policy.user_of(identity, claims)
        return standing.code or name

    assert [who(f"u-{n}", {}) for n in range(5)] == ["support-t2", "ana", "ana", "bad_user", "unknown_user"]
    assert [who(f"u-{n}", supporter("T1")) for n in (0, 1, 3, 4)] == [
        "support-t2",
        "bad_user",
        "bad_user",
        "oidc:u-4",
    ]
    assert set(policy.users) & {"ana", "ben", "cy", "di"} == {"ana"}


def test_an_edit_holds_from_the_next_request(company):
    for tenant in ("T1", "T2", "T1"):
        write(company, "users.csv", f"{HEADER}ana,sales,{tenant},*\n")
        assert rows_of(company, TENANTS, "ana") == [[tenant]]
    write(company, "users.csv", f"{HEADER}ana,sales,*,C1")
    assert company.query(TENANTS, user="ana").error.code == "bad_user"
    assert next(iter(company.audit.records(user="ana"))).error_code == "bad_user"
    write(company, "users.csv", HEADER)
    assert company.query(TENANTS, user="ana").error.code == "unknown_user"
    (company.folder / "users.csv").unlink()
    assert company.query(TENANTS, user="auditor").error.code == "bad_policy"


def test_a_request_checks_no_other_users_rows(company, monkeypatch):
    write(company, "users.csv", HEADER + "".join(f"u{n},sales,T1,C{n}\n" for n in range(5000)))
    checked, standing = [], UserTable.standing
    monkeypatch.setattr(
        UserTable, "standing", lambda table, name: checked.append(name) or standing(table, name)
    )
    for _ in range(2):
        assert rows_of(company, "SELECT DISTINCT customer_id FROM orders", "u2") == [["C2"]]
    assert checked == ["u2"]


def test_values_of_an_integer_dimension_must_be_integers(make_project):
    contract = {
        "name": "shop",
        "time_zone": "UTC",
        "daily_cutoff": "00:00",
        "scope": ["shop"],
        "sources": {
            "sales": {
                "id": "id",
                "time": "at",
                "calendar": "none",
                "fields": {"id": "text", "at": "timestamp", "shop": "integer"},
            }
        },
        "tables": {
            "sold": {
                "grain": "one sale",
                "scope": {"shop": "shop"},
                "key": ["id"],
                "columns": {"id": "text", "shop": "integer"},
            }
        },
    }
    project = make_project(contract, **{"tables/sold.sql": "SELECT id, shop FROM sales"})
    extend(project, "users_from: users.csv\n")
    write(project, "users.csv", "user,role,shop\nana,all,7\nben,all,7.0\n")
    assert project.files.policy().standing("ana").user.grants == ({"shop": ("7",)},)
    assert "'7.0' is not" in project.files.policy().standing("ben").cause


@pytest.mark.heavy
def test_check_names_denied_users_and_values_that_the_data_lacks(company, cli):
    write(company, "users.csv", PLAIN + "cy,sales,t1,C9\ndi,sales,t1,*\nAna,support,T1,C3\n")
    status, reply = cli(company, "check")
    found = [(each["value"], each["granted_to"], each["near"]) for each in reply["absent_values"]]
    assert (status, found) == (0, [("t1", ["cy", "di"], "T1"), ("C9", ["cy"], None)])
    assert reply["alike_users"] == [["ana", "Ana"]]
    write(company, "users.csv", PLAIN + "cy,sales,,*\n,,T2,C1\n")
    status, printed = cli(company, "check", text=True)
    assert status != 0
    assert "line 5: tenant_id is empty" in printed
    assert "line 6: The row has no user" in printed


def test_values_that_look_alike_are_spelt_out():
    absent = AbsentValue(
        snapshot="s", dimension="shop", value="Mu\u0308ller", granted_to=["ana"], near="Müller"
    )
    (line,) = absence_lines([absent])
    assert r"'Mu\u0308ller'" in line
    assert r"'M\xfcller'" in line
