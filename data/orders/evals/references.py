"""Model-labelled references for orders.yaml, written from the business definitions alone.

They fold the events themselves and use no SQL. Timestamps stay UTC text, which sorts as time does.
"""

import csv
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from itertools import accumulate
from operator import attrgetter

SHANGHAI = timezone(timedelta(hours=8))
SNAPSHOT_WITH_LATE_FILE = "orders-20260908-shanghai-v2"
CREATION_ORDER = {"order_placed": 0, "line_added": 1}
CUSTOMER = ("tenant_id", "customer_id")


@dataclass
class Line:
    ordered: int
    price: int
    shipped: int = 0


@dataclass
class Order:
    tenant_id: str
    order_id: str
    customer_id: str
    created_at: str
    amount: int
    promised_at: str | None
    cancelled: bool = False
    lines: dict[str, Line] = field(default_factory=dict)

    @property
    def key(self):
        return self.tenant_id, self.order_id

    @property
    def status(self):
        return "cancelled" if self.cancelled else "open" if units_left([self]) else "shipped"

    @property
    def day(self):
        return datetime.fromisoformat(self.created_at).astimezone(SHANGHAI).date()

    @property
    def monday(self):
        return self.day - timedelta(days=self.day.weekday())


def events(asked):
    paths = [asked.folder / "inbox" / "events.csv"]
    if asked.snapshot == SNAPSHOT_WITH_LATE_FILE:
        paths.append(asked.folder / "samples" / "late.csv")
    rows = [row for path in paths for row in csv.DictReader(path.read_text("utf-8").splitlines())]
    known = [row for row in rows if row["occurred_at"] < asked.cutoff]
    return sorted(known, key=lambda row: (row["occurred_at"], CREATION_ORDER.get(row["type"], 2)))


def visible(asked):
    orders = {}
    for event in events(asked):
        key = event["tenant_id"], event["order_id"]
        match event["type"]:
            case "order_placed":
                total, promise = int(event["total_amount_cents"]), event["promised_at"] or None
                orders[key] = Order(*key, event["customer_id"], event["occurred_at"], total, promise)
            case "line_added":
                line = Line(int(event["ordered_qty"]), int(event["unit_price_cents"]))
                orders[key].lines[event["line_id"]] = line
            case "line_shipped":
                orders[key].lines[event["line_id"]].shipped += int(event["shipped_qty"])
            case "delivery_promised":
                orders[key].promised_at = event["promised_at"]
            case "order_cancelled":
                orders[key].cancelled = True
    return [o for o in orders.values() if any(covers(grant, o) for grant in asked.scope)]


def covers(grant, order):
    return all(grant[name] == "*" or getattr(order, name) in grant[name] for name in CUSTOMER)


def within(window, instant):
    return window is None or window.start_utc <= instant < window.end_utc


def placed(asked):
    return [o for o in visible(asked) if within(asked.window, o.created_at)]


def uncancelled(asked):
    return [o for o in placed(asked) if not o.cancelled]


def pending(asked):
    return [o for o in uncancelled(asked) if units_left([o])]


def grouped(orders, *names):
    groups = defaultdict(list)
    for order in orders:
        groups[attrgetter(*names)(order)].append(order)
    return sorted(groups.items())


def lines(orders):
    return [line for order in orders for line in order.lines.values()]


def amount(orders):
    return sum(order.amount for order in orders)


def units_ordered(orders):
    return sum(line.ordered for line in lines(orders))


def units_shipped(orders):
    return sum(line.shipped for line in lines(orders))


def units_left(orders):
    return units_ordered(orders) - units_shipped(orders)


def amount_left(orders):
    return sum((line.ordered - line.shipped) * line.price for line in lines(orders))


# The references. In each, `o` is an order and `g` a group of orders.


def pending_shipments(asked):
    return [[c, len(g), units_left(g), amount_left(g)] for c, g in grouped(pending(asked), "customer_id")]


def order_count(asked):
    return [[len(placed(asked))]]


def order_list(asked):
    return [[*o.key, o.created_at, o.status] for o in placed(asked)]


def orders_by_status(asked):
    return [[status, len(g)] for status, g in grouped(placed(asked), "status")]


def total_amount(asked):
    return [[amount(uncancelled(asked))]]


