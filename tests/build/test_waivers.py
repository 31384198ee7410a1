import shlex

import pytest

from tests.projects import CUTOFF, LATE, NEXT_CUTOFF, edit, events_file, refused

RULE, KEY = "shipped_within_ordered", {"tenant_id": "T1", "order_id": "O104", "line_id": 1}
EXTRA = "E300,line_shipped,2026-09-07T06:00:00Z,T1,O104,,,,1,,,1"


@pytest.fixture
def overshipped(built):
    built.ingest(events_file(built, "extra.csv", EXTRA))
    return built


def told(project, user, sql="SELECT count(*) FROM order_lines", **options):
    return [
        notice.message
        for notice in project.query(sql, user=user, **options).notices
        if notice.code == "waived"
    ]


def test_the_refusal_prints_the_waiver_and_only_those_who_see_the_row_are_told(overshipped, cli):
    with refused("rules_failed") as caught:
        overshipped.build(CUTOFF)
    (command,) = [
        line.partition("run: stillframe")[2] for line in caught.value.message.splitlines() if "waive" in line
    ]
    assert cli(overshipped, *shlex.split(command))[0] == 0
    overshipped.build(CUTOFF)

    assert told(overshipped, "support-t1") == [
        f"The rule {RULE} was waived for 1 row of order_lines: tenant_id=T1 order_id=O104 line_id=1."
    ]
    assert told(overshipped, "support-t2") == told(overshipped, "key-accounts") == []
    assert told(overshipped, "support-t1", narrow={"customer_id": "C1"}) == []
    assert told(overshipped, "support-t1", "SELECT count(*) FROM orders") == []
    edit(overshipped, "policy.yaml", "order_id, line_id, ordered_qty", "ordered_qty")
    assert told(overshipped, "warehouse-t1") == [f"The rule {RULE} was waived for 1 row of order_lines."]


@pytest.mark.heavy
def test_later_builds_keep_the_notice_for_as_long_as_the_row_offends(overshipped):
    overshipped.waive(RULE, KEY, reason="a gift")
    overshipped.build(CUTOFF)
    overshipped.ingest(LATE)
    assert (
        len(overshipped.build(CUTOFF).manifest.waived)
        == len(overshipped.build(NEXT_CUTOFF).manifest.waived)
        == 1
    )
    overshipped.retract("E300", reason="not a gift after all")
    assert overshipped.build(NEXT_CUTOFF).manifest.waived == ()
    assert overshipped.verify(rebuild=True).problems == []


@pytest.mark.parametrize(
    ("rule", "key"),
    [("price_is_not_negative", KEY), (RULE, KEY | {"tenant_id": "T2"}), (RULE, KEY | {"order_id": "O999"})],
)
def test_only_a_row_that_breaks_the_rule_can_be_waived(overshipped, rule, key):
    with refused("nothing_to_waive"):
        overshipped.waive(rule, key, reason="a test")


FORMS = [
    "check: shipped_qty BETWEEN 0 AND ordered_qty",
    "sql: SELECT * FROM order_lines WHERE shipped_qty > ordered_qty",
    "sql: SELECT tenant_id, order_id, line_id FROM order_lines WHERE shipped_qty > ordered_qty",
    "sql: SELECT tenant_id, order_id, line_id, ordered_qty FROM order_lines WHERE shipped_qty > ordered_qty",
]


@pytest.mark.heavy
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("comes", ["after the waiver", "after the refusal"])
def test_a_waiver_covers_only_the_values_that_were_seen(overshipped, form, comes):
    edit(overshipped, "dataset.yaml", FORMS[0], form)
    with refused("rules_failed", RULE):
        overshipped.build(CUTOFF)
    more = events_file(
        overshipped, "more.csv", "E301,line_shipped,2026-09-07T07:00:00Z,T1,O104,,,,1,,,1000000"
    )
    steps = [lambda: overshipped.waive(RULE, KEY, reason="a gift"), lambda: overshipped.ingest(more)]
    for step in steps if comes == "after the waiver" else reversed(steps):
        step()
    with refused("rules_failed", RULE):
        overshipped.build(CUTOFF)
    overshipped.retract("E301", reason="a typo")
    assert len(overshipped.build(CUTOFF).manifest.waived) == 1


@pytest.mark.parametrize(
    ("rule", "key", "code"),
    [
        ("order_lines.key", KEY, "not_waivable"),
        ("order_lines.values", KEY, "not_waivable"),
        ("promises_are_unambiguous", KEY, "not_waivable"),
        (RULE, {"order_id": "O104"}, "bad_key"),
    ],
)
def test_what_cannot_be_waived(rule, key, code, orders):
    with refused(code):
        orders.waive(rule, key, reason="a test")
