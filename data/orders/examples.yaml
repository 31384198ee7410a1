# A model is shown those that resemble its question, if its user could run them.
examples:
  - question: How many orders were placed on each day of the period?
    sql: |
      SELECT local_date(created_at) AS day, count(*) AS orders
      FROM orders
      WHERE created_at >= :start_utc AND created_at < :end_utc
      GROUP BY day
      ORDER BY day

  - question: What is the total amount of each customer's orders, without the cancelled ones?
    sql: |
      SELECT tenant_id, customer_id, sum(total_amount_cents) AS amount_cents
      FROM orders
      WHERE status <> 'cancelled'
      GROUP BY tenant_id, customer_id

  - question: How many units are left to ship for each open order?
    sql: |
      SELECT o.tenant_id, o.order_id, sum(l.ordered_qty - l.shipped_qty) AS units_left
      FROM orders AS o
      JOIN order_lines AS l ON l.tenant_id = o.tenant_id AND l.order_id = o.order_id
      WHERE o.status = 'open'
      GROUP BY o.tenant_id, o.order_id

  - question: Which open orders have no confirmed delivery date?
    sql: |
      SELECT tenant_id, order_id FROM orders WHERE status = 'open' AND promised_at IS NULL
