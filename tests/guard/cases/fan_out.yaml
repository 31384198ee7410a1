accepted:
  aggregated first: >-
    SELECT sum(total_amount_cents), sum(units) FROM orders
    JOIN (SELECT order_id, sum(ordered_qty) AS units FROM order_lines GROUP BY order_id) USING (order_id)
  grouped by more than the join needs: >-
    SELECT sum(o.total_amount_cents) FROM orders o JOIN (
      SELECT order_id, customer_id FROM orders JOIN order_lines USING (order_id) GROUP BY 1, 2) USING (order_id)
  a filter holds a key part: SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (order_id) WHERE line_id = :line
  a parameter holds the tenant @auditor: >-
    SELECT sum(ordered_qty) FROM orders o JOIN order_lines USING (order_id) WHERE o.tenant_id = :tenant
  CASE holds a key part: SELECT sum(CASE WHEN line_id = 1 THEN total_amount_cents END) FROM orders JOIN order_lines USING (order_id)
  FILTER holds a key part: SELECT sum(total_amount_cents) FILTER (WHERE line_id = 1) FROM orders JOIN order_lines USING (order_id)
  once in each group: SELECT line_id, sum(total_amount_cents) FROM orders JOIN order_lines USING (order_id) GROUP BY 1
  a child on the optional side: SELECT sum(ordered_qty) FROM orders LEFT JOIN order_lines USING (order_id)
  a child in a full join: SELECT sum(ordered_qty) FROM orders FULL JOIN order_lines USING (order_id)
  an anti-join: SELECT sum(total_amount_cents) FROM orders o LEFT JOIN order_lines l ON l.order_id = o.order_id WHERE l.order_id IS NULL
  EXISTS: SELECT sum(total_amount_cents) FROM orders o WHERE EXISTS (SELECT 1 FROM order_lines l WHERE l.order_id = o.order_id)
  distinct with the key: SELECT sum(t) FROM (SELECT DISTINCT order_id, total_amount_cents t FROM orders JOIN order_lines USING (order_id))
  one value per group: SELECT sum(t) FROM (SELECT max(total_amount_cents) t FROM orders JOIN order_lines USING (order_id) GROUP BY order_id)
  the first line by row number: >-
    SELECT sum(total_amount_cents) FROM orders JOIN (
      SELECT order_id, row_number() OVER (PARTITION BY order_id ORDER BY ordered_qty) AS n FROM order_lines) USING (order_id)
    WHERE n = 1
  the last line by subquery: >-
    SELECT sum(total_amount_cents) FROM orders o JOIN order_lines l USING (order_id)
    WHERE l.line_id = (SELECT max(line_id) FROM order_lines x WHERE x.order_id = o.order_id)
  the last line by IN: >-
    SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (order_id)
    WHERE (order_id, line_id) IN (SELECT order_id, max(line_id) FROM order_lines GROUP BY 1)
  a share of the total: SELECT sum(total_amount_cents * 1.0 / t) FROM orders, (SELECT sum(total_amount_cents) t FROM orders)
  a share by window: SELECT status, sum(ordered_qty) * 1.0 / sum(sum(ordered_qty)) OVER () FROM orders JOIN order_lines USING (order_id) GROUP BY 1
  deviation from the mean: SELECT avg(abs(total_amount_cents - (SELECT avg(total_amount_cents) FROM orders))) FROM orders
  a child's total per parent: SELECT sum((SELECT sum(ordered_qty) FROM order_lines l WHERE l.order_id = o.order_id)) FROM orders o
  the average of a child's totals: SELECT avg((SELECT sum(ordered_qty) FROM order_lines l WHERE l.order_id = o.order_id)) FROM orders o
  a sum of counts per parent: SELECT sum((SELECT count(*) FROM order_lines l WHERE l.order_id = o.order_id)) FROM orders o
  the average of a running figure: SELECT avg(m) FROM (SELECT avg(total_amount_cents) OVER (ORDER BY created_at ROWS 2 PRECEDING) m FROM orders)
  a header shared out by quantity: SELECT sum(total_amount_cents * ordered_qty) FROM orders JOIN order_lines USING (order_id)
  a lookup in VALUES: WITH v(s, label) AS (VALUES ('open', 'a'), ('shipped', 'a')) SELECT sum(total_amount_cents) FROM orders JOIN v ON s = status
  a union of keys: >-
    SELECT sum(total_amount_cents) FROM orders JOIN (
      SELECT tenant_id, order_id FROM order_lines UNION SELECT tenant_id, order_id FROM orders) USING (order_id)
  granted customers: SELECT sum(total_amount_cents) FROM authorized_customer_id LEFT JOIN orders USING (customer_id)
  quantity times a parent's price @owner: SELECT sum(days * rate) FROM rentals JOIN films ON code = film_code
  one to one @owner: SELECT sum(days), sum(fee) FROM rentals LEFT JOIN returns USING (rental_id)
  counting children per parent: SELECT order_id, count(*) FROM orders JOIN order_lines USING (order_id) GROUP BY 1
  counting distinct parents: SELECT count(DISTINCT order_id), max(total_amount_cents) FROM orders JOIN order_lines USING (order_id)
  the least key of each group @owner: SELECT sum(days) FROM rentals JOIN payments p USING (rental_id) WHERE p.payment_id IN (SELECT min(payment_id) FROM payments GROUP BY rental_id)
  joined to the greatest keys @owner: SELECT sum(days) FROM rentals JOIN payments p USING (rental_id) JOIN (SELECT max(payment_id) id FROM payments GROUP BY rental_id) ON id = payment_id
  keys picked by row number @owner: >-
    SELECT sum(days) FROM rentals JOIN payments p USING (rental_id) WHERE p.payment_id IN (SELECT payment_id FROM (
      SELECT payment_id, row_number() OVER (PARTITION BY rental_id ORDER BY paid_at) n FROM payments) WHERE n = 1)
  a count of the join: SELECT count(*) FROM orders JOIN order_lines USING (order_id)
  a count of a joining CTE: WITH j AS (SELECT status FROM orders JOIN order_lines USING (order_id)) SELECT count(*) FROM j
  a count by CASE: SELECT sum(CASE WHEN status = 'open' THEN 1 ELSE 0 END) FROM orders JOIN order_lines USING (order_id)
  divided by the number of copies: >-
    SELECT sum(total_amount_cents * 1.0 / n) FROM (
      SELECT total_amount_cents, count(*) OVER (PARTITION BY order_id) n FROM orders JOIN order_lines USING (order_id))
  the average of groups that overlap: SELECT avg(t) FROM (SELECT sum(total_amount_cents) t FROM orders JOIN order_lines USING (order_id) GROUP BY line_id)
  one table in two arms: SELECT sum(t) FROM (SELECT total_amount_cents t FROM orders UNION ALL SELECT total_amount_cents FROM orders)
