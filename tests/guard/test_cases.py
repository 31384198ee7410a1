"""The titled cases in cases/, and the guard's share of the project's own.

A file maps a title to SQL, under a heading that says what must happen: `accepted` (with no notice),
`tested` (the data decides), `notice CODE`, or an outcome and a code. A title that ends in `@user` runs as that user.
"""

import pytest

from query_runtime.guard.check import ALLOWABLE_RULES, check_query
from snapshot_builder.spec.errors import StillframeError
from tests.guard.catalogs import HERE, catalog_for, read_yaml
from tests.guard.databases import assert_same_meaning, database_of, failed_probes, sample_rows
from tests.places import CASES

TITLED = [
    pytest.param(path.stem, heading, title, sql, id=f"{path.stem}: {title}")
    for path in sorted((HERE / "cases").glob("*.yaml"))
    for heading, cases in read_yaml(path).items()
    for title, sql in cases.items()
]
# Binding, identity and the sandbox decide these.
DECIDED_ELSEWHERE = {
    "widening",
    "setting a server parameter",
    "unknown user",
    "overflow turns into a float",
    "a window is needed",
    "cut short",
    "endless",
}
SHARED = [case for case in read_yaml(CASES / "queries.yaml") if case["name"] not in DECIDED_ELSEWHERE]


@pytest.mark.parametrize(("topic", "heading", "title", "sql"), TITLED)
def test_titled_case(topic, heading, title, sql):
    catalog = catalog_for(title.partition("@")[2] or "support-t1")
    has_window = topic == "window_unused"
    outcome, _, code = heading.partition(" ")
    if outcome in ("accepted", "notice", "tested"):
        checked = check_query(sql, catalog, has_window=has_window)
        assert {notice.code for notice in checked.notices} == ({code} if outcome == "notice" else set())
        assert failed_probes(checked, database_of(catalog, {})) == {}
        if topic in ALLOWABLE_RULES:
            assert (topic in {probe.rule for probe in checked.probes}) == (outcome == "tested")
        if topic in ("syntax", "names"):
            assert_same_meaning(sql, checked, catalog, sample_rows(catalog))
        return
    with pytest.raises(StillframeError) as refusal:
        check_query(sql, catalog, has_window=has_window)
    assert (refusal.value.outcome, refusal.value.code) == (outcome, code)
    if code in ALLOWABLE_RULES:
        allowed = check_query(sql, catalog, has_window=has_window, allow=frozenset(ALLOWABLE_RULES))
        assert any(each.code == code and "overridden" in each.message for each in allowed.notices)


@pytest.mark.parametrize("case", SHARED, ids=lambda case: case["name"])
def test_shared_case(case):
    catalog, request = catalog_for(case.get("user", "support-t1")), case.get("with", {})
    options = {"allow": frozenset(request.get("allow", ())), "has_window": "window" in request}
    if "outcome" not in case:
        checked = check_query(case["sql"], catalog, **options)
        assert_same_meaning(case["sql"], checked, catalog, sample_rows(catalog))
        return
    with pytest.raises(StillframeError) as refusal:
        check_query(case["sql"], catalog, **options)
    assert refusal.value.outcome == case["outcome"]
    assert refusal.value.code == case.get("code", refusal.value.code)
