"""Times are placed before or after a cutoff exactly, or the build is refused with the row."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from snapshot_builder.engine.database import connect
from snapshot_builder.engine.time_columns import TimeColumn
from tests.past.rentals import MARCH, OPEN, POLICY, contract, dump
from tests.projects import refused, rows_of

CHANGES = [
    ("Europe/Berlin", "2024-03-31T01:00"),
    ("Europe/Berlin", "2023-10-29T01:00"),
    ("America/Sao_Paulo", "2017-10-15T03:00"),
    ("America/Sao_Paulo", "2018-02-18T02:00"),
    ("Australia/Lord_Howe", "2024-04-06T15:00"),
    ("Asia/Shanghai", "2024-01-31T16:00"),
]


@pytest.fixture
def database(tmp_path):
    with connect(tmp_path) as opened:
        yield opened


def placed(database, texts, zone, cutoff):
    column = TimeColumn("text", "VARCHAR", zone)
    found = database.execute(
        f"SELECT text, CASE WHEN {column.is_no_time()} THEN 'no time' WHEN {column.is_unsettled(cutoff)} "
        f"THEN 'unsettled' WHEN {column.is_before(cutoff)} THEN 'before' ELSE 'after' END "
        "FROM unnest(?) AS t(text)",
        [texts],
    )
    return dict(found.fetchall())


@pytest.mark.parametrize(
    ("zone", "change"),
    [*CHANGES[:2], *(pytest.param(*each, marks=pytest.mark.heavy) for each in CHANGES[2:])],
)
def test_text_is_placed_as_all_its_readings_are(database, zone, change):
    chance, local, middle = random.Random(change), ZoneInfo(zone), datetime.fromisoformat(f"{change}Z")
    readings = {}
    for step in range(-18, 18):
        instant = middle + timedelta(minutes=10 * step)
        wall = middle.astimezone(local).replace(tzinfo=None) + timedelta(minutes=10 * step)
        both = [wall.replace(tzinfo=local, fold=fold).astimezone(UTC) for fold in (0, 1)]
        readings[
            wall.isoformat(chance.choice(" T"), chance.choice(["minutes", "seconds", "microseconds"]))
        ] = both
        readings[instant.astimezone(local).isoformat()] = readings[f"{instant:%Y-%m-%dT%H:%M:%SZ}"] = [
            instant
        ]
    days = {}
    for step in range(-160, 160):
        instant = middle + timedelta(minutes=10 * step)
        for form in ("%Y-%m-%d", "%Y-%m"):
            days.setdefault(f"{instant.astimezone(local):{form}}", []).append(instant)
    for minutes in (-120, -60, -30, -10, 0, 10, 30, 60, 120):
        cutoff = middle + timedelta(minutes=minutes)
        words = {frozenset([True]): "before", frozenset([False]): "after"}
        expected = {
            text: words.get(frozenset(each < cutoff for each in instants), "unsettled")
            for text, instants in (readings | days).items()
        }
        assert placed(database, list(expected), zone, cutoff) == expected


def test_text_that_only_looks_like_a_time_is_none(database):
    texts = [
        "",
        "epoch",
        "2024-02-30",
        "2024-13",
        "01/02/2024",
        "2024-2-1",
        "2024-02-01 24:00",
        "2024-02-01 10:61",
    ]
    assert set(placed(database, texts, "UTC", datetime(2024, 3, 1, tzinfo=UTC)).values()) == {"no time"}


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("rented", "returned", "cutoff", "text"),
    [
        (None, None, MARCH, "rented_at is NULL"),
        ("yesterday", None, MARCH, "rented_at=yesterday"),
        ("2024-02-01", "n/a", MARCH, "returned_at is not a time"),
        ("2024-03-01", None, "2024-03-01T09:00:00Z", "does not say whether it is before the cutoff"),
    ],
)
def test_a_time_that_settles_nothing_is_refused_with_its_row(make_project, rented, returned, cutoff, text):
    shop = make_project(contract(), POLICY)
    dump(shop, rentals=[(7, 1, rented, returned, 0, "open")])
    with refused("rules_failed", text, "id=7"):
        shop.build(cutoff)


def test_a_form_with_z_is_utc_and_a_star_keeps_no_time_from_the_future(make_project):
    history = {"appears": "rented_at", "known_from": {"fee": "returned_at"}, "fixed": "*"}
    changes = {
        "tables__rentals__history": history,
        "tables__rentals__columns__rented_at__form": "YYYY-MM-DD HH:MMZ",
    }
    shop = make_project(contract(**changes), POLICY)
    late, early = "2024-02-29 23:30", "2024-02-29 22:30"
    dump(
        shop,
        rentals=[
            (1, 1, late, "n/a", 1, "x"),
            (2, 1, early, "2024-03-02", 2, "x"),
            (3, 1, early, late, 3, "x"),
        ],
    )
    shop.build(MARCH)
    assert rows_of(shop, OPEN) == [[2]]
    assert rows_of(shop, "SELECT id, fee FROM rentals") == [[2, None], [3, 3]]


@pytest.mark.heavy
def test_history_holds_for_what_a_tables_own_sql_returns(make_project):
    sql = "SELECT * REPLACE (strptime(rented_at, '%d.%m.%Y')::DATE AS rented_at) FROM db.rentals"
    shop = make_project(
        contract(tables__rentals__sql=sql, tables__rentals__columns__rented_at="date"), POLICY
    )
    dump(shop, rentals=[(1, 1, "29.02.2024", "2024-03-02", 0, "open"), (2, 1, "01.03.2024", None, 0, "open")])
    shop.build(MARCH)
    assert rows_of(shop, OPEN) == [[1]]
    dump(shop, "2024-05-01", rentals=[(1, 1, "02.05.2024", "2024-03-02", 0, "open")])
    with refused("dump_misdated", "up to 2024-05-02"):
        shop.build(MARCH)
