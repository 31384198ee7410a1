accepted:
  counting distinct amounts: SELECT count(DISTINCT total_amount_cents), max(DISTINCT total_amount_cents) FROM orders
  not a measure: SELECT avg(DISTINCT unit_price_cents) FROM order_lines
  distinct totals with their group: SELECT sum(t) FROM (SELECT DISTINCT order_id, sum(ordered_qty) t FROM order_lines GROUP BY 1)
  distinct window totals with their partition: >-
    SELECT sum(t) FROM (SELECT DISTINCT order_id, sum(ordered_qty) OVER (PARTITION BY order_id) t FROM order_lines)
rejected distinct_measure:
  an average: SELECT avg(DISTINCT total_amount_cents) FROM orders
  a product: SELECT sum(DISTINCT ordered_qty * unit_price_cents) FROM order_lines
  a sum of sums: SELECT sum(DISTINCT t) FROM (SELECT sum(ordered_qty) t FROM order_lines GROUP BY order_id)
  DISTINCT in a subquery: SELECT sum(t) FROM (SELECT DISTINCT customer_id, total_amount_cents t FROM orders)
  UNION: SELECT sum(t) FROM (SELECT total_amount_cents t FROM orders UNION SELECT 0)
