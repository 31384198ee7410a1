accepted:
  whole days: SELECT 1 FROM orders WHERE created_at >= utc_start('2026-09-01') AND created_at < utc_start('2026-09-08')
  a union of one precision @owner: SELECT replace(rented_at, 'Z', '.000000Z') FROM rentals UNION SELECT paid_at FROM payments
  the last whole second: SELECT 1 FROM orders WHERE created_at <= '2026-09-07T15:59:59Z'
  whole days of text with a form @owner: SELECT 1 FROM customers WHERE joined >= '2026-01-01' AND joined < local_date(:cutoff_utc)
  the stored form: SELECT 1 FROM orders WHERE created_at >= '2026-09-01T00:00:00Z' AND promised_at > created_at
  local days: SELECT 1 FROM orders WHERE local_date(created_at) BETWEEN '2026-09-01' AND '2026-09-07'
  the start of a local day: SELECT 1 FROM orders WHERE created_at >= utc_start('2026-09-01')
  strftime in the stored form: SELECT 1 FROM orders WHERE created_at > strftime('%Y-%m-%dT%H:%M:%SZ', :cutoff_utc, '-7 days')
  both sides converted: SELECT 1 FROM orders WHERE julianday(promised_at) - julianday(created_at) > 2 AND datetime(created_at) < datetime(:cutoff_utc)
  a far-off stand-in: SELECT 1 FROM orders WHERE coalesce(promised_at, '9999-12-31') > :cutoff_utc
  a test for NULL: SELECT 1 FROM orders WHERE promised_at IS NOT NULL
  a year as a number: SELECT 1 FROM orders WHERE local_year(created_at) IN (2025, 2026)
  a formatted year as text: SELECT 1 FROM orders WHERE strftime('%Y', local_datetime(created_at)) = '2026'
  a cast converts the other side: SELECT 1 FROM orders WHERE CAST(strftime('%m', local_datetime(created_at)) AS INTEGER) = '9'
  a column converts the other side: WITH l AS (SELECT line_id n FROM order_lines) SELECT 1 FROM l, orders WHERE n = strftime('%d', local_datetime(created_at))
  a month as the start of its days: SELECT 1 FROM orders WHERE local_date(created_at) >= '2026-09' AND local_date(created_at) < '2026-10'
  a day as the start of its times: SELECT 1 FROM orders WHERE '2026-09-01' <= local_datetime(created_at)
  office hours: SELECT 1 FROM orders WHERE local_time(created_at) >= '09:00' AND local_time(created_at) < '17:00'
  the month of a date @owner: SELECT 1 FROM customers, rentals WHERE substr(born_on, 6, 2) = strftime('%m', local_datetime(rented_at))
  a label for a missing time: SELECT 1 FROM orders WHERE coalesce(promised_at, 'none') <> 'none' AND coalesce(local_month(promised_at), '-') = '-'
  years subtracted @owner: SELECT strftime('%Y', local_datetime(:cutoff_utc)) - strftime('%Y', born_on) FROM customers
  an age by numbers @owner: SELECT (strftime('%Y%m%d', local_date(:cutoff_utc)) - strftime('%Y%m%d', born_on)) / 10000 FROM customers
  a span in days: SELECT julianday(max(created_at)) - julianday(min(created_at)) FROM orders
  known modifiers: SELECT date(local_month(created_at) || '-01', '+1 month', '-1 day', 'weekday 0', '-' || 3 || ' days') FROM orders
  microseconds against whole seconds @owner: SELECT max(paid_at, rented_at) FROM payments JOIN rentals USING (rental_id) WHERE paid_at BETWEEN rented_at AND :cutoff_utc
  microseconds in a list, widened by hand @owner: SELECT 1 FROM payments WHERE paid_at IN (SELECT replace(rented_at, 'Z', '.000000Z') FROM rentals)
  a column of any type @owner: SELECT memo + 1 FROM payments WHERE memo = 'open' OR memo > 1
  a range of days over numbers: SELECT count(*) OVER (ORDER BY julianday(local_date(created_at)) RANGE 6 PRECEDING) FROM orders
  other frames over text: SELECT count(*) OVER (ORDER BY created_at RANGE UNBOUNDED PRECEDING), count(*) OVER (ORDER BY created_at ROWS 6 PRECEDING) FROM orders
  plain text against local days @owner: SELECT 1 FROM payments WHERE receipt < local_date(:cutoff_utc)
  plain text as a time @owner: SELECT 1 FROM payments WHERE julianday(receipt) < julianday(:cutoff_utc)
