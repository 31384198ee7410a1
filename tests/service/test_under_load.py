"""Many callers at once, while snapshots are published, a grant is revoked and sandbox workers are killed."""

import os
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest
import yaml

from tests import reference
from tests.projects import HEADER, as_csv, write
from tests.servers import serving, token_for

CLIENTS, REQUESTS = 32, int(os.environ.get("STILLFRAME_TEST_REQUESTS", 9_600))
REVOKED = "user0"
ROWS = "SELECT tenant_id, order_id, customer_id, status FROM orders WHERE total_amount_cents >= :least"
UNITS = "SELECT tenant_id, count(*), sum(shipped_qty) FROM order_lines WHERE line_id < {} GROUP BY 1"


def random_grants(draw):
    customers = [f"C{number}" for number in range(1, 5)]
    return [
        {
            "tenant_id": tenant,
            "customer_id": draw.choice(["*", *(draw.sample(customers, n) for n in (1, 2, 3))]),
        }
        for tenant in draw.sample(["T1", "T2", "T3"], draw.randint(1, 2))
    ]


def write_policy(project, grants):
    users = {name: {"role": "all", "grants": own} for name, own in grants.items()}
    draft = write(
        project, "policy.draft", yaml.safe_dump({"roles": {"all": {"tables": "*"}}, "users": users})
    )
    draft.replace(project.folder / "policy.yaml")


def expected(tables, grants, body):
    orders = [
        row
        for row in tables[0]
        if any(
            row[0] == g["tenant_id"] and (g["customer_id"] == "*" or row[2] in g["customer_id"])
            for g in grants
        )
    ]
    if body["sql"] == ROWS:
        return sorted([*row[:3], row[4]] for row in orders if row[5] >= body["params"]["least"])
    keys, shipped = {tuple(row[:2]) for row in orders}, defaultdict(list)
    for line in tables[1]:
        if tuple(line[:2]) in keys and line[2] < int(body["sql"].split("< ")[1].split()[0]):
            shipped[line[0]].append(line[4])
    return sorted([tenant, len(units), sum(units)] for tenant, units in shipped.items())


@pytest.mark.heavy
def test_no_foreign_row_no_wrong_answer_one_record_each_and_flat_memory(orders):
    draw = random.Random(7)
    events = [event for group in reference.random_orders(draw, 150) for event in group]
    grants = {f"user{number}": random_grants(draw) for number in range(CLIENTS)}
    write_policy(orders, grants)
    orders.ingest(
        write(orders, "all.csv", as_csv(events, HEADER.split(","))), complete_through=reference.at(100)
    )
    orders.build(reference.at(10))
    answers, revoked, memory, killed = [], threading.Event(), {}, 0

    def client(user):
        own, token = random.Random(user), token_for(orders, user)
        with closing(server.connect()) as connection:
            for _ in range(REQUESTS // CLIENTS):
                rows = {"sql": ROWS, "params": {"least": own.randrange(2000)}}
                body = own.choice(
                    [rows, rows, {"sql": UNITS.format(own.choice([2, 3, own.randrange(10**6)]))}]
                )
                was_revoked = user == REVOKED and revoked.is_set()
                reply = server.call(token, "/api/query", body, over=connection).json
                answers.append((user, body, was_revoked, reply))

    with serving(orders, workers=2) as server, ThreadPoolExecutor(CLIENTS) as pool:
        family, clients = psutil.Process(server.process.pid), [pool.submit(client, user) for user in grants]
        for step in range(1, 20):
            while len(answers) < step * REQUESTS // 20 and not all(each.done() for each in clients):
                time.sleep(0.02)
            orders.build(reference.at(10 + 2 * step))
            if step == 5:
                write_policy(orders, grants | {REVOKED: []})
                revoked.set()
            sandboxes = [each for worker in family.children() for each in worker.children()]
            for victim in draw.sample(sandboxes, min(2, len(sandboxes))):
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
                    killed += 1
            memory[step] = sum(each.memory_info().rss for each in family.children()) / 2**20
        for each in clients:
            each.result()

    folded = {reference.at(hours): reference.fold(events, reference.at(hours)) for hours in range(10, 50, 2)}
    endings = Counter((reply["error"] or {}).get("code") for *_, reply in answers)
    print(
        f"{dict(endings)}; {killed} workers killed; MiB by step: {[round(each) for each in memory.values()]}"
    )
    for user, body, was_revoked, reply in answers:
        assert not was_revoked or reply["outcome"] == "denied"
        if reply["outcome"] == "ok":
            assert sorted(reply["rows"]) == expected(folded[reply["cutoff"]], grants[user], body)
        else:
            assert reply["rows"] is None
            assert reply["error"]["code"] == "worker_lost" or (user, reply["outcome"]) == (REVOKED, "denied")
    assert (len(answers), endings["no_grant"] > 0, endings["worker_lost"] <= killed > 20) == (
        REQUESTS,
        True,
        True,
    )
    assert len({reply["snapshot"] for *_, reply in answers}) > 10
    recorded = Counter((record.query_id, record.user, record.outcome) for record in orders.audit.records())
    assert recorded == Counter((reply["query_id"], user, reply["outcome"]) for user, _, _, reply in answers)
    assert orders.audit.verify().problems == []
    assert memory[19] < memory[10] * 1.1
