accepted:
  one tenant is granted: SELECT count(DISTINCT order_id) FROM orders JOIN order_lines USING (order_id)
  the whole key @auditor: SELECT tenant_id, count(DISTINCT order_id) FROM orders JOIN order_lines USING (tenant_id, order_id) GROUP BY 1
  a filter on both sides @auditor: SELECT 1 FROM orders o JOIN order_lines l USING (order_id) WHERE o.tenant_id = 'T1' AND l.tenant_id = 'T1'
  a filter that the join passes on @auditor: >-
    SELECT l.order_id FROM orders o JOIN order_lines l USING (tenant_id, order_id) WHERE o.tenant_id = :t GROUP BY 1
  a row of two @auditor: SELECT 1 FROM orders WHERE (tenant_id, order_id) IN (SELECT tenant_id, order_id FROM order_lines)
  the tenant of the outer row @auditor: SELECT (SELECT count(DISTINCT order_id) FROM order_lines l WHERE l.tenant_id = o.tenant_id) FROM orders o
  the wider part alone @auditor: SELECT tenant_id, count(*) FROM orders GROUP BY 1
  twins are looked for @auditor: SELECT 1 FROM orders a JOIN orders b ON a.order_id = b.order_id AND a.tenant_id < b.tenant_id
tested:
  a group @auditor: SELECT order_id, sum(ordered_qty) FROM order_lines GROUP BY 1
  a partition @auditor: SELECT row_number() OVER (PARTITION BY order_id ORDER BY line_id) FROM order_lines
  DISTINCT in a subquery @auditor: SELECT count(*) FROM (SELECT DISTINCT order_id FROM order_lines)
  NOT EXISTS @auditor: SELECT 1 FROM orders o WHERE NOT EXISTS (SELECT 1 FROM order_lines l WHERE l.order_id = o.order_id)
  through a CTE @auditor: WITH t AS (SELECT tenant_id, order_id AS o FROM order_lines GROUP BY 1, 2) SELECT 1 FROM orders JOIN t ON o = order_id
  a line without its order: SELECT count(DISTINCT line_id) FROM order_lines
