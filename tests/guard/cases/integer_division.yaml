accepted:
  a share with its fraction: SELECT 1.0 * sum(shipped_qty) / sum(ordered_qty) FROM order_lines
  bands of a hundred: SELECT total_amount_cents / 100 FROM orders
  said with CAST: SELECT CAST(shipped_qty / ordered_qty AS INTEGER), floor(shipped_qty / ordered_qty) FROM order_lines
tested:
  a share: SELECT sum(shipped_qty) / nullif(sum(ordered_qty), 0) FROM order_lines
  a CAST too late: SELECT CAST(shipped_qty / ordered_qty AS REAL) FROM order_lines
  DECIMAL keeps an integer: WITH t AS (SELECT sum(ordered_qty) q FROM order_lines) SELECT CAST(q AS DECIMAL(9, 2)) / 100 FROM t
