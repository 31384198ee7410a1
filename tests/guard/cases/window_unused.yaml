# Every case here is given a window.
accepted:
  in a join: SELECT 1 FROM authorized_customer_id a LEFT JOIN orders ON created_at >= :start_utc AND created_at < :end_utc
  through a CTE: WITH w AS (SELECT :start_utc s, :end_utc e) SELECT 1 FROM orders, w WHERE created_at >= s AND created_at < e
  as local days: SELECT 1 FROM orders WHERE local_date(created_at) >= local_date(:start_utc) AND local_date(created_at) < local_date(:end_utc)
  as a calendar: >-
    WITH RECURSIVE d(day) AS (SELECT local_date(:start_utc) UNION ALL
      SELECT date(day, '+1 day') FROM d WHERE date(day, '+1 day') < local_date(:end_utc))
    SELECT day, order_id FROM d LEFT JOIN orders ON local_date(created_at) = day
  no table at all: SELECT :start_utc, :end_utc
rejected window_unused:
  one end only: SELECT 1 FROM orders WHERE created_at >= :start_utc
  only shown: SELECT :start_utc, :end_utc, count(*) FROM orders
  only in a comment: SELECT 1 FROM orders -- created_at >= :start_utc AND created_at < :end_utc
  only in an unused CTE: WITH w AS (SELECT 1 FROM orders WHERE created_at >= :start_utc AND created_at < :end_utc) SELECT 1 FROM orders
notice window_end_included:
  BETWEEN: SELECT 1 FROM orders WHERE created_at BETWEEN :start_utc AND :end_utc
