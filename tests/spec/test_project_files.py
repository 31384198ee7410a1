"""Mistakes in a project's files are reported with the file, the line, the key and the mend."""

import re

import pytest

import stillframe
from snapshot_builder.spec import yaml_file
from stillframe.checkup import check_project
from tests.projects import edit, refused, write

CONTRACT, POLICY, REPORT = "dataset.yaml", "policy.yaml", "reports/orders_by_status.yaml"
MISTAKES = [
    (CONTRACT, "time_zone: Asia/Shanghai", "time_zone: Asia/Shangai", "time_zone", "'Asia/Shanghai'"),
    (CONTRACT, '"09:00"', "9", "daily_cutoff", "such as 09:00"),
    (CONTRACT, "week_starts:", "week_start:", "week_start", "Did you mean 'week_starts'"),
    (CONTRACT, "first_cutoff: 2026-09-08", "first_cutoff: 20260908", "first_cutoff", "YYYY-MM-DD"),
    (CONTRACT, "calendar: none", "calendar: daily", "sources.events.calendar", "every: day"),
    (CONTRACT, "time: occurred_at", "time: occured_at", "sources.events.time", "'occurred_at'"),
    (CONTRACT, "      line_id: integer", "      line_id: int", "sources.events.fields.line_id", "'integer'"),
    (
        CONTRACT,
        "type: integer, min: 1",
        "type: integer, zone: UTC",
        "sources.events.fields.shipped_qty",
        "Remove",
    ),
    (
        CONTRACT,
        "occurred_at: timestamp",
        "occurred_at: {type: timestamp, format: '%Y'}",
        "occurred_at",
        "add `zone`",
    ),
    (CONTRACT, "key: [tenant_id, order_id]", "key: [tenant, order_id]", "tables.orders.key", "'tenant_id'"),
    (CONTRACT, ", customer_id: {parent: order}}", "}", "tables.order_lines.scope", "Say how customer_id"),
    (CONTRACT, "{parent: order}", "{parent: orders}", "order_lines.scope.customer_id", "'order'"),
    (CONTRACT, "{parent: order}", "{parnt: order}", "order_lines.scope.customer_id.parnt", "'parent'"),
    (
        CONTRACT,
        "customer_id: customer_id}",
        "customer_id: {children: order_lines.order}}",
        "orders.scope",
        "circle",
    ),
    (
        CONTRACT,
        "columns: [tenant_id, order_id]",
        "columns: [order_id, tenant_id]",
        "references.order",
        "in the order",
    ),
    (CONTRACT, "  amount_is_not_negative:", "  price_is_not_negative:  ", "", "appears twice"),
    (CONTRACT, "  order_equals_its_lines:", "  header_rule:", "rules.header_rule", "rules/header_rule.sql"),
    (POLICY, "T1, customer_id: [C1, C2]", "T1", "users.support-t1.grants.0", "Add customer_id"),
    (POLICY, "[C1, C2]", '[C1, "*"]', "grants.0.customer_id", "stands alone"),
    (POLICY, "[C1, C2]", "[]", "grants.0.customer_id", "Write one value"),
    (POLICY, 'tables: {orders: "*"}', "tables: {orders: *}", "", 'quotes around "*"'),
    (POLICY, "created_at, status]", "created, status]", "roles.warehouse.tables.orders", "'created_at'"),
    (POLICY, "role: sales,", "role: sale,", "users.sales-t1.role", "'sales'"),
    (POLICY, "audit: true", "audit: maybe", "roles.auditor.audit", "boolean"),
    (REPORT, "default: 0", "default: -1", "parameters.min_amount_cents", "at least 0"),
]


@pytest.mark.parametrize(("name", "old", "new", "key", "mend"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_mistake_is_located_and_explained(name, old, new, key, mend, orders):
    text = (orders.folder / name).read_text()
    edit(orders, name, old, new)
    with pytest.raises(stillframe.StillframeError) as caught:
        check_project(orders)
    file, line, rest = re.match(r"(.*?), line (\d+)(.*)", caught.value.message).groups()
    assert (file, int(line)) == (str(orders.folder / name), text[: text.index(old)].count("\n") + 1)
    assert key in rest
    assert mend in rest


def test_a_missing_key_is_described(orders):
    edit(orders, CONTRACT, "    calendar: none\n", "")
    with refused("bad_contract", "sources.events.calendar", "or `none`"):
        orders.contract()


def test_yaml_never_retypes_a_value(orders):
    edit(orders, POLICY, "[C1, C2]", "[NO, 007, 1e3, 1:30, null, 2026-01-01]")
    edit(orders, CONTRACT, '"09:00"', "10:00")
    (grant,) = orders.files.policy().users["support-t1"].grants
    assert grant["customer_id"] == ("NO", "007", "1e3", "1:30", "null", "2026-01-01")
    assert orders.contract().daily_cutoff.hour == 10


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("a: " + "[" * 100_000, "nesting"),
        (
            "a: &a [x, x]\n"
            + "".join(f"{b}: &{b} [*{a}, *{a}, *{a}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)),
            "Aliases",
        ),
        ("a: &a [*a]", "Aliases"),
        ("roles: {caf\xe9: {}}".encode("cp1252"), "UTF-8"),
        ("- a list", "keys with values"),
        ("", "roles"),
    ],
    ids=["deep", "aliases", "cycle", "encoding", "list", "empty"],
)
def test_a_file_that_is_no_policy_at_all(content, says, orders, monkeypatch):
    orders.files.contract()
    monkeypatch.setattr(yaml_file, "MAX_VALUES", 1000)
    write(orders, POLICY, content)
    with refused("bad_policy", says):
        orders.files.policy()


@pytest.mark.parametrize(
    ("paste", "cause"),
    [
        (lambda text: f"```yaml\n{text}```\n", "Line 1 is a Markdown fence"),
        (lambda text: f"{text}```\n", "Markdown fence"),
        (lambda text: f"~~~yaml\n{text}~~~\n", "Line 1 is a Markdown fence"),
        (lambda text: text.replace("  ", "\xa0\xa0"), "no-break space"),
        (lambda text: text.replace("\n    ", "\n\xa0 \xa0 ", 1), "no-break space"),
        (lambda text: text.replace("audit: ", "audit:\xa0"), "no-break space"),
        (lambda text: text.replace("\n  ", "\n\t"), "with a tab"),
        (lambda text: text.replace('"*"', "\u201c*\u201d"), "curly quotes"),
    ],
)
def test_the_traces_of_pasting_are_named(paste, cause, orders):
    write(orders, POLICY, paste((orders.folder / POLICY).read_text()))
    with refused("bad_policy", cause):
        orders.files.policy()


def test_settings_name_their_mistakes(orders):
    write(orders, "stillframe.toml", "[limits]\nmax_row = 5\n")
    with refused("bad_settings", "stillframe.toml, limits.max_row", "'max_rows'"):
        stillframe.open(orders.folder)
