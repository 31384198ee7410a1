accepted:
  an outer column in a computation: SELECT (SELECT total_amount_cents - sum(ordered_qty) FROM order_lines) FROM orders
  two readings of a table: SELECT 1 FROM orders a JOIN orders b ON a.status = b.status
  a subquery without tables: SELECT (SELECT status) FROM orders
rejected self_comparison:
  the inner table lacks it: SELECT 1 FROM orders o WHERE EXISTS (SELECT 1 FROM order_lines WHERE customer_id = o.customer_id)
  the inner table has it: SELECT 1 FROM orders WHERE EXISTS (SELECT 1 FROM order_lines l WHERE l.order_id = order_id)
  a list of the outer value: SELECT 1 FROM orders WHERE 'open' NOT IN (SELECT status FROM order_lines)
  an aggregate of the outer query: SELECT (SELECT max(total_amount_cents) FROM order_lines) FROM orders
