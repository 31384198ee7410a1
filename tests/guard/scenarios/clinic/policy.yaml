roles:
  staff: {tables: "*"}
users:
  owner: {role: staff, grants: [{clinic: "*", site: "*"}]}
  manager: {role: staff, grants: [{clinic: A, site: "*"}]}
  desk: {role: staff, grants: [{clinic: A, site: north}]}
