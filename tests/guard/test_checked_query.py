"""What the guard hands on: reads, columns, parameters, late checks and notices."""

import pickle

import pytest

from query_runtime.binding import bind, typed_value
from query_runtime.guard.check import check_query
from query_runtime.request import UntypedText
from snapshot_builder.spec.errors import Invalid, Rejected, StillframeError
from tests.guard.catalogs import catalog_for, catalog_of, contract_of, example_contract


def check(sql, user="support-t1", **options):
    return check_query(sql, catalog_for(user), **options)


@pytest.mark.parametrize(
    ("sql", "reads"),
    [
        ("SELECT count(*) FROM ORDERS", {"orders": ()}),
        ("SELECT 1", {}),
        ("SELECT * FROM authorized_customer_id", {"authorized_customer_id": ("tenant_id", "customer_id")}),
        (
            "SELECT status FROM orders NATURAL JOIN order_lines",
            {"orders": ("tenant_id", "order_id", "status"), "order_lines": ("tenant_id", "order_id")},
        ),
    ],
)
def test_reads_no_more_than_it_needs(sql, reads):
    assert check(sql).reads == reads


@pytest.mark.parametrize(
    ("expression", "column_type", "unit"),
    [
        ("created_at", "timestamp", None),
        ("local_date(created_at)", "date", None),
        ("ordered_qty - shipped_qty", "integer", "units"),
        ("sum(ordered_qty * unit_price_cents)", "integer", "fen"),
        ("coalesce(sum(CASE WHEN status = 'open' THEN ordered_qty ELSE 0 END), 0)", "integer", "units"),
        ("avg(ordered_qty)", "real", "units"),
        ("sum(ordered_qty * unit_price_cents) * 1.0 / sum(ordered_qty)", "real", "fen/units"),
        ("sum(ordered_qty) / count(*)", "integer", "units"),
        ("total_amount_cents / 100.0", "real", None),
        ("total_amount_cents * :rate", None, None),
        ("total_amount_cents + ordered_qty", "integer", None),
        ("shipped_qty * 1.0 / ordered_qty", "real", None),
        ("shipped_qty > 0", "boolean", None),
        ("NULL", None, None),
    ],
)
def test_type_and_unit(expression, column_type, unit):
    inner = f"SELECT {expression} AS value FROM orders JOIN order_lines USING (order_id)"
    (column,) = check(f"WITH c AS ({inner}) SELECT value FROM c").columns
    assert (column.type, column.unit) == (column_type, unit)


@pytest.mark.parametrize(
    ("clause", "wanted"),
    [
        ("WHERE status IN ('open', :p)", "text"),
        ("WHERE :p IS NULL OR total_amount_cents >= :p", "integer"),
        ("WHERE total_amount_cents > :p * 100", "number"),
        ("WHERE total_amount_cents * :p > 5", "number"),
        ("WHERE total_amount_cents * :rate > :p", "number"),
        ("WHERE total_amount_cents * :p > 5 LIMIT :p", "integer"),
        ("WHERE total_amount_cents % :p = 0", "integer"),
        ("ORDER BY CAST(:p AS INTEGER)", "number"),
        ("ORDER BY CAST(:p AS TEXT)", "text"),
        ("WHERE created_at BETWEEN :p AND :cutoff_utc", "timestamp"),
        ("WHERE created_at > coalesce(:p, :cutoff_utc)", "timestamp"),
        ("WHERE created_at >= utc_start(:p)", "date"),
        ("WHERE local_date(created_at) = :p", "date"),
        ("WHERE local_year(created_at) = :p", "integer"),
        ("WHERE order_id LIKE :p || '%'", "text"),
        ("WHERE total_amount_cents > (SELECT n FROM (SELECT :p AS n))", "integer"),
        ("GROUP BY status HAVING avg(total_amount_cents) > :p", "real"),
        ("ORDER BY count(*) OVER (ROWS :p PRECEDING)", "integer"),
        ("LIMIT 5 OFFSET :p", "integer"),
        ("ORDER BY :p", None),
    ],
)
def test_parameter_type(clause, wanted):
    assert check(f"SELECT 1 FROM orders {clause}").parameters["p"] == wanted


@pytest.mark.parametrize(("text", "value"), [("0.5", 0.5), ("2", 2), ("2.0", 2.0), ("-1e3", -1000.0)])
def test_a_factor_is_the_number_that_was_written(text, value):
    expected = check("SELECT total_amount_cents * :rate FROM orders").parameters
    bound = bind(expected, {"rate": UntypedText(text)}, catalog_for("support-t1"), None, "")
    assert repr(bound["rate"]) == repr(value)


@pytest.mark.parametrize("text", ["half", "9223372036854775808", "1" * 40])
def test_a_factor_that_is_no_exact_number_is_invalid(text):
    with pytest.raises(Invalid, match=":rate"):
        typed_value("rate", UntypedText(text), "number")


def test_only_the_outermost_order_counts():
    assert check("SELECT 1 UNION SELECT 2 ORDER BY 1").ordered
    assert not check("SELECT rank() OVER (ORDER BY n) FROM (SELECT 1 n ORDER BY 1)").ordered


