accepted:
  NULL is declared to be zero @owner: SELECT coalesce(bonus, 0) FROM customers
  a missing row of a left join: SELECT coalesce(ordered_qty, 0) FROM orders LEFT JOIN order_lines USING (order_id)
  a label: SELECT coalesce(promised_at, 'unconfirmed') FROM orders
  a flag @owner: SELECT CASE WHEN credit IS NULL THEN 0 ELSE 1 END FROM customers
  a count @owner: SELECT coalesce(count(credit), 0) FROM customers
  total where NULL is zero @owner: SELECT total(bonus) FROM customers
  total of known values @owner: SELECT total(credit), sum(credit) * 1.0 / count(*) FROM customers WHERE credit IS NOT NULL
  total under a filter @owner: SELECT total(credit) FILTER (WHERE credit > 0) FROM customers
  an average of known values @owner: SELECT sum(credit) * 1.0 / count(credit) FROM customers
  printf of known values @owner: SELECT printf('%.2f', credit / 100.0) FROM customers WHERE credit IS NOT NULL
  printf that keeps NULL @owner: SELECT iif(credit IS NULL, NULL, printf('%d', credit)) FROM customers
  printf as text @owner: SELECT printf('%d%% %s', bonus, credit) FROM customers
rejected unknown_as_zero:
  printf @owner: SELECT printf('%s has %,.2f', name, credit / 100.0) FROM customers
  coalesce @owner: SELECT avg(coalesce(credit, 0)) FROM customers
  ifnull through a CTE @owner: WITH c AS (SELECT credit * 2 AS doubled FROM customers) SELECT ifnull(doubled, 0.0) FROM c
  CASE @owner: SELECT CASE WHEN credit IS NULL THEN 0 ELSE credit END FROM customers
  iif @owner: SELECT iif(credit NOTNULL, credit, 0) FROM customers
  total @owner: SELECT total(credit) FROM customers
  total of sums @owner: SELECT total(c / 100.0) FROM (SELECT sum(credit) c FROM customers GROUP BY store_id)
  CASE around arithmetic @owner: SELECT CASE WHEN credit IS NULL THEN 0 ELSE credit / 100.0 END FROM customers
tested:
  a printed total @owner: SELECT format('%d', sum(credit)) FROM customers
  a total @owner: SELECT coalesce(sum(credit), 0) FROM customers
  an average over all rows @owner: SELECT sum(credit) * 1.0 / count(*) FROM customers
  an ELSE that takes NULL too @owner: SELECT avg(iif(credit > 0, credit, 0)) FROM customers
