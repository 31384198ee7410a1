"""A small project of sales by branch, whose contract and policy the tests edit."""

import copy

import yaml

from tests.projects import write

DAY, CUTOFF = "2026-09-01", "2026-09-02"
V1, V2, V3 = (f"shop-20260902-utc-v{number}" for number in (1, 2, 3))
PLAIN = "SELECT id, ts, branch, amt FROM events"
MERGED = "SELECT id, ts, CASE WHEN branch IN ('A', 'B') THEN 'A' ELSE branch END AS branch, amt FROM events"
ALL_ROWS = "SELECT id, amt FROM t ORDER BY id"

_CONTRACT = {
    "name": "shop",
    "time_zone": "UTC",
    "daily_cutoff": "00:00",
    "scope": ["branch"],
    "sources": {
        "events": {
            "id": "id",
            "time": "ts",
            "calendar": "none",
            "fields": {"id": "integer", "ts": "timestamp", "branch": "text", "amt": "integer"},
        }
    },
    "tables": {
        "t": {
            "grain": "one sale",
            "sql": PLAIN,
            "key": ["id"],
            "scope": {"branch": "branch"},
            "columns": {"id": "integer", "ts": "timestamp", "branch": "text", "amt": "integer"},
        }
    },
}
USERS = {
    "a": ("reader", "A"),
    "b": ("reader", "B"),
    "both": ("reader", ["A", "B"]),
    "wide": ("reader", "*"),
    "audit-a": ("auditor", "A"),
    "audit-both": ("auditor", ["A", "B"]),
    "owner": ("auditor", "*"),
}


def contract(**table):
    whole = copy.deepcopy(_CONTRACT)
    whole["tables"]["t"] |= table
    return whole


def policy(**changed):
    return {
        "roles": {
            "reader": {"tables": "*"},
            "auditor": {"tables": "*", "audit": True},
            "no-amounts": {"tables": {"t": ["id", "ts", "branch"]}, "audit": True},
        },
        "users": {
            name: {"role": user[0], "grants": [{"branch": user[1]}]}
            for name, user in (USERS | changed).items()
            if user
        },
    }


def set_contract(project, whole):
    write(project, "dataset.yaml", yaml.safe_dump(whole, sort_keys=False))


def set_policy(project, **changed):
    write(project, "policy.yaml", yaml.safe_dump(policy(**changed)))


def deliver(project, name, *rows, day=DAY, through=CUTOFF, **options):
    """Each row is (id, branch, amt)."""
    lines = [f"{id},{day}T10:00:00Z,{branch},{amt}\n" for id, branch, amt in rows]
    return project.ingest(
        write(project, name, "id,ts,branch,amt\n" + "".join(lines)), complete_through=through, **options
    )


def codes(result):
    return [notice.code for notice in result.notices]


def refusal(result):
    return result.outcome, result.error and result.error.code
