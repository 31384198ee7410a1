accepted:
  counting distinct amounts: SELECT count(DISTINCT total_amount_cents), max(DISTINCT total_amount_cents) FROM orders
  not a measure: SELECT avg(DISTINCT unit_price_cents) FROM order_lines
  distinct totals with their group: SELECT sum(t) FROM (SELECT DISTINCT order_id, sum(ordered_qty) t FROM order_lines GROUP BY 1)
  distinct window totals with their partition: >-
    SELECT sum(t) FROM (SELECT DISTINCT order_id, sum(ordered_qty) OVER (PARTITION BY order_id) t FROM order_lines)
  grouped by the key: SELECT sum(t) FROM (SELECT total_amount_cents t FROM orders JOIN order_lines USING (order_id) GROUP BY order_id)
  grouped and added up: SELECT sum(s) FROM (SELECT sum(total_amount_cents) s FROM orders GROUP BY total_amount_cents)
  an amount times its frequency: SELECT sum(t * n) FROM (SELECT total_amount_cents t, count(*) n FROM orders GROUP BY 1)
  the latest of each group: SELECT sum(t) FROM (SELECT total_amount_cents t, max(created_at) FROM orders GROUP BY customer_id)
  a running total of groups: SELECT sum(sum(total_amount_cents)) OVER (ORDER BY status) FROM orders GROUP BY status
  a parent's amount beside its children's: SELECT total_amount_cents, sum(ordered_qty) FROM orders LEFT JOIN order_lines USING (order_id) GROUP BY order_id
  a subquery for each group: SELECT avg(t) FROM (SELECT (SELECT sum(ordered_qty) FROM order_lines l WHERE l.order_id = o.order_id) t FROM orders o GROUP BY order_id)
rejected distinct_measure:
  an average: SELECT avg(DISTINCT total_amount_cents) FROM orders
  a product: SELECT sum(DISTINCT ordered_qty * unit_price_cents) FROM order_lines
  a sum of sums: SELECT sum(DISTINCT t) FROM (SELECT sum(ordered_qty) t FROM order_lines GROUP BY order_id)
  DISTINCT in a subquery: SELECT sum(t) FROM (SELECT DISTINCT customer_id, total_amount_cents t FROM orders)
  UNION: SELECT sum(t) FROM (SELECT total_amount_cents t FROM orders UNION SELECT 0)
  grouped by the amount: SELECT sum(t) FROM (SELECT total_amount_cents t FROM orders GROUP BY total_amount_cents)
  grouped by the amount and more: SELECT avg(t) FROM (SELECT customer_id, total_amount_cents t, max(created_at) FROM orders GROUP BY 1, 2)
  one row of each group: SELECT sum(t) FROM (SELECT total_amount_cents t FROM orders GROUP BY customer_id)
  totals grouped by their amount: SELECT sum(t) FROM (SELECT t FROM (SELECT sum(ordered_qty) t FROM order_lines GROUP BY order_id) GROUP BY t)
  a window over groups: SELECT sum(total_amount_cents) OVER (ORDER BY status) FROM orders GROUP BY status
tested:
  a column that is no declared measure: SELECT sum(DISTINCT unit_price_cents) FROM order_lines
