"""Small projects, and ways to look into them."""

import csv
import io
import textwrap
from contextlib import contextmanager

import pytest
import yaml

import stillframe
from stillframe.starters import copy_example
from tests.places import EXAMPLE

EVENTS = EXAMPLE / "inbox" / "events.csv"
LATE = EXAMPLE / "samples" / "late.csv"
BAD = EXAMPLE / "samples" / "bad.csv"
HEADER = EVENTS.read_text().splitlines()[0]
CUTOFF = "2026-09-08T01:00:00Z"
NEXT_CUTOFF = "2026-09-09T01:00:00Z"
WINDOW = "2026-09-01..2026-09-07"
FIRST_ANSWER = [["C1", 2, 10, 7000], ["C2", 1, 2, 4000]]
LATE_ANSWER = [["C1", 3, 14, 11000], ["C2", 1, 2, 4000]]


def new_orders(folder):
    copy_example("orders", folder)
    return stillframe.open(folder)


def new_project(folder, contract, policy=None, **files):
    """Without a policy, the user `owner` sees everything."""
    folder.mkdir()
    contract = (
        textwrap.dedent(contract) if isinstance(contract, str) else yaml.safe_dump(contract, sort_keys=False)
    )
    grant = dict.fromkeys(yaml.safe_load(contract)["scope"], "*")
    policy = policy or {
        "roles": {"all": {"tables": "*", "audit": True}},
        "users": {"owner": {"role": "all", "grants": [grant]}},
    }
    policy = textwrap.dedent(policy) if isinstance(policy, str) else yaml.safe_dump(policy)
    for name, text in {"dataset.yaml": contract, "policy.yaml": policy, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return stillframe.open(folder)


def write(project, name, content):
    path = project.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def edit(project, name, old, new):
    text = (project.folder / name).read_text()
    assert old in text
    write(project, name, text.replace(old, new))


def events_file(project, name, *lines):
    return write(project, name, "\n".join([HEADER, *lines]) + "\n")


def as_csv(rows, fields, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, fields, **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def example_events(path=EVENTS):
    return list(csv.DictReader(io.StringIO(path.read_text())))


def rows_of(project, sql, user="owner", **options):
    result = project.query(sql, user=user, **options)
    assert result.outcome == "ok", result.error
    return result.rows


def pending(project, **options):
    result = project.report("pending_shipments", user="support-t1", window=WINDOW, **options)
    assert result.outcome == "ok", result.error
    return result.rows


@contextmanager
def refused(code, *texts):
    with pytest.raises(stillframe.StillframeError) as caught:
        yield caught
    assert caught.value.code == code, caught.value.message
    for text in texts:
        assert text in caught.value.message
