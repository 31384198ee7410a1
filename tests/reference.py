"""The orders case in plain Python, from its definitions, and random event streams for it."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

START = datetime(2026, 9, 1, tzinfo=UTC)


def at(hours):
    return f"{START + timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"


def fold(events, cutoff):
    """Return the sorted rows of `orders` and `order_lines`."""
    by_order = defaultdict(list)
    for event in {event["event_id"]: event for event in events}.values():
        if event["occurred_at"] < cutoff:
            by_order[event["tenant_id"], event["order_id"]].append(event)
    orders, lines = [], []
    for key, own in by_order.items():
        of_type = defaultdict(list)
        for event in sorted(own, key=lambda event: event["occurred_at"]):
            of_type[event["type"]].append(event)
        units_left = 0
        for line in of_type["line_added"]:
            shipped = sum(
                int(s["shipped_qty"]) for s in of_type["line_shipped"] if s["line_id"] == line["line_id"]
            )
            lines.append(
                [*key, int(line["line_id"]), int(line["ordered_qty"]), shipped, int(line["unit_price_cents"])]
            )
            units_left += int(line["ordered_qty"]) - shipped
        (placed,) = of_type["order_placed"]
        promises = [event.get("promised_at") or None for event in [placed, *of_type["delivery_promised"]]]
        status = "cancelled" if of_type["order_cancelled"] else "open" if units_left else "shipped"
        total = int(placed["total_amount_cents"])
        orders.append([*key, placed["customer_id"], placed["occurred_at"], status, total, promises[-1]])
    return sorted(orders), sorted(lines)


def random_orders(random, count):
    """Return groups of events, each of which may be delivered any time after its order's first group."""
    groups = []
    for number in range(count):
        key = {"tenant_id": f"T{random.randint(1, 3)}", "order_id": f"O{number // 2}"}
        if any(key.items() <= group[0].items() for group in groups):
            continue
        placed = random.randint(0, 40)

        def event(type, hour, key=key, **fields):
            return {"type": type, "occurred_at": at(hour), **key, **fields}

        lines = [
            event("line_added", placed, line_id=line, ordered_qty=random.randint(1, 5),
                  unit_price_cents=random.choice([0, 150, 2**55 + 1]))
            for line in range(1, random.randint(2, 4))
        ]  # fmt: skip
        total = sum(line["ordered_qty"] * line["unit_price_cents"] for line in lines)
        promise = random.choice(["", at(500)])
        customer = f"C{random.randint(1, 4)}"
        groups.append(
            [
                event(
                    "order_placed",
                    placed,
                    customer_id=customer,
                    total_amount_cents=total,
                    promised_at=promise,
                ),
                *lines,
            ]
        )
        for line in lines:
            left = line["ordered_qty"]
            while left and random.random() < 0.7:
                units = random.randint(1, left)
                left -= units
                groups.append(
                    [
                        event(
                            "line_shipped",
                            placed + random.randint(0, 20),
                            line_id=line["line_id"],
                            shipped_qty=units,
                        )
                    ]
                )
        for delay in random.sample(range(1, 20), random.randint(0, 2)):
            groups.append(
                [event("delivery_promised", placed + delay, promised_at=at(random.randint(100, 200)))]
            )
        if random.random() < 0.2:
            groups.append([event("order_cancelled", placed + random.randint(0, 20))])
    events = [event for group in groups for event in group]
    for event, number in zip(events, random.sample(range(10 * len(events)), len(events)), strict=True):
        event["event_id"] = f"E{number}"
    return groups


def snapshot_rows(project, snapshot, user="auditor"):
    results = [
        project.query(f"SELECT * FROM {table}", user=user, snapshot=snapshot)
        for table in ("orders", "order_lines")
    ]
    assert [result.error for result in results] == [None, None]
    return tuple(sorted(result.rows) for result in results)
