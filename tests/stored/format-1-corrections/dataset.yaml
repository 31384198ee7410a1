name: shop
time_zone: UTC
daily_cutoff: "00:00"
scope: [branch]
sources:
  sale_events:
    files: ["sales-*"]
    id: sale_id
    time: sold_at
    calendar: {every: day, first: 2025-03-01}
    drop: [card]
    fields:
      sale_id: text
      sold_at: timestamp
      branch: text
      email: {type: text, mask: true}
      amount: {type: integer, scale: 2}
  fee_events:
    files: ["fees-*"]
    time: charged_at
    calendar: none
    fields: {charged_at: timestamp, branch: text, cents: integer}
  parcel_events:
    files: ["parcels-*"]
    entity: [parcel_id]
    calendar: none
    fields:
      parcel_id: text
      branch: text
      packed_at: timestamp
      sent_at: {type: timestamp, optional: true}
    times:
      packed: {at: packed_at, required: [branch]}
      sent: {at: sent_at}
  stock:
    kind: changes
    files: ["stock-*"]
    entity: id
    calendar: none
    fields: {id: integer, note: text, units: integer}
  rates:
    kind: dumps
    files: ["rates-*"]
    dated_by_name: true
    carry_forward_days: 7
    fields: {currency: text, rate: {type: integer, scale: 2}}
  crm:
    kind: dumps
    files: ["crm-*"]
    carry_forward_days: 7
    mask: {customers: [email]}
tables:
  sales:
    grain: one sale
    sql: SELECT sale_id, branch, email, amount FROM sale_events
    key: sale_id
    scope: {branch: branch}
    columns: {sale_id: text, branch: text, email: text, amount: {type: integer, measure: true}}
  fees:
    grain: one branch
    sql: SELECT branch, count(*) AS charges, sum(cents)::BIGINT AS cents FROM fee_events GROUP BY branch
    key: branch
    scope: {branch: branch}
    columns: {branch: text, charges: integer, cents: integer}
  parcels:
    grain: one parcel
    sql: >
      SELECT parcel_id, max(branch) AS branch, bool_or(type = 'sent') AS sent
      FROM parcel_events GROUP BY parcel_id
    key: parcel_id
    scope: {branch: branch}
    columns: {parcel_id: text, branch: text, sent: boolean}
  stock:
    source: stock
    grain: one product
    key: id
    scope: public
    columns: {id: integer, note: text, units: integer}
  rates:
    source: rates
    grain: one currency
    key: currency
    scope: public
    columns: {currency: text, rate: integer}
  customers:
    source: crm
    grain: one customer
    key: id
    scope: {branch: branch}
    columns: {id: integer, branch: text, email: text}
rules:
  amount_is_positive: {description: A sale brings money in, table: sales, check: amount > 0}
