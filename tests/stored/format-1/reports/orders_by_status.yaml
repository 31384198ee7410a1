title: Orders by status
definition: >-
  The orders that had the given status at the cutoff and at least the given amount, oldest first.
parameters:
  status: {type: text, values: [open, shipped, cancelled], description: The state at the cutoff.}
  min_amount_cents: {type: integer, min: 0, default: 0, description: "The least amount, in fen."}
sql: |
  SELECT tenant_id, order_id, customer_id, local_date(created_at) AS placed_on, total_amount_cents, promised_at
  FROM orders
  WHERE status = :status AND total_amount_cents >= :min_amount_cents
  ORDER BY created_at, tenant_id, order_id