rejected timestamp_format:
  plain text against the server's time @owner: SELECT 1 FROM payments WHERE receipt < :cutoff_utc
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
  a year against text: SELECT 1 FROM orders WHERE local_year(created_at) = '2026'
  a year in a list of text: WITH o AS (SELECT local_year(created_at) y FROM orders) SELECT 1 FROM o WHERE y IN ('2025', '2026')
  a formatted year against a number: SELECT 1 FROM orders WHERE strftime('%Y', local_datetime(created_at)) = 2026
  a weekday in CASE: SELECT CASE strftime('%w', local_datetime(created_at)) WHEN 0 THEN 'Sunday' END FROM orders
  seconds as text against a number: SELECT 1 FROM orders WHERE strftime('%s', created_at) > strftime('%s', :cutoff_utc) - 86400
  a span against text: SELECT 1 FROM orders WHERE julianday(promised_at) - julianday(created_at) > '2'
  a month against a number: SELECT 1 FROM orders WHERE local_month(created_at) = 9
  a month without its zero: SELECT 1 FROM orders WHERE strftime('%m', local_datetime(created_at)) = '9'
  a day against a timestamp: SELECT 1 FROM orders WHERE local_date(created_at) >= '2026-09-01T00:00:00Z'
  a month against its first day: SELECT 1 FROM orders WHERE local_month(created_at) >= '2026-09-01'
  a month as the end of its days: SELECT 1 FROM orders WHERE local_date(created_at) BETWEEN '2026-08' AND '2026-09'
  a day as the end of its times: SELECT 1 FROM orders WHERE local_datetime(created_at) <= '2026-09-07'
  a month against a day: SELECT 1 FROM orders WHERE local_month(created_at) = local_date(:cutoff_utc)
  a date without zeros @owner: SELECT 1 FROM customers WHERE born_on = '1990-3-6'
  a date without quotes @owner: SELECT 1 FROM customers WHERE born_on = 1990-03-06
  a date as a number @owner: SELECT 1 FROM customers WHERE born_on >= 19900306
  days taken from a timestamp: SELECT 1 FROM orders WHERE created_at > :cutoff_utc - 7
  days taken from a parameter: SELECT 1 FROM orders WHERE created_at > :since - 7
  timestamps subtracted: SELECT max(created_at) - min(created_at) FROM orders
  a day added to a date @owner: SELECT born_on + 1 FROM customers
  an average of timestamps: WITH o AS (SELECT created_at t FROM orders) SELECT avg(t) FROM o
  a cast to DATE: SELECT CAST(local_datetime(created_at) AS DATE) FROM orders
  a modifier that SQLite lacks: SELECT 1 FROM orders WHERE local_date(created_at) >= date(local_date(:cutoff_utc), '-1 week')
  a computed modifier that SQLite lacks: SELECT date(local_date(:cutoff_utc), '-' || :n || ' weeks')
  a field that SQLite lacks: SELECT strftime('%b %Y', local_datetime(created_at)) FROM orders
  a month read as a date: SELECT date(local_month(created_at), '+1 month') FROM orders
  microseconds against a date @owner: SELECT 1 FROM payments WHERE paid_at <= '2026-09-07'
  microseconds against milliseconds @owner: SELECT 1 FROM payments WHERE paid_at >= '2026-09-07T00:00:00.000Z'
  microseconds in a list of whole seconds @owner: SELECT 1 FROM payments WHERE paid_at IN (SELECT rented_at FROM rentals)
  microseconds merged by USING @owner: SELECT 1 FROM payments JOIN (SELECT rented_at AS paid_at FROM rentals) USING (paid_at)
  microseconds subtracted @owner: SELECT max(paid_at) - min(paid_at) FROM payments
  a computed quarter against text: SELECT (strftime('%m', local_datetime(created_at)) + 2) / 3 AS q FROM orders WHERE q = '1'
  a range of days over text: SELECT count(*) OVER (ORDER BY local_date(created_at) RANGE BETWEEN 6 PRECEDING AND CURRENT ROW) FROM orders
  a named range over text: SELECT count(*) OVER w FROM orders WINDOW w AS (ORDER BY created_at DESC RANGE :n PRECEDING)
  up to a day's first second: SELECT 1 FROM orders WHERE created_at BETWEEN utc_start('2026-09-01') AND utc_start('2026-09-07')
  two precisions in a union @owner: SELECT rented_at FROM rentals UNION ALL SELECT paid_at FROM payments ORDER BY 1
  the last second of microseconds @owner: SELECT 1 FROM payments WHERE paid_at <= '2026-09-07T23:59:59Z'
  text with a form against another order @owner: SELECT 1 FROM customers WHERE joined > '31/12/2026'
  text with a form as a number @owner: SELECT max(joined) - min(joined) FROM customers
  a count against text: SELECT status FROM orders GROUP BY 1 HAVING count(*) > '5'
  part of a text against a number: SELECT 1 FROM orders WHERE substr(order_id, 2) = 1
  the year of plain text against a number @owner: SELECT 1 FROM payments WHERE strftime('%Y', receipt) = 2026
  dates of plain text subtracted @owner: SELECT date(max(receipt)) - date(min(receipt)) FROM payments
tested:
  text with a form up to a day @owner: SELECT 1 FROM customers WHERE joined BETWEEN '2026-01-01' AND '2026-12-31'