def amount_by_customer(asked):
    return [[*customer, amount(g)] for customer, g in grouped(uncancelled(asked), *CUSTOMER)]


def average_amount(asked):
    orders = uncancelled(asked)
    return [[amount(orders) / len(orders)]]


def cancelled_share(asked):
    orders = placed(asked)
    return [[sum(o.cancelled for o in orders) / len(orders)]]


def customers_without_cancellations(asked):
    return [[*c] for c, g in grouped(placed(asked), *CUSTOMER) if not any(o.cancelled for o in g)]


def orders_and_units_by_customer(asked):
    return [[*c, len(g), units_ordered(g)] for c, g in grouped(uncancelled(asked), *CUSTOMER)]


def amount_and_shipped_by_customer(asked):
    return [[*c, amount(g), units_shipped(g)] for c, g in grouped(uncancelled(asked), *CUSTOMER)]


def totals_by_tenant(asked):
    tenants = grouped(uncancelled(asked), "tenant_id")
    return [[tenant, len(g), len(lines(g)), amount(g), units_ordered(g)] for tenant, g in tenants]


def started_count_and_amount(asked):
    started = [o for o in uncancelled(asked) if units_shipped([o])]
    return [[len(started), amount(started)]]


def remaining_amount(asked):
    return [[amount_left(uncancelled(asked))]]


def remaining_units_by_order(asked):
    return [[*o.key, units_left([o])] for o in pending(asked)]


def multi_line_orders(asked):
    return [[*o.key, len(o.lines)] for o in placed(asked) if len(o.lines) > 1]


def unstarted_orders(asked):
    return [[*o.key] for o in uncancelled(asked) if not units_shipped([o])]


def shipped_share_by_tenant(asked):
    return [[t, units_shipped(g) / units_ordered(g)] for t, g in grouped(uncancelled(asked), "tenant_id")]


def cancelled_orders_with_units(asked):
    return [[*o.key, units_left([o])] for o in placed(asked) if o.cancelled]


def headers_unlike_their_lines(asked):
    return [[*o.key] for o in placed(asked) if o.amount != sum(x.ordered * x.price for x in lines([o]))]


def orders_by_day(asked):
    return [[str(day), len(g)] for day, g in grouped(placed(asked), "day")]


def orders_and_amount_by_week(asked):
    return [[str(monday), len(g), amount(g)] for monday, g in grouped(uncancelled(asked), "monday")]


def running_amount_by_day(asked):
    days = {str(day): amount(g) for day, g in grouped(uncancelled(asked), "day")}
    return [[day, total] for day, total in zip(days, accumulate(days.values()), strict=True)]


def weekend_orders(asked):
    return [[*o.key, str(o.day)] for o in placed(asked) if o.day.weekday() >= 5]


def promises_of_open_orders(asked):
    return [[*o.key, o.promised_at] for o in pending(asked)]


def promise_coverage(asked):
    promises = [o.promised_at for o in uncancelled(asked)]
    return [[len(promises) - promises.count(None), promises.count(None)]]


def latest_promise_by_customer(asked):
    customers = grouped(uncancelled(asked), *CUSTOMER)
    return [[*c, max((o.promised_at for o in g if o.promised_at), default=None)] for c, g in customers]


def overdue_orders(asked):
    return [[*o.key, o.promised_at] for o in pending(asked) if o.promised_at and o.promised_at < asked.cutoff]


def three_largest_orders(asked):
    return [[*o.key, o.amount] for o in sorted(uncancelled(asked), key=lambda o: (-o.amount, o.key))[:3]]


def customers_by_remaining_amount(asked):
    rows = [[*customer, amount_left(g)] for customer, g in grouped(pending(asked), *CUSTOMER)]
    return sorted(rows, key=lambda row: (-row[2], row[:2]))


def latest_order_by_customer(asked):
    latest = [max(g, key=attrgetter("created_at", "order_id")) for _, g in grouped(placed(asked), *CUSTOMER)]
    return [[o.tenant_id, o.customer_id, o.order_id, o.created_at] for o in latest]


def orders_ranked_by_amount(asked):
    orders = uncancelled(asked)
    return [[*o.key, 1 + sum(other.amount > o.amount for other in orders)] for o in orders]
