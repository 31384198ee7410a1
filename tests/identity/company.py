"""The example's policy as a company would extend it."""

RULES = """
users_from_claims:
  supporters:
    when: {groups: [support, helpdesk]}
    role: support
    grants: [{tenant_id: {claim: tenants}, customer_id: "*"}]
  key-accounts:
    when: {groups: key-accounts}
    role: support
    grants: [{tenant_id: T1, customer_id: {claim: org.customers}}]
  pickers:
    when: {groups: warehouse, "https://example.com/employee": true}
    role: warehouse
    grants: [{tenant_id: T2, customer_id: "*"}]
  auditors:
    when: {groups: audit}
    role: auditor
    grants: [{tenant_id: {claim: tenants}, customer_id: "*"}]
    priority: 1
"""
HEADER = "user,role,tenant_id,customer_id\n"
TENANTS = "SELECT DISTINCT tenant_id FROM orders ORDER BY 1"


def supporter(*tenants):
    return {"groups": ["staff", "support"], "tenants": list(tenants)}


def extend(project, text):
    path = project.folder / "policy.yaml"
    path.write_text(path.read_text() + text)
