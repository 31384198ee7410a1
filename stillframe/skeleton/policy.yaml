# Who may see which rows and columns. Anything not listed is denied.
roles:
  owner: {tables: "*", audit: true}
  # A role may also list tables and their columns, as in {tables: {orders: [sale_id, sold_at]}}.
  reader: {tables: "*"}
users:
  # A grant names every scope dimension of the contract, with a value, a list or "*".
  owner: {role: owner, grants: [{customer_id: "*"}]}
  # ann: {role: reader, grants: [{customer_id: [C1, C2]}]}
