# Each accepted case is also run, and must give SQLite's own rows and column names.
accepted:
  a column takes the table's spelling: SELECT STATUS, (o.Order_Id), status COLLATE nocase FROM orders o
  a subquery's column takes the typed spelling: SELECT * FROM (SELECT STATUS, o.Order_Id, 1 + 1 FROM orders o)
  repeated names in a subquery: SELECT * FROM (SELECT status, status, STATUS, 1 AS "true" FROM orders)
  TRUE as a subquery's column: SELECT * FROM (SELECT true COLLATE nocase, (false))
  an edited column keeps its name in a subquery: SELECT "line_id + 1" FROM (SELECT line_id + 1 FROM order_lines)
  star leaves out USING columns: SELECT * FROM orders JOIN order_lines USING (tenant_id, order_id)
  NATURAL reads the common columns: SELECT status FROM orders NATURAL JOIN order_lines
  FULL JOIN merges a column: SELECT order_id, *, l.* FROM orders FULL JOIN order_lines l USING (order_id)
  RIGHT JOIN takes the right column: SELECT order_id, * FROM orders RIGHT OUTER JOIN order_lines USING (order_id)
  an alias in WHERE, GROUP BY and HAVING: SELECT line_id + 1 AS n FROM order_lines WHERE n > 1 GROUP BY n HAVING n < 9
  a column comes before an alias in WHERE: SELECT line_id AS ordered_qty FROM order_lines WHERE ordered_qty > 1
  an alias comes first in ORDER BY: SELECT o.status AS order_id FROM orders o, order_lines ORDER BY order_id
  a correlated subquery: SELECT (SELECT max(line_id) FROM order_lines l WHERE l.order_id = o.order_id AND status > '') FROM orders o
  a CTE hides a table: WITH orders AS (SELECT 1 AS n) SELECT n, (SELECT count(*) FROM main.orders) FROM orders
  a CTE reads a later one: WITH a AS (SELECT n FROM b), b AS (SELECT 1 AS n) SELECT n FROM a
  a CTE sees the query that uses it: WITH c AS (SELECT o.status AS s) SELECT (SELECT s FROM c) FROM orders o
  recursion without the keyword: WITH r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT n FROM r
  a compound ordered by an edited expression: SELECT line_id + 1 FROM order_lines UNION SELECT 9 ORDER BY line_id + 1 DESC
  a compound ordered by a later arm's name: SELECT 'x' UNION SELECT status FROM orders ORDER BY status
  a name with a space @owner: SELECT "two words", [two words], `two words` FROM notes
  an alias may be spelt like a hidden column @warehouse-t1: SELECT 1 AS total_amount_cents FROM orders ORDER BY total_amount_cents
  double-quoted values: SELECT status = "open" FROM orders WHERE customer_id IN ("C1", "it's") OR status LIKE "%pe%"
  a double-quoted value on the left: SELECT order_id FROM orders WHERE "open" = status
  a double-quoted value in CASE: SELECT CASE status WHEN "shipped" THEN 1 END FROM orders
  a double-quoted number: SELECT line_id FROM order_lines WHERE line_id BETWEEN "1" AND "2"
  a double-quoted column stays a column: SELECT order_id FROM orders WHERE tenant_id = "customer_id"
invalid unknown_column:
  a slip: SELECT statuz FROM orders
  rowid: SELECT rowid FROM orders
  a double-quoted word in the select list: SELECT "open" FROM orders
  a misspelt column against a literal: SELECT 1 FROM orders WHERE "state" = 'open'
  a misspelt column against a column: SELECT 1 FROM orders WHERE tenant_id = "customerid"
  a word against a number: SELECT 1 FROM order_lines WHERE ordered_qty > "delivered"
  an alias in the select list: SELECT 1 AS n, n + 1
  a subquery in FROM cannot see its neighbour: SELECT 1 FROM orders o, (SELECT status)
  a position beyond the list: SELECT status FROM orders ORDER BY 2
  USING a column of one side: SELECT 1 FROM orders JOIN order_lines USING (status)
invalid unknown_table:
  a slip in a table: SELECT 1 FROM order_line
  a table behind its alias: SELECT orders.status FROM orders o
invalid ambiguous_column:
  in both tables: SELECT order_id FROM orders, order_lines
invalid circular_cte:
  a CTE named after its table: WITH orders AS (SELECT * FROM orders) SELECT * FROM orders
denied column_not_granted:
  in a filter @warehouse-t1: SELECT 1 FROM orders WHERE Total_Amount_Cents > 0
  in USING @warehouse-t1: SELECT 1 FROM orders JOIN (SELECT 1 AS total_amount_cents) USING (total_amount_cents)
  in double quotes @warehouse-t1: SELECT 1 FROM orders WHERE status = "promised_at"
  behind a star @warehouse-t1: SELECT promised_at FROM (SELECT * FROM orders)
  with an outer column of the same name @warehouse-t1: SELECT (SELECT promised_at FROM orders) FROM (SELECT 1 AS promised_at)
  in a window @warehouse-t1: SELECT rank() OVER w FROM orders WINDOW w AS (ORDER BY promised_at)
  in an aggregate's order @warehouse-t1: SELECT group_concat(status ORDER BY promised_at) FROM orders
denied table_not_granted:
  in an unused CTE @sales-t1: WITH x AS (SELECT 1 FROM order_lines) SELECT 1
  after IN @sales-t1: SELECT 1 IN order_lines
  in LIMIT @sales-t1: SELECT 1 LIMIT (SELECT count(*) FROM order_lines)
