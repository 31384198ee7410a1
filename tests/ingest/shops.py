"""Shops' receipts, for tests of what a source declares."""

import re
import shlex

from stillframe.cli.main import run
from tests.projects import rows_of, write

CONTRACT = """
name: shops
time_zone: Europe/London
daily_cutoff: 0:00
scope: []
sources:
  sold:
    time: at
    DECLARED
    calendar: none
    fields:
      shop: text
      receipt: text
      at: {type: timestamp, format: "%Y-%m-%d %H:%M", zone: Europe/London}
      pence: {type: integer, scale: 2}
tables:
  sales:
    grain: one line
    sql: SELECT shop, receipt, "at", pence FROM sold
    columns: {shop: text, receipt: text, at: timestamp, pence: integer}
"""
LATE = "2025-12-01"


def shops(make_project, declared, *, is_complete=True):
    project = make_project(CONTRACT.replace("DECLARED", declared))
    if is_complete:
        project.ingest(complete_through=LATE)
    return project


def file(project, name, lines):
    return write(project, name, "\n".join(["shop,receipt,at,pence", *lines, ""]))


def total(project, cutoff=LATE):
    return rows_of(
        project, "SELECT count(*), sum(pence) FROM sales", snapshot=project.build(cutoff).manifest.snapshot
    )[0]


def advice(project, caught, number=0):
    """Run one of the ingest commands that a refusal gives."""
    words = shlex.split(re.findall(r"run: stillframe (ingest .*)", caught.value.message)[number])
    assert run(["-p", str(project.folder), *words]) == 0
