roles:
  staff: {tables: "*"}
users:
  owner: {role: staff, grants: [{carrier_id: "*", depot: "*"}]}
  manager: {role: staff, grants: [{carrier_id: 1, depot: "*"}]}
  desk: {role: staff, grants: [{carrier_id: 1, depot: east}]}
