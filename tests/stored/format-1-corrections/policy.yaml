roles:
  clerk: {tables: {sales: [sale_id, branch, amount], fees: "*", parcels: "*", stock: "*", rates: "*"}}
  auditor: {tables: "*", audit: true}
users:
  clerk-a: {role: clerk, grants: [{branch: A}]}
  auditor-a: {role: auditor, grants: [{branch: A}]}
  auditor: {role: auditor, grants: [{branch: "*"}]}
