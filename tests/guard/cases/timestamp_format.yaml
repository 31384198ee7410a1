accepted:
  the stored form: SELECT 1 FROM orders WHERE created_at >= '2026-09-01T00:00:00Z' AND promised_at > created_at
  local days: SELECT 1 FROM orders WHERE local_date(created_at) BETWEEN '2026-09-01' AND '2026-09-07'
  the start of a local day: SELECT 1 FROM orders WHERE created_at >= utc_start('2026-09-01')
  strftime in the stored form: SELECT 1 FROM orders WHERE created_at > strftime('%Y-%m-%dT%H:%M:%SZ', :cutoff_utc, '-7 days')
  both sides converted: SELECT 1 FROM orders WHERE julianday(promised_at) - julianday(created_at) > 2 AND datetime(created_at) < datetime(:cutoff_utc)
  a far-off stand-in: SELECT 1 FROM orders WHERE coalesce(promised_at, '9999-12-31') > :cutoff_utc
  a test for NULL: SELECT 1 FROM orders WHERE promised_at IS NOT NULL
rejected timestamp_format:
  a space for the T: SELECT 1 FROM orders WHERE '2026-09-01 08:00:00' < created_at
  an offset: SELECT 1 FROM orders WHERE created_at > '2026-09-01T00:00:00+08:00'
  BETWEEN dates: SELECT 1 FROM orders WHERE created_at BETWEEN '2026-09-01' AND '2026-09-07'
  a number: SELECT 1 FROM orders WHERE created_at > 2026
  a local date against the window: SELECT 1 FROM orders WHERE local_date(created_at) >= :start_utc
  an aggregate: SELECT 1 FROM orders GROUP BY status HAVING max(created_at) > '2026-09-01'
  both through CTEs: WITH o AS (SELECT created_at t FROM orders), p(d) AS (VALUES ('2026-09-01')) SELECT 1 FROM o, p WHERE t > d
  a date column @owner: SELECT 1 FROM rentals JOIN customers USING (customer_id) WHERE rented_at > born_on
  a time glued on: SELECT 1 FROM orders WHERE created_at <= :day || ' 23:59:59'
  a prefix against a space: SELECT 1 FROM orders WHERE substr(created_at, 1, 19) < '2026-09-01 08:00:00'
  in a row value: SELECT 1 FROM orders WHERE (created_at, order_id) > ('2026-09-01', 'O1')
  in CASE: SELECT CASE created_at WHEN '2026-09-01' THEN 1 END FROM orders
  datetime against the stored form: SELECT 1 FROM orders WHERE datetime(created_at) > '2026-09-01T00:00:00Z'