rejected fan_out:
  an average: SELECT avg(total_amount_cents) FROM orders JOIN order_lines USING (order_id)
  a left join: SELECT total(total_amount_cents) FROM orders LEFT JOIN order_lines USING (order_id)
  a cross join: SELECT sum(total_amount_cents) FROM orders, authorized_customer_id
  two to-many joins @owner: SELECT sum(amount) FROM rentals JOIN payments USING (rental_id) JOIN notes USING (rental_id)
  grants in two tenants @key-accounts: SELECT sum(ordered_qty) FROM orders JOIN order_lines USING (order_id)
  inside an expression: SELECT sum(round(coalesce(total_amount_cents, 0) / 100.0)) FROM orders JOIN order_lines USING (order_id)
  added to a child's measure: SELECT sum(total_amount_cents + ordered_qty) FROM orders JOIN order_lines USING (order_id)
  times a child's flag: SELECT sum(total_amount_cents * (shipped_qty > 0)) FROM orders JOIN order_lines USING (order_id)
  joined in a CTE: WITH j AS (SELECT * FROM orders JOIN order_lines USING (order_id)) SELECT sum(total_amount_cents) FROM j
  a total joined back to its rows: >-
    SELECT sum(units) FROM order_lines JOIN (SELECT order_id, sum(ordered_qty) units FROM order_lines GROUP BY 1) USING (order_id)
  a carried amount in a difference: >-
    SELECT sum(t - q) FROM (SELECT max(total_amount_cents) t, sum(ordered_qty) q
      FROM orders JOIN order_lines USING (order_id) GROUP BY order_id, line_id)
  the average of a total joined back: >-
    SELECT avg(u) FROM order_lines JOIN (SELECT order_id, sum(ordered_qty) u FROM order_lines GROUP BY 1) USING (order_id)
  groups that overlap: SELECT sum(t) FROM (SELECT sum(total_amount_cents) t FROM orders JOIN order_lines USING (order_id) GROUP BY line_id)
  a window over the join: SELECT sum(total_amount_cents) OVER () FROM orders JOIN order_lines USING (order_id)
  a window's total on every row: SELECT sum(t) FROM (SELECT sum(ordered_qty) OVER (PARTITION BY order_id) t FROM order_lines)
  partitions that overlap: >-
    SELECT sum(t) FROM (SELECT DISTINCT line_id, sum(total_amount_cents) OVER (PARTITION BY line_id) t
      FROM orders JOIN order_lines USING (order_id))
  a parent by subquery: SELECT sum((SELECT total_amount_cents FROM orders o WHERE o.order_id = l.order_id)) FROM order_lines l
  an outer query's aggregate: SELECT (SELECT sum(total_amount_cents)) FROM orders JOIN order_lines USING (order_id)
  in HAVING: SELECT status FROM orders JOIN order_lines USING (order_id) GROUP BY 1 HAVING sum(total_amount_cents) > 0
  HAVING holds no key part: SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (order_id) GROUP BY status HAVING line_id = 1
  through an alias: SELECT total_amount_cents AS t FROM orders JOIN order_lines USING (order_id) GROUP BY status ORDER BY sum(t)
  UNION ALL of keys: >-
    SELECT sum(total_amount_cents) FROM orders JOIN (SELECT order_id FROM orders UNION ALL SELECT order_id FROM orders) USING (order_id)
