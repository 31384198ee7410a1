"""SQLAlchemy, pandas and Polars. CI runs these on SQLAlchemy 1.4 and on 2."""

from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.ext.automap import automap_base

from shop import EARLIER, NORTH, SALES, ZONE

MARCH, APRIL = datetime(2026, 3, 1, tzinfo=ZONE), datetime(2026, 4, 1, tzinfo=ZONE)
IN_MARCH = [sale for sale in NORTH if sale.local.month == 3]


@pytest.fixture(scope="module")
def engine(server):
    made = sa.create_engine(server.url(), pool_pre_ping=True)
    yield made
    made.dispose()


@pytest.fixture(scope="module")
def sales(engine):
    return sa.Table("sales", sa.MetaData(), autoload_with=engine)


def rows(engine, statement, *parameters):
    with engine.connect() as connection:
        return [tuple(row) for row in connection.execute(statement, *parameters)]


def test_reflection(engine):
    metadata = sa.MetaData()
    metadata.reflect(engine)
    assert sorted(metadata.tables) == ["authorized_store", "items", "sales"]
    sales, items = metadata.tables["sales"], metadata.tables["items"]
    assert [column.name for column in items.primary_key] == ["sale_id", "position"]
    assert items.c.sale_id.references(sales.c.id)
    assert sales.comment == "What the tills rang up. Each row is one sale."
    assert (sales.c.sold_at.comment, sales.c.amount.comment) == ("When it was paid.", "Unit: dollars.")
    assert [column.name for column in sales.c if column.nullable] == ["note"]
    (row,) = rows(engine, sa.select(sales).where(sales.c.id == 1))
    assert [type(value) for value in row] == [column.type.python_type for column in sales.c]
    assert (sales.c.amount.type.scale, sales.c.sold_at.type.timezone) == (2, True)


def test_reflection_shows_only_what_is_granted(server):
    inspector = sa.inspect(sa.create_engine(server.url("south")))
    assert inspector.get_table_names() == ["authorized_store", "sales"]
    assert [column["name"] for column in inspector.get_columns("sales")] == [
        "store",
        "id",
        "sold_at",
        "amount",
    ]
    assert inspector.get_view_names("reports") == ["large"]
    assert not inspector.has_table("items")
    with pytest.raises(sa.exc.NoSuchTableError):
        inspector.get_columns("daily", "reports")


def test_a_report_is_a_view(engine):
    daily = sa.Table("daily", sa.MetaData(), schema="reports", autoload_with=engine)
    assert (daily.comment, daily.c.takings.comment) == (
        "The takings of each local day that had a sale.",
        "Before refunds. Unit: dollars.",
    )
    total = sa.select(sa.func.sum(daily.c.takings)).where(
        daily.c.day.between(date(2026, 3, 1), date(2026, 3, 31))
    )
    assert rows(engine, total) == [(sum(sale.amount for sale in IN_MARCH),)]
    assert len(pd.read_sql_table("daily", engine, schema="reports")) == len(
        {sale.local.date() for sale in NORTH}
    )


