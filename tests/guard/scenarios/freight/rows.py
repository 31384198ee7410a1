"""Seeded rows of three freight carriers, each of which numbers its own drivers, trips and invoices."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal


def rows():
    chance = random.Random(61)

    def money(low, high):
        return Decimal(chance.randrange(low * 4, high * 4) * 25).scaleb(-2)

    tables = defaultdict(list)
    tables["fuel_prices"] = [
        (f"2026-0{m}", g, Decimal(chance.randrange(1500, 1999)).scaleb(-3))
        for m in (4, 5, 6)
        for g in ("b7", "hvo")
    ]
    for c, name in enumerate(["Alpen", "Baltic", "Castor"], 1):
        tables["carriers"].append((c, name, money(9000, 20000)))
        for n in range(1, 9):
            tables["drivers"].append(
                (
                    c,
                    n,
                    chance.choice(["east", "west"]),
                    f"{name} driver {n}",
                    f"202{chance.randrange(6)}-0{n}-15",
                    chance.choice([Decimal("250.00"), Decimal("400.50")]),
                )
            )
        for n in range(1, 15):
            tables["invoices"].append(
                (
                    c,
                    n,
                    chance.choice(["Acme", "Bolt", "Crate", "Dyno"]),
                    chance.choice(["draft", "sent", "paid", "paid", "void"]),
                    money(500, 3000),
                    f"2026-0{chance.randrange(4, 7)}-{chance.randrange(10, 29)}",
                )
            )
        for n in range(1, 41):
            left = datetime(2026, 4, 2, tzinfo=UTC) + timedelta(
                days=chance.randrange(85), hours=chance.randrange(24), minutes=n
            )
            tables["trips"].append(
                (
                    c,
                    n,
                    chance.choice(["east", "west"]),
                    chance.randrange(1, 8),
                    chance.choice([None, None, *range(1, 12)]),
                    f"{left:%Y-%m-%dT%H:%M:%SZ}",
                    chance.randrange(40, 900),
                    money(200, 210),
                )
            )
            for stop in range(1, chance.randrange(3, 6)):
                tables["stops"].append(
                    (
                        c,
                        n,
                        stop,
                        chance.choice(["Bonn", "Graz", "Lyon", "Pisa"]),
                        "pickup" if stop == 1 else "delivery",
                        f"{left + timedelta(hours=3 * stop):%Y-%m-%d %H:%M:%S}",
                        chance.randrange(1, 9) * 100,
                    )
                )
            tables["refuels"] += [
                (c, n, chance.choice(["b7", "hvo"]), chance.choice([50, 80, 120]))
                for _ in range(chance.randrange(3))
            ]
            for _ in range(chance.randrange(3)):
                tables["tolls"].append((len(tables["tolls"]) + 1, c, n, money(4, 8)))
    return tables