@pytest.mark.parametrize(
    ("sql", "right", "wrong", "rule"),
    [
        (
            "SELECT 1 FROM orders WHERE created_at < :p",
            "2026-09-07T00:00:00Z",
            "2026-09-07",
            "timestamp_format",
        ),
        ("SELECT 1 FROM orders WHERE local_month(created_at) = :p", "2026-09", "2026-9", "timestamp_format"),
        ("SELECT date(local_date(created_at), :p) FROM orders", "-7 days", "-1 week", "timestamp_format"),
        ("SELECT date(:p)", "2026-09-07", "NOW", "clock"),
        ("SELECT date(:p)", "2026-09-07", b"now\0", "clock"),
        ("SELECT datetime(created_at, :p) FROM orders", "+1 day", "localtime", "clock"),
        ("SELECT strftime(:p, created_at) FROM orders", "%s", "%Y-%m", "utc_calendar"),
        ("SELECT 1 FROM orders WHERE created_at LIKE :p", "%", "2026-09%", "utc_calendar"),
        ("SELECT coalesce(promised_at, :p) FROM orders", "unconfirmed", 0, "unknown_as_zero"),
    ],
)
def test_rules_that_wait_for_values(sql, right, wrong, rule):
    checked = pickle.loads(pickle.dumps(check(sql)))
    assert checked.check_values({"p": right}) == []
    with pytest.raises(Rejected) as refusal:
        checked.check_values({"p": wrong})
    assert refusal.value.code == rule
    if rule != "clock":
        assert [each.code for each in check(sql, allow=frozenset({rule})).check_values({"p": wrong})] == [
            rule
        ]


@pytest.mark.parametrize("rule", ["clock", "single_select", "fanout"])
def test_only_wrong_answer_rules_can_be_allowed(rule):
    with pytest.raises(Invalid, match="These can: self_comparison, distinct_measure, fan_out"):
        check("SELECT 1", allow=frozenset({rule}))


def test_allowing_one_rule_leaves_the_others():
    with pytest.raises(Rejected, match="business calendar"):
        check("SELECT date(created_at) FROM orders", allow=frozenset({"fan_out"}))


def test_an_empty_result_lists_the_allowed_values():
    checked = check("SELECT 1 FROM orders WHERE status = :status")
    (notice,) = checked.result_notices(0, {"status": "Open"})
    assert notice.code == "empty_result"
    assert "never 'Open'; its values are open, shipped, cancelled" in notice.message
    assert checked.result_notices(0, {"status": "open"})[0].message == "No rows match."
    assert checked.result_notices(3, {"status": "open"}) == []


def test_a_count_of_an_unlisted_value_is_marked_too():
    checked = check("SELECT count(*) FROM films WHERE stars IN (1, :n)", "owner")
    assert [each.message for each in checked.result_notices(1, {"n": 7})] == [
        "films.stars is never '7'; its values are 1, 2, 3."
    ]


def test_listed_values_follow_a_change_of_letter_case():
    checked = check("SELECT count(*) FROM orders WHERE UPPER(status) = :status OR lower(status) = 'open'")
    assert checked.result_notices(1, {"status": "OPEN"}) == []
    assert [each.message for each in checked.result_notices(1, {"status": "open"})] == [
        "upper(orders.status) is never 'open'; its values are OPEN, SHIPPED, CANCELLED."
    ]


@pytest.mark.parametrize("limit", ["LIMIT 3", "LIMIT :n", "LIMIT 2, 3", "LIMIT 3 OFFSET 2"])
def test_a_full_limit_is_marked(limit):
    checked = check(f"SELECT order_id FROM orders {limit}")
    assert [each.code for each in checked.result_notices(3, {"n": 3})] == ["limit_reached"]
    assert checked.result_notices(2, {"n": 3}) == []


def test_a_count_notice_says_what_one_row_is():
    (notice,) = check("SELECT count(status) FROM orders JOIN order_lines USING (order_id)").notices
    assert notice.message.endswith("one row is one line of an order.")


@pytest.mark.parametrize(
    ("user", "sql", "hidden"),
    [
        ("warehouse-t1", "SELECT total_amount_cent FROM orders", "total_amount_cents"),
        ("warehouse-t1", "SELECT promised_at FROM orders", "total_amount_cents"),
        ("sales-t1", "SELECT 1 FROM order_line", "order_lines"),
        ("sales-t1", "SELECT 1 FROM sqlite_master", "order_lines"),
    ],
)
def test_errors_name_nothing_hidden(user, sql, hidden):
    with pytest.raises(StillframeError) as error:
        check(sql, user)
    assert hidden not in error.value.message


def test_a_slip_gets_its_place_and_the_nearest_name():
    with pytest.raises(Invalid, match=r"`statuz` \(line 2, column 3\). Did you mean 'status'"):
        check("SELECT\n  statuz FROM orders")


def test_a_hidden_key_part_that_the_grant_holds_still_counts():
    tables = {"orders": ["order_id"], "order_lines": ["order_id", "ordered_qty"]}
    sql = "SELECT sum(ordered_qty) FROM orders JOIN order_lines USING (order_id)"
    one, every = (
        catalog_of(example_contract(), [{"tenant_id": tenants, "customer_id": "*"}], tables)
        for tenants in (("T1",), "*")
    )
    assert check_query(sql, one).notices == ()
    with pytest.raises(Rejected) as refusal:
        check_query(sql, every)
    assert "tenant_id" not in refusal.value.message


def test_utc_days_are_right_in_a_utc_business():
    catalog = catalog_of(contract_of({"t": {"grain": "one row", "columns": {"at": "timestamp"}}}))
    assert check_query("SELECT date(at), time(at) FROM t", catalog).notices == ()


def test_an_id_that_cannot_be_tested_for_lack_of_its_tenant_is_refused():
    grants = [{"tenant_id": ("T1", "T2"), "customer_id": "*"}]
    catalog = catalog_of(example_contract(), grants, {"order_lines": ["order_id"]})
    with pytest.raises(Rejected, match="not granted"):
        check_query("SELECT count(DISTINCT order_id) FROM order_lines", catalog)
