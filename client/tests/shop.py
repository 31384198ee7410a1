"""A small shop in New York, with sales on the edges of local days and months. As a script, it builds the project.

Only that needs Stillframe itself, which need not be installed beside the client.
"""

import csv
import json
import sys
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

UTC, ZONE = timezone.utc, ZoneInfo("America/New_York")
EARLIER, CUTOFF, LATER = "2026-03-01", "2026-12-01", "2026-12-02"


class Sale(NamedTuple):
    store: str
    id: int
    sold_at: datetime
    amount: Decimal

    @property
    def local(self):
        return self.sold_at.astimezone(ZONE).replace(tzinfo=None)

    @property
    def logged_at(self):
        return self.sold_at + timedelta(microseconds=self.id * 1001)

    @property
    def serial(self):
        return 2**62 + self.id


def _sales():
    edges = [datetime(2026, month, 1, tzinfo=ZONE).astimezone(UTC) for month in range(1, 12)]
    # The clocks change at these two.
    edges += [datetime(2026, 3, 8, 7, tzinfo=UTC), datetime(2026, 11, 1, 6, tzinfo=UTC)]
    times = [edge + timedelta(seconds=seconds) for edge in edges for seconds in (-1, 0, 1, 47 * 60)]
    pairs = [(store, at) for at in times for store in ("north", "south")]
    return [
        Sale(store, n, at, Decimal(n * 37 % 101 * 100 + 10 if store == "north" else n * n + 20) / 100)
        for n, (store, at) in enumerate(pairs, 1)
    ]


SALES = _sales()
NORTH = [sale for sale in SALES if sale.store == "north"]

FILES = {
    "dataset.yaml": """
name: shop
time_zone: America/New_York
daily_cutoff: "00:00"
scope: [store]
sources:
  till:
    id: id
    time: sold_at
    entity: [store, id]
    calendar: none
    fields:
      store: text
      id: integer
      sold_at: timestamp
      logged_at: {type: timestamp, format: iso8601}
      day: date
      clock: text
      amount: {type: decimal, scale: 2}
      serial: integer
tables:
  sales:
    description: What the tills rang up.
    grain: one sale
    key: [id]
    scope: {store: store}
    columns:
      store: text
      id: integer
      sold_at: {type: timestamp, description: When it was paid.}
      logged_at: timestamp_us
      day: date
      clock: {type: text, form: "YYYY-MM-DD HH:MM:SS"}
      iso_clock: {type: text, form: "YYYY-MM-DDTHH:MM:SS.SSS"}
      untidy_clock: {type: text, form: "YYYY-MM-DD HH:MM:SS.SSS"}
      utc_clock: {type: text, form: "YYYY-MM-DDTHH:MM:SS.SSSZ"}
      amount: {type: decimal, scale: 2, unit: dollars, measure: true}
      serial: integer
      is_even: boolean
      weight: real
      receipt: blob
      note: {type: text, null_means: Nobody wrote one.}
  items:
    grain: one item of a sale
    key: [sale_id, position]
    scope: {store: {parent: sale}}
    references:
      sale: {table: sales, columns: [sale_id], cardinality: many_to_one}
    columns: {sale_id: integer, position: integer}
""",
    "tables/sales.sql": """
SELECT store, id, sold_at, logged_at, day, clock, replace(clock, ' ', 'T') || '.000' AS iso_clock,
       replace(clock, ' 00:00:00', '') AS untidy_clock,
       strftime(sold_at, '%Y-%m-%dT%H:%M:%S.000Z') AS utc_clock, amount, serial, id % 2 = 0 AS is_even,
       CAST(id AS DOUBLE) / 10 AS weight, unhex('00ff') AS receipt, CASE WHEN id = 1 THEN 'it''s 100% :ok?' END AS note
FROM till
""",
    "tables/items.sql": "SELECT id AS sale_id, 1 AS position FROM till UNION ALL SELECT id, 2 FROM till",
    "policy.yaml": """
roles:
  manager: {tables: "*"}
  clerk: {tables: {sales: [store, id, sold_at, amount]}}
users:
  owner: {role: manager, grants: [{store: "*"}]}
  north: {role: manager, grants: [{store: north}]}
  south: {role: clerk, grants: [{store: south}]}
""",
    "reports/daily.yaml": """
title: Daily takings
definition: The takings of each local day that had a sale.
columns: {takings: {description: Before refunds.}}
sql: SELECT day, sum(amount) AS takings FROM sales GROUP BY day ORDER BY day
""",
    "reports/large.yaml": """
title: Large sales
definition: The sales of the window with at least some amount.
parameters: {least: {type: decimal}}
sql: SELECT id, sold_at, amount FROM sales WHERE amount >= :least AND sold_at >= :start_utc AND sold_at < :end_utc
""",
}


def build(folder):
    import stillframe
    from query_runtime.identity.tokens import Tokens

    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    with (folder / "till.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["store", "id", "sold_at", "logged_at", "day", "clock", "amount", "serial"])
        for sale in SALES:
            times = [sale.sold_at.isoformat(), sale.logged_at.isoformat(), sale.local.date(), sale.local]
            writer.writerow([sale.store, sale.id, *times, sale.amount, sale.serial])
    with stillframe.open(folder) as project:
        project.ingest(folder / "till.csv", complete_through="2026-12-31T00:00:00Z")
        project.build(EARLIER)
        project.build(CUTOFF)
        tokens, until = Tokens(project.state / "tokens"), datetime.now(UTC) + timedelta(hours=1)
        return {user: tokens.create(user, until)[0] for user in ("owner", "north", "south")}


if __name__ == "__main__":
    print(json.dumps(build(Path(sys.argv[1]))))
