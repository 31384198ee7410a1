"""PEP 249 against a real server."""

import operator
import random
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest

import stillframe_client as driver
from shop import CUTOFF, EARLIER, LATER, NORTH, SALES, ZONE
from stillframe_client.time_grains import GRAINS, grain_sql, literal_sql

COUNT = "SELECT count(*) FROM sales"


def test_values_have_their_true_types(connection):
    sale = NORTH[0]
    cursor = connection.execute(
        "SELECT sold_at, logged_at, day, amount, serial, is_even, weight, receipt, note, NULL, 9e999 FROM sales "
        "WHERE id = 1"
    )
    expected = (sale.sold_at, sale.logged_at, sale.local.date(), Decimal("37.10"), sale.serial, False, 0.1)
    assert repr(cursor.fetchall()) == repr([(*expected, b"\0\xff", "it's 100% :ok?", None, float("inf"))])
    kinds = [driver.DATETIME] * 3 + [driver.NUMBER] * 4 + [driver.BINARY, driver.STRING]
    assert [column.type_code for column in cursor.description[:9]] == kinds
    assert cursor.description[3] == ("amount", "DECIMAL", None, None, 18, 2, None)
    assert (cursor.snapshot, cursor.cutoff) == (connection.snapshot, datetime(2026, 12, 1, tzinfo=ZONE))


def test_a_decimal_that_no_double_holds_arrives_whole(connection):
    total = connection.execute("SELECT sum(amount * 12345678901.23) FROM sales").fetchone()[0]
    assert (
        total == sum(sale.amount for sale in NORTH) * Decimal("12345678901.23") != Decimal(repr(float(total)))
    )


@pytest.mark.parametrize(
    ("test", "value", "count"),
    [
        ("serial = :v", 2**62 + 1, 1),
        ("serial = :v", Decimal(f"{2**62 + 1}.000"), 1),
        ("amount = :v", Decimal("37.10"), sum(sale.amount == Decimal("37.10") for sale in NORTH)),
        ("weight = :v", 0.1, 1),
        ("receipt = :v", memoryview(b"\0\xff"), len(NORTH)),
        ("is_even = :v", False, len(NORTH)),
        ("note = :v", "it's 100% :ok?", 1),
        ("day = :v", date(2026, 1, 1), 3),
        ("note IS :v", None, len(NORTH) - 1),
        ("id IN :v", [1, 2, 3], 2),
        ("id IN ( :v ) AND id NOT IN :v", (1, 3), 0),
        ("id NOT IN :v", [], len(NORTH)),
        ("sold_at IN :v /* :v? */ AND note = 'it''s 100% :ok?'", {NORTH[0].sold_at}, 1),
    ],
)
def test_parameters(connection, test, value, count):
    assert connection.execute(f"{COUNT} WHERE {test}", {"v": value}).fetchall() == [(count,)]


def test_a_column_of_a_frame_is_a_list(connection):
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    ids = pandas.Series([1, 2, 3], index=[7, 8, 9])
    for each in (ids, ids.unique(), polars.Series([1, 2, 3]), dict.fromkeys(ids).keys()):
        assert connection.execute(f"{COUNT} WHERE id IN :v", {"v": each}).fetchone() == (2,)
    for each in (pandas.NA, pandas.NaT, ids.to_frame(), ids.astype("Int64").shift()):
        with pytest.raises(driver.DataError):
            connection.execute(f"{COUNT} WHERE id IN (:v)", {"v": each})


def test_parameters_by_position(connection):
    assert connection.execute(
        f"{COUNT} WHERE id IN (?) AND id>?AND abs(?)", [[1, 3, 5], 1, 1]
    ).fetchone() == (2,)


@pytest.mark.parametrize(
    ("test", "value"),
    [
        ("amount = :v", Decimal("37.100000000000000000001")),
        ("serial = :v", Decimal(f"{2**62 + 1}.5")),
        ("serial = :v", 2**64),
        ("weight = :v", float("nan")),
        ("id = :v", object()),
        ("sold_at < :v", NORTH[0].local),
        ("day = :v", NORTH[0].sold_at),
        ("note < :v", NORTH[0].sold_at),
    ],
)
def test_a_value_that_would_have_to_be_guessed_or_rounded_raises(connection, test, value):
    with pytest.raises(driver.DataError):
        connection.execute(f"{COUNT} WHERE {test}", {"v": value})


