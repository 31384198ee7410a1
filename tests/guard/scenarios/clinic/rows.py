"""Seeded rows of three veterinary clinics, whose ids start again at 1 in each."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal


def rows():
    chance = random.Random(16)

    def money(low, high):
        return Decimal(chance.randrange(low * 20, high * 20) * 5).scaleb(-2)

    tables = defaultdict(list)
    tables["insurers"] = [(n, f"Insurer {n}", money(100, 900)) for n in range(1, 6)]
    codes = ["exam", "xray", "vacc", "surg", "dent"]
    tables["tariffs"] = [(c, day, money(10, 90)) for c in codes for day in ("2025-01-01", "2026-03-01")]
    for clinic in "ABC":
        for n in range(1, 7):
            tables["vets"].append(
                (
                    clinic,
                    n,
                    f"Vet {clinic}{n}",
                    chance.choice(["general", "surgery", "dental"]),
                    chance.randrange(40, 90) * 1000,
                    chance.randrange(1, 3) if n > 2 else None,
                )
            )
        for n in range(1, 21):
            tables["pets"].append(
                (
                    clinic,
                    n,
                    chance.choice(["north", "south"]),
                    chance.choice(["Rex", "Tom", "Bella", "Max", "Luna", "Coco"]),
                    chance.choice(["dog", "cat", "bird"]),
                    chance.randrange(300, 30000),
                    money(0, 40),
                    chance.choice([None, 1, 2, 3]),
                )
            )
        for n in range(1, 51):
            start = datetime(2026, 2, 1, tzinfo=UTC) + timedelta(
                days=chance.randrange(75), hours=chance.randrange(24), minutes=chance.randrange(60)
            )
            booked = datetime(2026, 1, 20, tzinfo=UTC) + timedelta(
                days=chance.randrange(12), hours=chance.randrange(8, 19), seconds=n
            )
            tables["visits"].append(
                (
                    clinic,
                    n,
                    chance.choice(["north", "south"]),
                    chance.randrange(1, 18),
                    chance.choice([None, 1, 2, 3, 4, 5]),
                    chance.choice(["done", "done", "done", "cancelled", "no_show"]),
                    f"{start:%Y-%m-%dT%H:%M:%SZ}",
                    f"{booked:%Y-%m-%d %H:%M:%S}",
                    chance.choice([10, 15, 25, 45]),
                    money(20, 26),
                )
            )
            for line in range(1, chance.randrange(1, 5)):
                tables["treatments"].append(
                    (clinic, n, line, chance.choice(codes), chance.randrange(1, 5), money(5, 60))
                )
            for _ in range(chance.randrange(3)):
                tables["payments"].append(
                    (
                        clinic,
                        n,
                        chance.choice(["card", "cash"]),
                        Decimal(chance.choice(["10.10", "20.20", "12.35"])),
                        str(start.date() + timedelta(days=chance.randrange(2))),
                    )
                )
    return tables
