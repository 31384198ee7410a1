"""Ids that are personal themselves, and whole fields that should never have been stored in the clear."""

import hmac

import pytest

from tests.erasure.shop import assert_sound, in_state
from tests.projects import edit, refused, rows_of, write

pytestmark = pytest.mark.heavy
CONTRACT = """
name: club
time_zone: UTC
daily_cutoff: "00:00"
scope: [email]
sources:
  visits:
    id: [email, number]
    time: at
    entity: email
    calendar: none
    fields: {email: text, number: integer, at: timestamp, card: text, amount: integer}
tables:
  visits_made:
    grain: one visit
    key: [email, number]
    scope: {email: email}
    sql: SELECT email, number, card, amount FROM visits
    columns: {email: text, number: integer, card: text, amount: integer}
rules:
  paid: {description: A visit is paid for, table: visits_made, check: amount > 0}
subjects:
  member:
    visits: {id: email, personal: [email, card]}
"""
CANARY = "a/canary@example.com"
POLICY = {
    "roles": {"all": {"tables": "*", "audit": True}},
    "users": {
        "owner": {"role": "all", "grants": [{"email": "*"}]},
        "few": {"role": "all", "grants": [{"email": [CANARY, "bob@example.com"]}]},
        # Enough for the audit log to keep the grant as an attachment.
        "many": {"role": "all", "grants": [{"email": [CANARY, *(f"m{n}@example.com" for n in range(99))]}]},
    },
}
ROWS = [
    "email,number,at,card,amount",
    f"{CANARY},1,2025-03-01T10:00:00Z, card-canary,10",
    f"{CANARY},2,2025-03-01T11:00:00Z,card-canary,0",
    f"{CANARY},3,2025-03-01T12:00:00Z,card-canary,999",
    "bob@example.com,1,2025-03-01T10:00:00Z,card-of-bob,20",
    "",
]
TOTAL = "SELECT sum(amount), count(DISTINCT email) FROM visits_made"


@pytest.fixture
def club(make_project):
    project = make_project(CONTRACT, POLICY)
    project.ingest(write(project, "1.csv", "\n".join(ROWS)), complete_through="2025-03-05")
    project.retract("a%2Fcanary@example.com/3", reason="a test")
    with refused("rules_failed"):
        project.build("2025-03-02")
    project.waive("paid", {"email": CANARY, "number": 2}, reason="a gift")
    project.build("2025-03-02")
    return project


def test_a_personal_id_goes_from_keys_scopes_and_grants(club):
    total = club.query(TOTAL, user="owner")
    assert [rows_of(club, TOTAL, user) for user in ("few", "many")] == [[[30, 2]], [[10, 1]]]
    club.erase("member", CANARY, reason="asked", apply=True)
    assert in_state(club) == []
    assert club.replay(total.query_id, user="owner").matches
    assert club.ingest(write(club, "2.csv", "\r\n".join(ROWS)))[0].new_events == 0
    club.ingest(write(club, "3.csv", f"{ROWS[0]}\n{CANARY},4,2025-03-02T10:00:00Z,card-canary,5\n"))
    club.build("2025-03-03")
    assert rows_of(club, TOTAL) == [[35, 2]]
    assert in_state(club) == []
    assert len(list(club.audit_records(user="owner"))) == 6
    assert_sound(club)


def test_a_field_that_should_have_been_masked(club):
    club.query("SELECT amount FROM visits_made WHERE card = 'card-of-bob'", user="owner")
    with refused("still_declared"):
        club.erase(field="visits.card", reason="by mistake", apply=True)
    edit(
        club,
        "dataset.yaml",
        "card: text, amount: integer}\ntables",
        "card: {type: text, mask: true}, amount: integer}\ntables",
    )
    for _ in range(2):
        club.erase(field="visits.card", reason="by mistake", apply=True)
    assert in_state(club, ["card-"]) == []
    club.ingest(reread=True, reason="masked now")
    assert club.ingest(write(club, "2.csv", "\r\n".join(ROWS)))[0].new_events == 0
    club.build("2025-03-03")
    mask = hmac.digest((club.state / "mask.key").read_bytes(), b"card-of-bob", "sha256")[:16].hex()
    assert rows_of(club, "SELECT card FROM visits_made WHERE amount = 20") == [[mask]]
    assert in_state(club, ["card-"]) == []
    assert_sound(club)


def test_a_field_that_should_have_been_dropped(club, cli):
    edit(club, "dataset.yaml", "card: text, ", "")
    edit(club, "dataset.yaml", "number, card, amount", "number, amount")
    edit(club, "dataset.yaml", "    calendar: none", "    calendar: none\n    drop: card")
    assert "visits.card" not in str(club.erase("member", CANARY, reason="asked").beyond_reach)
    assert cli(club, "erase", "--field", "visits.card", "--reason", "by mistake", "--apply")[0] == 0
    club.build("2025-03-03")
    assert rows_of(club, TOTAL) == [[30, 2]]
    assert in_state(club, ["card-"]) == []
    assert_sound(club)
    write(club, "dataset.yaml", CONTRACT)
    with refused("field_changed", "was dropped"):
        club.build("2025-03-04")