def test_datetimes_compare_as_in_python(server):
    columns = {
        **dict.fromkeys(("sold_at", "utc_clock"), lambda sale: sale.sold_at),
        **dict.fromkeys(("clock", "iso_clock", "untidy_clock"), lambda sale: sale.local),
        "logged_at": lambda sale: sale.logged_at,
        "day": lambda sale: datetime.combine(sale.local.date(), time()),
    }
    tests = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
    chance = random.Random(1)
    with server.connect(time_zone=ZONE.key) as connection:
        for name, value_of in columns.items():
            for symbol, holds in [*tests.items()] * 3:
                instant = chance.choice(NORTH).sold_at + timedelta(
                    microseconds=chance.choice([0, -1, 500_000])
                )
                local = instant.astimezone(ZONE).replace(tzinfo=None)
                bound = instant if value_of(NORTH[0]).tzinfo else local
                given = chance.choice([instant, local])
                found = connection.execute(f"{COUNT} WHERE {name} {symbol} ?", [given]).fetchone()[0]
                assert found == sum(holds(value_of(sale), bound) for sale in NORTH), (name, symbol, given)


def test_a_start_takes_in_a_time_that_leaves_its_zeros_out(connection):
    sql, start = f"{COUNT} WHERE untidy_clock >= ? AND untidy_clock <= ?", datetime(2026, 2, 1, tzinfo=ZONE)
    assert connection.execute(sql, [start, start]).fetchone() == (1,)


def start_of(grain, local):
    if grain.startswith("PT"):
        step = timedelta(seconds=int(grain[2:-1]) * {"S": 1, "M": 60, "H": 3600}[grain[-1]])
        return local - (local - datetime.combine(local.date(), time())) % step
    day = local.date()
    starts = {
        "P1D": day,
        "P1W": day - timedelta(day.weekday()),
        "P1M": day.replace(day=1),
        "P3M": date(day.year, (day.month - 1) // 3 * 3 + 1, 1),
        "P1Y": date(day.year, 1, 1),
    }
    return datetime.combine(starts[grain], time())


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("sold_at", "TIMESTAMP"),
        ("logged_at", "TIMESTAMP"),
        ("day", "DATE"),
        ("clock", "TIME_TEXT('YYYY-MM-DD HH:MM:SS')"),
        ("iso_clock", "TIME_TEXT('YYYY-MM-DDTHH:MM:SS.SSS')"),
        ("untidy_clock", "TIME_TEXT('YYYY-MM-DD HH:MM:SS.SSS')"),
        ("utc_clock", "TIME_TEXT('YYYY-MM-DDTHH:MM:SS.SSSZ')"),
    ],
)
def test_grains_and_time_filters_follow_the_business_clock(connection, name, kind):
    def on_the_clock(sale):
        return datetime.combine(sale.local.date(), time()) if name == "day" else sale.local

    def ids(condition):
        return {id for (id,) in connection.execute(f"SELECT id FROM sales WHERE {condition}")}

    for grain in GRAINS:
        sql = grain_sql(grain, kind).replace("{col}", name)
        for id, value in connection.execute(f"SELECT id, {sql} FROM sales"):
            start = datetime.fromisoformat(str(value).replace("Z", "+00:00"))
            start = start.astimezone(ZONE).replace(tzinfo=None) if start.tzinfo else start
            assert start == start_of(grain, on_the_clock(SALES[id - 1])), (grain, id)
        # A click on a bar filters by its start.
        clicked = start_of(grain, on_the_clock(NORTH[8]))
        within = {sale.id for sale in NORTH if start_of(grain, on_the_clock(sale)) == clicked}
        assert ids(f"{sql} = {literal_sql(clicked, kind)}") == within
    for ends in (("2026-02-01", "2026-04-01"), ("2026-03-08 03:00:01", "2026-11-01 00:47")):
        first, end = map(datetime.fromisoformat, ends)
        found = ids(f"{name} >= {literal_sql(first, kind)} AND {name} < {literal_sql(end, kind)}")
        assert found == {sale.id for sale in NORTH if first <= on_the_clock(sale) < end}


