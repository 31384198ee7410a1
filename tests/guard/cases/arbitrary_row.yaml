accepted:
  the key decides: SELECT order_id, status, count(*) FROM orders JOIN order_lines USING (order_id) GROUP BY order_id
  the row of the maximum: SELECT customer_id, order_id, max(created_at) FROM orders GROUP BY 1 ORDER BY max(created_at)
  an expression of the group: SELECT upper(local_month(created_at)) m, count(*) FROM orders GROUP BY local_month(created_at) ORDER BY m
  a column that nothing reads: SELECT count(*) FROM (SELECT * FROM orders GROUP BY customer_id)
  a subquery by key: SELECT (SELECT status FROM orders o WHERE o.order_id = l.order_id) FROM order_lines l
  a subquery with LIMIT: SELECT (SELECT status FROM orders ORDER BY created_at LIMIT 1)
  a grouped subquery: SELECT (SELECT status FROM orders o WHERE o.order_id = l.order_id) s, count(*) FROM order_lines l GROUP BY 1
tested:
  an amount without its sum: SELECT customer_id, total_amount_cents FROM orders GROUP BY customer_id
  a star: SELECT * FROM orders GROUP BY customer_id
  in HAVING: SELECT customer_id FROM orders GROUP BY 1 HAVING status = 'open' OR count(*) > 1 ORDER BY 1
  in ORDER BY: SELECT customer_id FROM orders GROUP BY 1 ORDER BY created_at LIMIT 1
  beside two extremes: SELECT order_id, min(created_at), max(created_at) FROM orders
  the subject of CASE: SELECT CASE status WHEN 'open' THEN count(*) END FROM orders
  in a part of a UNION: SELECT status, count(*) FROM orders UNION ALL SELECT 'none', 0
  equal to a list: SELECT 1 FROM order_lines WHERE order_id = (SELECT order_id FROM orders WHERE status = 'open')
  a row of two: SELECT 1 FROM order_lines WHERE (tenant_id, order_id) = (SELECT tenant_id, order_id FROM orders)
