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
  up to the last day: SELECT 1 FROM orders WHERE local_date(created_at) BETWEEN local_date(:start_utc) AND date(local_date(:end_utc), '-1 day')
  periods that overlap it: SELECT 1 FROM orders WHERE created_at < :end_utc AND promised_at > :start_utc
  whether it is over: SELECT :end_utc <= :cutoff_utc FROM orders WHERE created_at >= :start_utc AND created_at < :end_utc
  microseconds @owner: SELECT 1 FROM payments WHERE paid_at >= :start_utc AND paid_at < :end_utc
  a calendar cut back afterwards: >-
    WITH RECURSIVE d(day) AS (SELECT local_date(:start_utc) UNION ALL
      SELECT date(day, '+1 day') FROM d WHERE day < local_date(:end_utc))
    SELECT day FROM d WHERE day < local_date(:end_utc)
  alternatives in brackets: SELECT 1 FROM orders WHERE created_at >= :start_utc AND created_at < :end_utc AND (status = 'open' OR order_id = 'a')
  either of two times: SELECT 1 FROM orders WHERE created_at >= :start_utc AND created_at < :end_utc OR promised_at >= :start_utc AND promised_at < :end_utc
  a period without an end: SELECT 1 FROM orders WHERE created_at < :end_utc AND (promised_at IS NULL OR promised_at >= :start_utc)
  not outside it: SELECT 1 FROM orders WHERE NOT (created_at < :start_utc OR created_at >= :end_utc)
  periods that span it: SELECT 1 FROM orders WHERE created_at < :start_utc AND promised_at >= :end_utc
  one before and another after it: SELECT 1 FROM orders a, orders b WHERE a.created_at < :start_utc AND b.created_at >= :end_utc
  before and after it, counted apart: SELECT sum(created_at < :start_utc), sum(created_at >= :end_utc) FROM orders
  each customer's orders in the window: >-
    SELECT count(DISTINCT a.customer_id), count(order_id) FROM authorized_customer_id a LEFT JOIN orders o
    ON o.customer_id = a.customer_id AND created_at >= :start_utc AND created_at < :end_utc
  customers without any: >-
    SELECT count(*) FROM authorized_customer_id a LEFT JOIN orders o
    ON o.customer_id = a.customer_id AND created_at >= :start_utc AND created_at < :end_utc WHERE order_id IS NULL
  another test beside the filter: >-
    SELECT count(*) FILTER (WHERE promised_at < :start_utc OR promised_at >= :end_utc) FROM orders
    WHERE created_at >= :start_utc AND created_at < :end_utc
rejected window_unused:
  in the ON of the kept side: >-
    SELECT count(*), sum(ordered_qty) FROM orders o LEFT JOIN order_lines l
    ON l.order_id = o.order_id AND created_at >= :start_utc AND created_at < :end_utc
  in an optional CTE: >-
    WITH w AS (SELECT order_id, status FROM orders WHERE created_at >= :start_utc AND created_at < :end_utc)
    SELECT status, sum(ordered_qty) FROM order_lines LEFT JOIN w USING (order_id) GROUP BY 1
  said with brackets: SELECT 1 FROM orders WHERE (created_at >= :start_utc AND created_at < :end_utc AND status = 'open') OR order_id = 'a'
  one end escapes: SELECT 1 FROM orders WHERE created_at >= :start_utc AND (created_at < :end_utc OR status = 'open')
  either end: SELECT 1 FROM orders WHERE created_at >= :start_utc OR created_at < :end_utc
  or no time at all: SELECT 1 FROM orders WHERE (created_at >= :start_utc AND created_at < :end_utc) OR created_at IS NULL
  OR spelt with NOT: SELECT 1 FROM orders WHERE NOT (NOT (created_at >= :start_utc AND created_at < :end_utc) AND status = 'open')
  in a join, through a CTE: WITH w AS (SELECT :start_utc s, :end_utc e) SELECT 1 FROM orders JOIN w ON (created_at >= s AND created_at < e) OR status = 'open'
  brackets forgotten: SELECT 1 FROM orders WHERE created_at >= :start_utc AND created_at < :end_utc AND status = 'open' OR order_id = 'a'
  brackets forgotten before it: SELECT 1 FROM orders WHERE order_id = 'a' OR order_id = 'b' OR status = 'open' AND created_at >= :start_utc AND created_at < :end_utc
  brackets around each test: SELECT 1 FROM orders WHERE (created_at >= :start_utc) AND (created_at < :end_utc) AND (status = 'open') OR (order_id = 'a')
  brackets around the window alone: SELECT 1 FROM orders WHERE (created_at >= :start_utc AND created_at < :end_utc) AND status = 'open' OR order_id = 'a'
  brackets forgotten in a CASE: SELECT count(CASE WHEN created_at >= :start_utc AND created_at < :end_utc AND status = 'open' OR order_id = 'a' THEN 1 END) FROM orders
  ends swapped: SELECT count(*) FROM orders WHERE created_at >= :end_utc AND status = 'open' AND created_at < :start_utc
  ends swapped as days: SELECT 1 FROM orders WHERE local_date(:end_utc) <= local_date(created_at) AND local_date(:start_utc) > local_date(created_at)
  ends swapped in BETWEEN: SELECT 1 FROM orders WHERE created_at BETWEEN :end_utc AND :start_utc
  one end only: SELECT 1 FROM orders WHERE created_at >= :start_utc
  only shown: SELECT :start_utc, :end_utc, count(*) FROM orders
  only in a comment: SELECT 1 FROM orders -- created_at >= :start_utc AND created_at < :end_utc
  only in an unused CTE: WITH w AS (SELECT 1 FROM orders WHERE created_at >= :start_utc AND created_at < :end_utc) SELECT 1 FROM orders
  BETWEEN: SELECT 1 FROM orders WHERE created_at BETWEEN :start_utc AND :end_utc
  BETWEEN its days: SELECT 1 FROM orders WHERE local_date(created_at) BETWEEN local_date(:start_utc) AND local_date(:end_utc)
  the end on the left: SELECT 1 FROM orders WHERE created_at >= :start_utc AND julianday(:end_utc) >= julianday(created_at)
  the end's day through a CTE: WITH w AS (SELECT local_date(:start_utc) s, local_date(:end_utc) e) SELECT 1 FROM orders, w WHERE local_date(created_at) BETWEEN s AND e
  the end's day by an offset: SELECT 1 FROM orders WHERE date(created_at, '+8 hours') BETWEEN date(:start_utc, '+8 hours') AND date(:end_utc, '+8 hours')
  without the first day: SELECT 1 FROM orders WHERE local_date(created_at) > local_date(:start_utc) AND created_at < :end_utc
  a calendar with a day too many: >-
    WITH RECURSIVE d(day) AS (SELECT local_date(:start_utc) UNION ALL
      SELECT date(day, '+1 day') FROM d WHERE day < local_date(:end_utc))
    SELECT day, order_id FROM d LEFT JOIN orders ON local_date(created_at) = day
  microseconds up to the end @owner: SELECT 1 FROM payments WHERE paid_at >= :start_utc AND paid_at <= :end_utc
  a calendar whose next day may be the end: >-
    WITH RECURSIVE d(day) AS (SELECT local_date(:start_utc) UNION ALL
      SELECT date(day, '+1 day') FROM d WHERE date(day, '+1 day') <= local_date(:end_utc))
    SELECT day FROM d
  after the end: SELECT 1 FROM orders WHERE created_at >= :start_utc AND promised_at > :end_utc
