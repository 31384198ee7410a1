"""A seeded year of order events in daily CSV files, for the example's contract.

Tenants and customers are skewed. Lines ship in parts, some orders are cancelled, and some events are
delivered days late. Every draw is a digest of the seed and the row, so the files never depend on threads.
"""

from datetime import date, timedelta
from pathlib import Path

import duckdb

FIRST_DAY = date(2025, 1, 1)
DAYS = 365
TENANTS = 20
ORDERS_PER_CUSTOMER = 300

_EVENTS = """
CREATE MACRO draw(n, what) AS md5_number_lower(concat_ws(' ', {seed}, n, what)) / 18446744073709551616.0;
CREATE MACRO identifier(prefix, n) AS
    CASE WHEN {opaque_ids} THEN md5(prefix || n)::UUID::VARCHAR
         ELSE prefix || lpad(n::VARCHAR, if(prefix = 'O', 9, 10), '0') END;
CREATE MACRO after(start, n, what, mean_days) AS
    start + to_seconds((1 - ln(1 - draw(n, what)) * mean_days * 86400)::BIGINT);

CREATE TABLE orders AS
SELECT n, identifier('O', n) AS order_id,
       floor(pow(draw(n, 'tenant'), 3) * {tenants})::INT AS tenant,
       'T' || (tenant + 1) AS tenant_id,
       'C' || (1 + floor(pow(draw(n, 'customer'), 2) * (1 + {customers} / (tenant + 1))))::INT AS customer_id,
       TIMESTAMP '{start}' + to_seconds((n * {seconds} // {orders})::BIGINT) AS placed_at,
       draw(n, 'cancel') < 0.05 AS cancelled
FROM range({orders}) AS numbers(n);

CREATE TABLE lines AS
SELECT orders.*, line_id, n * 4 + line_id AS m,
       1 + floor(pow(draw(m, 'quantity'), 2) * 20)::BIGINT AS quantity,
       100 + floor(pow(draw(m, 'price'), 2) * 50000)::BIGINT AS price,
       CASE WHEN quantity > 1 AND draw(m, 'partly') < 0.2 THEN quantity // 2 ELSE quantity END AS first_part,
       after(placed_at, m, 'ship', 2) AS shipped_at
FROM orders, range(1, 4) AS ids(line_id)
WHERE line_id <= 1 + pow(draw(n, 'lines'), 1.8) * 3;

CREATE TABLE events AS
SELECT *, (occurred_at + INTERVAL 8 HOUR)::DATE AS own_day,
       -- Only events that nothing else waits for come late, so that every cutoff can be built.
       own_day + CASE WHEN type NOT IN ('order_placed', 'line_added') AND draw(occurred_at, order_id) < 0.02
                      THEN 1 + floor(draw(order_id, occurred_at) * 5)::INT ELSE 0 END AS day
FROM (
    SELECT 'order_placed' AS type, placed_at AS occurred_at, tenant_id, order_id, customer_id,
           sum(quantity * price)::BIGINT AS total_amount_cents
    FROM lines GROUP BY ALL
    UNION ALL BY NAME
    SELECT 'line_added' AS type, placed_at AS occurred_at, tenant_id, order_id, line_id,
           quantity AS ordered_qty, price AS unit_price_cents
    FROM lines
    UNION ALL BY NAME
    SELECT 'line_shipped' AS type, shipped_at AS occurred_at, tenant_id, order_id, line_id,
           first_part AS shipped_qty
    FROM lines WHERE NOT cancelled AND draw(m, 'ships') < 0.97
    UNION ALL BY NAME
    SELECT 'line_shipped' AS type, after(shipped_at, m, 'rest', 10) AS occurred_at, tenant_id, order_id,
           line_id, quantity - first_part AS shipped_qty
    FROM lines WHERE NOT cancelled AND first_part < quantity
    UNION ALL BY NAME
    SELECT 'delivery_promised' AS type, after(placed_at, n, 'promise', 0.5) AS occurred_at, tenant_id,
           order_id, date_trunc('day', placed_at) + INTERVAL 7 DAY AS promised_at
    FROM orders WHERE draw(n, 'promises') < 0.3
    UNION ALL BY NAME
    SELECT 'order_cancelled' AS type, after(placed_at, n, 'cancelled', 1) AS occurred_at, tenant_id, order_id
    FROM orders WHERE cancelled
)
ORDER BY day;
"""

_ONE_DAY = """
COPY (
    SELECT identifier('E', {before} + row_number() OVER by_time) AS event_id,
           type, occurred_at, tenant_id, order_id, customer_id, total_amount_cents, promised_at,
           line_id, ordered_qty, unit_price_cents, shipped_qty
    FROM events WHERE day = '{day}'
    WINDOW by_time AS (ORDER BY occurred_at, order_id, type DESC, line_id, shipped_qty)
    ORDER BY occurred_at, order_id, type DESC, line_id, shipped_qty
) TO $1 (HEADER, TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%SZ')
"""


def generate(folder: Path, orders: int, seed: int, opaque_ids: bool) -> list[Path]:
    """Write one file per Shanghai day, and return them in order. There are about five events per order.

    Ids count up or, if opaque, are UUIDs, whose ranges say nothing about the file that they are in.
    """
    folder.mkdir(parents=True, exist_ok=True)
    database = duckdb.connect(config={"temp_directory": str(folder / ".spill")})
    database.execute("SET enable_progress_bar = false")
    database.execute(
        _EVENTS.format(
            seed=seed,
            opaque_ids=opaque_ids,
            orders=orders,
            tenants=TENANTS,
            customers=orders // ORDERS_PER_CUSTOMER // 3,
            start=f"{FIRST_DAY - timedelta(days=1)} 16:00:00",
            seconds=DAYS * 86400,
        )
    )
    paths, written = [], 0
    for day in (FIRST_DAY + timedelta(days=number) for number in range(DAYS)):
        paths.append(folder / f"{day}.csv")
        written += database.execute(_ONE_DAY.format(before=written, day=day), [str(paths[-1])]).fetchall()[0][
            0
        ]
    return paths
