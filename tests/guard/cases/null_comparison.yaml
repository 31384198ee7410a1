accepted:
  NOT IN without NULL @owner: SELECT 1 FROM rentals WHERE rental_id NOT IN (SELECT rental_id FROM payments)
  NOT IN with NULL left out @owner: SELECT 1 FROM rentals WHERE rental_id NOT IN (SELECT rental_id FROM returns WHERE rental_id IS NOT NULL)
tested:
  NOT IN a column with NULL @owner: SELECT 1 FROM rentals WHERE rental_id NOT IN (SELECT rental_id FROM returns)
rejected null_comparison:
  equal to NULL: SELECT count(*) FROM orders WHERE promised_at = NULL
  NULL in a list: SELECT count(*) FROM orders WHERE order_id NOT IN ('O101', NULL)
