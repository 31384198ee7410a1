accepted:
  days from a date column to a local date @owner: SELECT julianday(local_date(:cutoff_utc)) - julianday(born_on) FROM customers
  the business calendar: SELECT local_month(created_at), strftime('%w', local_datetime(created_at)) FROM orders
  the zone's fixed offset: SELECT date(created_at, '+8 hours'), strftime('%Y-%m', datetime(created_at, '+08:00')) FROM orders
  an instant in another form: SELECT datetime(created_at), CAST(strftime('%s', created_at) AS INTEGER) FROM orders
  a date column @owner: SELECT strftime('%Y', born_on) FROM customers
  whole days between two times: SELECT CAST(julianday(promised_at) - julianday(created_at) AS INTEGER) FROM orders
  whole seconds: SELECT CAST(unixepoch(created_at) AS INTEGER) FROM orders
  local days subtracted: SELECT julianday(local_date(:cutoff_utc)) - julianday(local_date(created_at)) FROM orders
  a shifted time against a local one: SELECT 1 FROM orders WHERE datetime(created_at, '+8 hours') >= local_datetime(:cutoff_utc)
rejected utc_calendar:
  a date column against an instant @owner: SELECT 1 FROM customers WHERE julianday(born_on) >= julianday(:cutoff_utc)
  days from a date column to an instant @owner: SELECT unixepoch(:cutoff_utc) - unixepoch(born_on) FROM customers
  a month: SELECT strftime('%Y-%m', created_at) FROM orders
  a weekday: SELECT strftime('%w', promised_at) FROM orders
  a prefix: SELECT substr(created_at, 1, 10) FROM orders
  up to the T: SELECT substr(created_at, 1, instr(created_at, 'T') - 1) FROM orders
  a pattern: SELECT 1 FROM orders WHERE created_at LIKE '2026-09-01%'
  a cast: SELECT CAST(created_at AS INTEGER) FROM orders
  the start of a day: SELECT datetime(created_at, 'start of day') FROM orders
  the cutoff's day: SELECT date(:cutoff_utc)
  through a CTE and a conversion: WITH o AS (SELECT julianday(min(created_at)) t FROM orders) SELECT date(t) FROM o
  the wrong offset: SELECT date(created_at, '-8 hours') FROM orders
  an offset where clocks change @owner: SELECT date(rented_at, '-5 hours') FROM rentals
  whole days since 1970: SELECT unixepoch(created_at) / 86400 FROM orders
  datetime against a date: SELECT 1 FROM orders WHERE datetime(created_at) >= '2026-09-01'
  microseconds @owner: SELECT date(paid_at) FROM payments
  a prefix of microseconds @owner: SELECT substr(paid_at, 1, 7) FROM payments
  midnight glued to a local date: SELECT 1 FROM orders WHERE created_at >= local_date(:cutoff_utc) || 'T00:00:00Z'
  whole Julian days: SELECT CAST(julianday(created_at) AS INTEGER), count(*) FROM orders GROUP BY 1
  a local day less a UTC time: SELECT julianday(local_date(:cutoff_utc)) - julianday(created_at) FROM orders
  a UTC time against a local one: SELECT 1 FROM orders WHERE datetime(created_at) >= datetime(local_date(:cutoff_utc), '-7 days')
  an hour: SELECT strftime('%H', created_at) FROM orders
