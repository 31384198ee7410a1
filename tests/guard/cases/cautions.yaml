accepted:
  a share with its fraction: SELECT 1.0 * sum(shipped_qty) / sum(ordered_qty) FROM order_lines
  bands of a hundred: SELECT total_amount_cents / 100 FROM orders
  NOT IN without NULL @owner: SELECT 1 FROM rentals WHERE rental_id NOT IN (SELECT rental_id FROM payments)
  NOT IN with NULL left out @owner: SELECT 1 FROM rentals WHERE rental_id NOT IN (SELECT rental_id FROM returns WHERE rental_id IS NOT NULL)
  whole days: SELECT 1 FROM orders WHERE created_at >= utc_start('2026-09-01') AND created_at < utc_start('2026-09-08')
  a union of one precision @owner: SELECT replace(rented_at, 'Z', '.000000Z') FROM rentals UNION SELECT paid_at FROM payments
  the last whole second: SELECT 1 FROM orders WHERE created_at <= '2026-09-07T15:59:59Z'
notice integer_division:
  a share: SELECT sum(shipped_qty) / nullif(sum(ordered_qty), 0) FROM order_lines
  DECIMAL keeps an integer: WITH t AS (SELECT sum(ordered_qty) q, count(*) n FROM order_lines) SELECT CAST(q AS DECIMAL(9, 2)) / n FROM t
notice null_comparison:
  equal to NULL: SELECT count(*) FROM orders WHERE promised_at = NULL
  NOT IN a column with NULL @owner: SELECT 1 FROM rentals WHERE rental_id NOT IN (SELECT rental_id FROM returns)
notice day_start_included:
  BETWEEN: SELECT 1 FROM orders WHERE created_at BETWEEN utc_start('2026-09-01') AND utc_start('2026-09-07')
notice mixed_precision:
  a union @owner: SELECT rented_at FROM rentals UNION ALL SELECT paid_at FROM payments ORDER BY 1
notice last_second_cut:
  the end of a day @owner: SELECT 1 FROM payments WHERE paid_at <= '2026-09-07T23:59:59Z'