def test_core(engine, sales):
    c, count = sales.c, sa.select(sa.func.count()).select_from(sales)
    assert rows(engine, sa.select(sa.literal(1))) == [(1,)]
    assert rows(engine, sa.select(c.id.label('a "b" %c :d?')).order_by(c.id).limit(2).offset(1)) == [
        (3,),
        (5,),
    ]
    assert len(rows(engine, sa.select(c.id).order_by(c.id).offset(50))) == len(NORTH) - 50
    for condition, expected in [
        (c.id.in_([1, 2, 3]), 2),
        (c.store.in_([]), 0),
        (c.sold_at.not_in([]), len(NORTH)),
        (sa.tuple_(c.store, c.id).in_([("north", 1), ("north", 2)]), 1),
        (c.store == sa.bindparam("store", "north"), len(NORTH)),
        ((c.sold_at >= MARCH) & (c.sold_at < APRIL), len(IN_MARCH)),
        ((c.clock >= MARCH) & (c.clock < APRIL.replace(tzinfo=None)), len(IN_MARCH)),
        (sa.cast(c.sold_at, sa.Date) == date(2026, 3, 31), 1),
        (c.serial == 2**62 + 1, 1),
        (c.amount > Decimal("50.10"), sum(sale.amount > Decimal("50.10") for sale in NORTH)),
        (~c.is_even & c.note.ilike("IT%") & c.note.contains("100%", autoescape=True), 1),
        (c.receipt == b"\0\xff", len(NORTH)),
        (sa.or_(c.is_even.is_(True), sa.false()), 0),
    ]:
        assert rows(engine, count.where(condition)) == [(expected,)], condition
    for field, of in (
        ("month", lambda local: local.month),
        ("quarter", lambda local: (local.month + 2) // 3),
    ):
        part = sa.extract(field, c.sold_at).label("part")
        inner = sa.select(part, sa.func.count().label("n")).group_by(part).subquery()
        assert dict(rows(engine, sa.select(inner))) == Counter(of(sale.local) for sale in NORTH)
    written = count.where(c.sold_at >= MARCH, c.day < APRIL.date()).compile(
        engine, compile_kwargs={"literal_binds": True}
    )
    with engine.connect() as connection:
        assert connection.exec_driver_sql(str(written)).scalar() == len(IN_MARCH)


def test_orm(engine):
    base = automap_base()
    base.prepare(autoload_with=engine)
    sale, item = base.classes.sales, base.classes["items"]
    with orm.Session(engine) as session:
        first = session.get(sale, 1)
        assert (first.amount, first.sold_at, len(first.items_collection)) == (
            NORTH[0].amount,
            NORTH[0].sold_at,
            2,
        )
        assert session.get(sale, 2) is None
        assert session.query(item).join(sale).filter(
            sale.sold_at.between(MARCH, IN_MARCH[-1].sold_at)
        ).count() == sum(2 for each in NORTH if MARCH <= each.sold_at <= IN_MARCH[-1].sold_at)
        for load in (orm.joinedload, orm.selectinload):
            found = (
                session.query(sale)
                .options(load(sale.items_collection))
                .order_by(sale.id.desc())
                .limit(2)
                .all()
            )
            assert [(each.id, len(each.items_collection)) for each in found] == [
                (each.id, 2) for each in NORTH[:-3:-1]
            ]
        with pytest.raises(sa.exc.ProgrammingError, match="fan_out"):
            session.query(sa.func.sum(sale.amount)).join(item).scalar()
        session.delete(session.get(item, (1, 1)))
        with pytest.raises(sa.exc.ProgrammingError, match="single_select"):
            session.flush()


def test_the_pool_lets_go_of_the_snapshot(engine):
    with engine.connect() as connection:
        result = connection.execute(sa.text("SELECT 1"))
        raw = connection.connection.dbapi_connection
        assert result.all() == [(1,)]
        assert result.context.snapshot == raw.snapshot is not None
    assert raw.snapshot is None


def test_autocommit(server, engine):
    with sa.create_engine(server.url(), isolation_level="AUTOCOMMIT").connect() as connection:
        assert connection.connection.autocommit
    with engine.connect() as connection:
        raw = connection.execution_options(isolation_level="AUTOCOMMIT").connection.dbapi_connection
        assert raw.autocommit
    assert not raw.autocommit


def test_options(server, engine):
    earlier = sa.create_engine(server.url("owner", f"?cutoff={EARLIER}&narrow.store=south"))
    expected = sum(sale.store == "south" and sale.sold_at < MARCH for sale in SALES)
    assert rows(earlier, sa.text("SELECT count(*) FROM sales")) == [(expected,)]
    assert server.tokens["owner"] not in repr(earlier)
    windowed = engine.execution_options(stillframe={"window": "2026-03-01..2026-03-31"})
    assert rows(windowed, sa.text("SELECT count(*) FROM reports.large(least = :n)"), {"n": 0}) == [
        (len(IN_MARCH),)
    ]
    for query in ("?cutof=2026-03-01", "?cutoff=2026-03-01&cutoff=2026-12-01", "?timeout=soon"):
        with pytest.raises(sa.exc.ArgumentError):
            sa.create_engine(server.url(query=query))
    with pytest.raises(sa.exc.OperationalError, match="not_signed_in"):
        sa.inspect(sa.create_engine(f"stillframe://:wrong@{server.address}")).get_table_names()


def test_pandas(engine, connection):
    frame = pd.read_sql_table("sales", engine).sort_values("id")
    assert list(frame.sold_at) == [sale.sold_at for sale in NORTH]
    assert list(frame.serial) == [sale.serial for sale in NORTH]
    # pandas asks for floats in place of a table's decimals.
    assert list(frame.amount) == [float(sale.amount) for sale in NORTH]
    exact = pd.read_sql("SELECT amount FROM sales ORDER BY id", engine, coerce_float=False)
    assert list(exact.amount) == [sale.amount for sale in NORTH]
    assert frame.is_even.dtype == bool
    sql, params = "SELECT id FROM sales WHERE sold_at >= :a AND id IN :ids", {"a": frame.sold_at.iloc[1]}
    params["ids"] = list(frame.id.to_numpy()[:3])
    assert sorted(pd.read_sql(sa.text(sql), engine, params=params).id) == [3, 5]
    with pytest.warns(UserWarning, match="pandas only supports"):
        assert sorted(pd.read_sql(sql, connection, params=params).id) == [3, 5]
    with pytest.raises(Exception, match="row_limit"):
        pd.read_sql("SELECT 1 FROM sales a, sales b, sales c", engine)


def test_polars(engine, connection):
    sql = "SELECT sold_at, logged_at, day, amount, serial, is_even, weight, receipt, clock FROM sales ORDER BY id"
    expected = [
        (
            each.sold_at,
            each.logged_at,
            each.local.date(),
            each.amount,
            each.serial,
            False,
            each.id / 10,
            b"\0\xff",
            str(each.local),
        )
        for each in NORTH
    ]
    with engine.connect() as pooled:
        for source in (connection, pooled):
            assert pl.read_database(sql, source).rows() == expected
    found = pl.read_database(
        "SELECT id FROM sales WHERE id = :id", connection, execute_options={"parameters": {"id": 3}}
    )
    assert found.rows() == [(3,)]
