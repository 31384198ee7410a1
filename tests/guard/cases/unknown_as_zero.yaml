accepted:
  NULL is declared to be zero @owner: SELECT coalesce(bonus, 0) FROM customers
  a missing row of a left join: SELECT coalesce(ordered_qty, 0) FROM orders LEFT JOIN order_lines USING (order_id)
  a label: SELECT coalesce(promised_at, 'unconfirmed') FROM orders
  a flag @owner: SELECT CASE WHEN credit IS NULL THEN 0 ELSE 1 END FROM customers
  a count @owner: SELECT coalesce(count(credit), 0) FROM customers
rejected unknown_as_zero:
  coalesce @owner: SELECT avg(coalesce(credit, 0)) FROM customers
  ifnull through a CTE @owner: WITH c AS (SELECT credit * 2 AS doubled FROM customers) SELECT ifnull(doubled, 0.0) FROM c
  CASE @owner: SELECT CASE WHEN credit IS NULL THEN 0 ELSE credit END FROM customers
  iif @owner: SELECT iif(credit NOTNULL, credit, 0) FROM customers
notice unknown_as_zero:
  a total @owner: SELECT coalesce(sum(credit), 0) FROM customers
