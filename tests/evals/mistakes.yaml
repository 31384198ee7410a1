# Each mistake is an edit of one case's gold SQL. `rule` is the guard's rule that stops it, if one does.
count after the join:
  case: orders-and-units-by-customer
  edits: {"count(DISTINCT o.order_id)": "count(*)"}
header sum:
  case: started-orders
  edits:
    "count(*)": "count(DISTINCT o.tenant_id || o.order_id)"
    "FROM orders o": "FROM orders o, order_lines l"
    "EXISTS (SELECT 1 FROM order_lines l WHERE ": "("
  rule: fan_out
SUM DISTINCT:
  case: amount-by-customer
  edits: {"sum(": "sum(DISTINCT "}
  rule: distinct_measure
missing tenant in the join:
  case: remaining-amount
  edits: {"l.tenant_id = o.tenant_id AND ": ""}
  rule: fan_out
closed window end:
  case: count-first-week
  edits: {"< :end_utc": "<= :end_utc"}
  rule: window_unused
UTC days:
  case: orders-by-day
  edits: {"local_date(": "date("}
  rule: utc_calendar
cancelled orders kept:
  case: amount-first-week
  edits: {"status <> 'cancelled' AND ": ""}
