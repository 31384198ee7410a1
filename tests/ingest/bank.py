"""A small bank, for tests of corrections."""

from tests.projects import edit, write

CONTRACT = """
name: bank
time_zone: UTC
daily_cutoff: 0:00
scope: []
sources:
  tx:
    files: ["tx*"]
    id: id
    time: booked
    entity: [id]
    calendar: none
    fields:
      id: text
      booked: {type: timestamp, format: "%Y-%m-%d %H:%M", zone: UTC}
      payee: text
      cents: {type: integer, max: 1000}
tables:
  transfers:
    grain: one transfer
    key: [id, booked]
    sql: SELECT id, booked, cents FROM tx
    columns: {id: text, booked: timestamp, cents: integer}
"""
A, B, C = "a,2025-01-01 10:00,ann,1", "b,2025-01-01 11:00,bob,20", "c,2025-01-01 12:00,cy,300"


def file(project, number, *lines):
    return write(project, f"inbox/tx{number}.csv", "\n".join(["id,booked,payee,cents", *lines, ""]))


def amend(project, *edits):
    for each in edits:
        edit(project, "dataset.yaml", *each)
