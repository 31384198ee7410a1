accepted:
  the word now as data: SELECT 'now', upper('localtime') FROM orders WHERE order_id <> 'now'
  dates from the cutoff: SELECT date(local_date(:cutoff_utc), '-7 days')
  a comment that looks like a write: SELECT 1 /* ; DROP TABLE orders */
rejected single_select:
  insert: INSERT INTO orders SELECT * FROM orders
  replace behind WITH: WITH x AS (SELECT 1) REPLACE INTO orders SELECT * FROM x
  a write inside a CTE: WITH x AS (DELETE FROM orders RETURNING 1) SELECT * FROM x
  select into: SELECT * INTO copied FROM orders
  pragma: pragma writable_schema = 1
  explain: EXPLAIN SELECT 1
  comments do not nest: SELECT 1 /* /* */; SELECT 2 /* */
  a backslash escapes nothing: SELECT '\'; SELECT 2 --'
rejected system_table:
  the schema: SELECT * FROM sqlite_schema
  the extract's own record: SELECT * FROM _stillframe_extract
  a table-valued function: SELECT * FROM json_each('[1]')
  another database: SELECT * FROM temp.orders
  the schema after IN: SELECT 'orders' IN sqlite_master
rejected function_not_allowed:
  a quoted function name: SELECT "load_extension"('x')
  the library's version: SELECT 1 ORDER BY sqlite_version()
  an operator that calls a function: SELECT status REGEXP 'o' FROM orders
rejected chance:
  random bytes: SELECT hex(randomblob(4))
  in an unused CTE: WITH x AS (SELECT random()) SELECT 1
  in an unused window: SELECT 1 WINDOW w AS (ORDER BY random())
rejected clock:
  a keyword: SELECT CURRENT_DATE
  no argument: SELECT unixepoch()
  only a format: SELECT strftime('%Y')
  any case: SELECT julianday('NOW')
  subsec means now: SELECT unixepoch('subsec')
  the machine's zone: SELECT datetime(created_at, 'localtime') FROM orders
  through a CTE: WITH t(at) AS (VALUES ('now')) SELECT date(at) FROM t
  in pieces: SELECT date('n' || 'ow')
  as a fallback: SELECT julianday(coalesce(promised_at, 'now')) FROM orders
