# Each accepted case is also run, and must give SQLite's own rows and column names.
accepted:
  functions that sqlglot would rewrite: SELECT mod(7.5, 2), CAST('1.5' AS DECIMAL(5, 2)), CAST('2026-09' AS DATE), log(100)
  cast types of several words, or none: SELECT CAST(1 AS UNSIGNED BIG INT), CAST('2' AS DOUBLE PRECISION), CAST('3' AS)
  every kind of number: SELECT 1_000, 0x1F, .5, 5., 1e3, 1E-2, -9223372036854775808, 0xffffffffffffffff, x'00ff'
  a comment belongs to the column's name: "SELECT total_amount_cents + 1 /* plus one */ , total_amount_cents * 2 -- twice\n FROM orders"
  a comment at the very end: SELECT :n + 1 -- done
  an unclosed comment: SELECT 1 /* never closed
  no spaces around an edit: SELECT(total_amount_cents)*2,-total_amount_cents FROM"orders"WHERE(total_amount_cents)+1>0
  null tests after the value: SELECT promised_at ISNULL, promised_at NOTNULL, promised_at NOT NULL FROM orders
  all forms of IS: SELECT 1 IS 1, 1 IS NOT 2, 1 IS DISTINCT FROM 2, 1 IS NOT DISTINCT FROM 1, 2 IS TRUE, 0 IS NOT FALSE
  patterns: SELECT status NOT LIKE 'o\_%' ESCAPE '\', status GLOB 'o*', like('o%', status) FROM orders
  concatenation within arithmetic: SELECT line_id * 1 || 0 + 1, 2 * (line_id || 0) FROM order_lines
  bit operators: SELECT ~line_id, line_id << 2 | 1, line_id & 1, line_id % 2 + 1 FROM order_lines
  json arrows in a call: SELECT upper('{"a":"b"}' ->> '$.a'), length('{"a":1}' -> 'a')
  empty and table lists after IN: SELECT 1 IN (), tenant_id IN authorized_tenant_id FROM orders
  row values: SELECT order_id FROM orders WHERE (tenant_id, order_id) IN (SELECT tenant_id, order_id FROM order_lines)
  values alone: VALUES (1, 'a'), (:n + 1, 'b')
  values in a compound: SELECT 1 UNION VALUES (2), (3) EXCEPT VALUES (2), (1)
  values as a table: SELECT column2 FROM (VALUES (1, 'a'), (2, 'b')) WHERE column1 IN (VALUES (1))
  window frames: >-
    SELECT sum(ordered_qty) OVER (PARTITION BY order_id ORDER BY line_id DESC NULLS LAST
      RANGE BETWEEN :n PRECEDING AND CURRENT ROW EXCLUDE NO OTHERS) + 1 FROM order_lines
  named windows: >-
    SELECT rank() OVER w, count(*) FILTER (WHERE shipped_qty > 0) OVER (w GROUPS UNBOUNDED PRECEDING)
    FROM order_lines WINDOW p AS (PARTITION BY order_id), w AS (p ORDER BY line_id)
  ordered and distinct aggregates: SELECT group_concat(DISTINCT status ORDER BY status DESC), count(ALL status), count() FROM orders
  materialization hints: WITH a AS MATERIALIZED (SELECT 1 n), b AS NOT MATERIALIZED (SELECT n FROM a) SELECT * FROM b
  both forms of offset: SELECT * FROM (SELECT order_id FROM orders ORDER BY 1 LIMIT 1, 3) LIMIT :n + 1 OFFSET 1
  no limit: SELECT order_id FROM orders LIMIT -1 OFFSET +2
  an edit in a row of one value: VALUES (:n + 1), ((:n * 2))
  keywords as names @owner: SELECT end, left, desc, CASE WHEN end > '' THEN end END end FROM notes ORDER BY desc DESC
  other dialects' keywords as names: SELECT 1 AS interval, 2 qualify, 3 AS date, 4 top, 5 rows, 6 offset, 7 filter, 8 over
  a string as an alias: SELECT status 'state', 1 AS 'one' FROM orders 'o' WHERE 'o'.status <> ''
  a comma join with ON: SELECT o.status FROM orders o, order_lines l ON l.order_id = o.order_id
  joins in brackets: >-
    SELECT a.tenant_id, l.line_id FROM authorized_tenant_id a
    LEFT JOIN (orders o JOIN order_lines l USING (order_id)) ON o.tenant_id = a.tenant_id
  a named join in brackets: SELECT j.status, line_id FROM (orders JOIN order_lines USING (tenant_id, order_id)) AS j
  the main database: SELECT main.orders.status FROM main.orders NOT INDEXED
  semicolons on both sides: ;SELECT 1;;
invalid syntax:
  nothing: " -- only a comment"
  prose: Here is the query
  an open string: SELECT 'abc
  an open bracket: SELECT (1
  a CASE without END: SELECT (CASE WHEN 1 THEN 2)
  a PostgreSQL cast: SELECT status::text FROM orders
  an interval: SELECT created_at - INTERVAL '1' DAY FROM orders
  TOP: SELECT TOP 5 order_id FROM orders
  a reserved word as a name: SELECT index FROM orders
  arms of different widths: SELECT 1, 2 UNION SELECT 1
  a name in a window frame: SELECT count(*) OVER (ROWS line_id PRECEDING) FROM order_lines
  NUL: "SELECT 1\0; DROP TABLE orders"
invalid placeholder_style:
  a question mark: SELECT * FROM orders WHERE status = ?
  a dollar: SELECT $1
  an at sign: SELECT @status
  a number: SELECT :1
invalid integer_overflow:
  a literal beyond 64 bits: SELECT 9223372036854775808