@pytest.mark.parametrize(
    ("sql", "error", "outcome", "code"),
    [
        ("SELECT day FROM sales", driver.ProgrammingError, "denied", "column_not_granted"),
        ("DELETE FROM sales", driver.ProgrammingError, "rejected", "single_select"),
        ("SELECT date(sold_at) FROM sales", driver.ProgrammingError, "rejected", "utc_calendar"),
        ("SELECT 1 FROM sales a, sales b, sales c", driver.CutShort, "incomplete", "row_limit"),
    ],
)
def test_a_refusal_or_a_cut_leaves_no_rows(server, sql, error, outcome, code):
    with server.connect("south") as connection:
        cursor = connection.execute("SELECT id FROM sales")
        with pytest.raises(error) as caught:
            cursor.execute(sql)
        assert (caught.value.outcome, caught.value.code) == (outcome, code)
        assert caught.value.query_id
        with pytest.raises(driver.ProgrammingError, match="no rows"):
            cursor.fetchall()


def test_notices_are_warnings(connection):
    with pytest.warns(driver.Notice, match="^outside_scope: "):
        cursor = connection.execute(f"{COUNT} WHERE store = 'south'")
    assert (cursor.fetchall(), [each.code for each in cursor.notices]) == ([(0,)], ["outside_scope"])


def test_fetching(connection):
    with connection.cursor() as cursor:
        cursor.execute("SELECT id FROM sales ORDER BY id")
        assert (cursor.rowcount, cursor.fetchone(), cursor.fetchmany(2)) == (len(NORTH), (1,), [(3,), (5,)])
        assert (len(list(cursor)), cursor.fetchone(), cursor.fetchall()) == (len(NORTH) - 3, None, [])
    with pytest.raises(driver.InterfaceError, match="closed"):
        cursor.fetchone()


def test_a_connection_chooses_its_cutoff_and_scope(server):
    earlier = sum(sale.local.date() < date.fromisoformat(EARLIER) for sale in NORTH)
    with server.connect("owner", cutoff=date.fromisoformat(EARLIER), narrow={"store": "north"}) as connection:
        assert [connection.execute(COUNT).fetchone() for _ in range(2)] == [(earlier,)] * 2
        both = connection.execute(f"SELECT ({COUNT}), count(*) FROM later.sales", attach={"later": CUTOFF})
        assert both.fetchone() == (earlier, len(NORTH))
    with server.connect(snapshot=connection.snapshot) as named:
        assert named.execute(COUNT).fetchone() == (earlier,)
    with (
        server.connect(cutoff="2026-05-05") as missing,
        pytest.raises(driver.OperationalError, match="missing_data"),
    ):
        missing.execute(COUNT)


def test_a_transaction_holds_its_snapshot(server):
    with server.connect() as holding, server.connect(autocommit=True) as following:
        first = holding.execute(COUNT).snapshot
        assert following.execute(COUNT).snapshot == first
        server.command("build", "--cutoff", LATER)
        newer = following.execute(COUNT).snapshot
        assert holding.execute(COUNT).snapshot == first != newer
        holding.commit()
        assert holding.snapshot is None
        assert holding.execute(COUNT).snapshot == newer
        server.command("snapshots", "withdraw", newer, "--reason", "A test")
        with pytest.raises(driver.OperationalError, match="withdrawn"):
            holding.execute(COUNT)
        holding.rollback()
        assert holding.execute(COUNT).snapshot == first


def test_a_report_takes_parameters_and_a_window(connection):
    march = [sale for sale in NORTH if sale.local.month == 3 and sale.amount >= Decimal("20.10")]
    sql = "SELECT sum(amount) FROM reports.large(least = ?, window = '2026-03-01..2026-03-31')"
    assert connection.execute(sql, [Decimal("20.10")]).fetchone() == (sum(sale.amount for sale in march),)
    cursor = connection.execute(
        "SELECT count(*) FROM reports.large(least = 20.1)", window="2026-03-01..2026-03-31"
    )
    assert cursor.fetchone() == (len(march),)
