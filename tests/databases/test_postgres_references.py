"""Inference asks its questions in SQL that PostgreSQL takes too."""

from tests.databases.originals import run_in_postgres
from tests.projects import rows_of


def test_a_warehouse_without_keys(start, postgres):
    run_in_postgres(
        postgres,
        """
        CREATE SCHEMA dw;
        CREATE TABLE dw.dim_customer AS SELECT n AS custid, md5(n::text)::uuid AS guid FROM generate_series(1, 9) n;
        CREATE TABLE dw.dim_date AS SELECT DATE '2026-01-01' + n AS date_key FROM generate_series(1, 9) n;
        CREATE TABLE staff AS SELECT n * n * 977 AS id, nullif(977, n * 977) AS boss FROM generate_series(1, 9) n;
        CREATE TABLE dw.fact_sale AS
        SELECT n::text AS txcustid, md5(n::text)::uuid AS payer, DATE '2026-01-01' + n AS sold_date_key,
               n * n * 977 AS helper_id, n AS amount, '{}'::jsonb AS extra
        FROM generate_series(1, 5) n""",
    )
    project, _ = start(postgres)
    assert {
        (*each.columns, each.table, *each.to)
        for table in project.contract().tables.values()
        for each in table.references.values()
        if each.inferred
    } == {
        ("txcustid", "dim_customer", "custid"),
        ("payer", "dim_customer", "guid"),
        ("sold_date_key", "dim_date", "date_key"),
        ("helper_id", "staff", "id"),
        ("boss", "staff", "id"),
    }
    assert rows_of(project, "SELECT sum(amount) FROM fact_sale JOIN dim_customer ON txcustid = custid") == [
        [15]
    ]