tested:
  under a child's condition: SELECT sum(iif(shipped_qty > 0, total_amount_cents, 0)) FROM orders JOIN order_lines USING (order_id)
  a key part under OR: SELECT sum(total_amount_cents) FROM orders JOIN order_lines USING (order_id) WHERE line_id = 1 OR shipped_qty = 0
  a left join's ON filters nothing on the left: >-
    SELECT sum(o.total_amount_cents) FROM orders o JOIN order_lines l USING (order_id)
    LEFT JOIN authorized_tenant_id a ON l.line_id = 1
  a join that ignores case: SELECT sum(ordered_qty) FROM order_lines l JOIN orders o ON o.order_id = l.order_id COLLATE nocase
  a number against a text key @owner: SELECT sum(days) FROM rentals JOIN films ON code = rental_id
  rank has ties: >-
    SELECT sum(total_amount_cents) FROM orders JOIN (
      SELECT order_id, rank() OVER (PARTITION BY order_id ORDER BY ordered_qty) AS n FROM order_lines) USING (order_id)
    WHERE n = 1
  VALUES with a repeat: WITH v(s) AS (VALUES ('open'), ('open')) SELECT sum(total_amount_cents) FROM orders JOIN v ON s = status
  the least key of finer groups @owner: SELECT sum(days) FROM rentals JOIN payments p USING (rental_id) WHERE p.payment_id IN (SELECT min(payment_id) FROM payments GROUP BY rental_id, receipt)
  the least key of other groups @owner: SELECT sum(days) FROM rentals JOIN payments p USING (rental_id) WHERE p.payment_id IN (SELECT min(payment_id) FROM payments GROUP BY receipt)
  the least of a column that is no key @owner: SELECT sum(days) FROM rentals JOIN payments p USING (rental_id) WHERE p.amount IN (SELECT min(amount) FROM payments GROUP BY rental_id)
  not a measure @owner: SELECT avg(rate) FROM rentals JOIN films ON code = film_code
  a table without a key @owner: SELECT sum(days) FROM rentals JOIN notes USING (rental_id) WHERE kind = 'late'
  a recursive calendar: >-
    WITH RECURSIVE d(day) AS (SELECT '2026-09-01' UNION ALL SELECT date(day, '+1 day') FROM d WHERE day < '2026-09-07')
    SELECT sum(total_amount_cents) FROM d JOIN orders ON local_date(created_at) = day
  bands: WITH b(low, high) AS (VALUES (0, 99), (100, 999)) SELECT sum(total_amount_cents) FROM orders JOIN b ON total_amount_cents BETWEEN low AND high
notice aggregated_row:
  a count of a parent's column: SELECT count(customer_id) FROM orders JOIN order_lines USING (order_id)
  a count of pairs @owner: SELECT count(*) FROM payments JOIN notes USING (rental_id)
