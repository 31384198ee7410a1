title: Pending shipments
definition: >-
  Per customer, the orders placed in the window that were not cancelled and still had units to ship at the
  cutoff: their number, the units left, and those units times their unit price. Customers with nothing left
  have no row. It says nothing about delivery or payment.
columns:
  pending_orders: {unit: orders}
  remaining_qty: {unit: units}
  remaining_amount_cents: {unit: fen}
sql: |
  WITH left_to_ship AS (
    SELECT o.customer_id,
           sum(l.ordered_qty - l.shipped_qty) AS units,
           sum((l.ordered_qty - l.shipped_qty) * l.unit_price_cents) AS fen
    FROM orders AS o
    JOIN order_lines AS l ON l.tenant_id = o.tenant_id AND l.order_id = o.order_id
    WHERE o.tenant_id = :tenant_id
      AND o.status = 'open'
      AND o.created_at >= :start_utc AND o.created_at < :end_utc
    GROUP BY o.tenant_id, o.order_id, o.customer_id
  )
  SELECT customer_id,
         count(*) AS pending_orders,
         sum(units) AS remaining_qty,
         sum(fen) AS remaining_amount_cents
  FROM left_to_ship
  GROUP BY customer_id
  ORDER BY customer_id
