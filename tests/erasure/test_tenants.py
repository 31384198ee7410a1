from tests.databases.originals import stored_bytes
from tests.projects import rows_of, write

CONTRACT = """
name: shop
time_zone: UTC
daily_cutoff: "00:00"
scope: [tenant]
subjects:
  customer:
    sales: {id: customer, within: tenant, personal: [name]}
sources:
  sales:
    time: at
    id: id
    entity: [id]
    calendar: none
    fields: {id: integer, at: timestamp, tenant: text, customer: text, name: text}
tables:
  sold:
    grain: one sale
    key: [id]
    scope: {tenant: tenant}
    sql: SELECT id, tenant, name FROM sales
    columns: {id: integer, tenant: text, name: text}
"""
HEADER = "id,at,tenant,customer,name\n"


def test_the_same_id_in_another_tenant_is_another_person(make_project):
    project = make_project(CONTRACT)
    rows = "{},2026-01-01T00:00:00Z,T1,C2,Canary Goes\n{},2026-01-01T00:00:00Z,T2,C2,Bob Stays\n"
    project.ingest(write(project, "../a.csv", HEADER + rows.format(1, 2)), complete_through="2026-01-02")
    project.build("2026-01-02")
    assert project.erase("customer", "C2", reason="asked").not_found == ["C2"]
    project.erase("customer", "T1/C2", reason="asked", apply=True)
    project.ingest(write(project, "../b.csv", HEADER + rows.format(3, 4)))
    project.build("2026-01-02")
    names = rows_of(project, "SELECT substr(name, 1, 6) FROM sold ORDER BY id")
    assert names == [["erased"], ["Bob St"]] * 2
    assert b"Canary" not in stored_bytes(project)
