accepted:
  a left join @clerk: SELECT name FROM rentals LEFT JOIN customers USING (customer_id)
  nothing is hidden @owner: SELECT name FROM rentals JOIN customers USING (customer_id)
  a public parent @clerk: SELECT rate FROM rentals JOIN films ON code = film_code
  scope comes from that parent @clerk: SELECT amount FROM payments JOIN rentals USING (rental_id)
  the author asks for the same store @clerk: SELECT name FROM rentals JOIN customers USING (customer_id, store_id)
  a condition in ON @clerk: SELECT name FROM rentals r LEFT JOIN customers c ON c.customer_id = r.customer_id AND credit > 0
  a filter that keeps the unmatched @clerk: SELECT sum(days) FROM rentals r LEFT JOIN customers c USING (customer_id) WHERE credit > 0 OR c.customer_id IS NULL
  a filter on the child @clerk: SELECT sum(days) FROM rentals r LEFT JOIN customers c USING (customer_id) WHERE days > 1 OR credit > 0
  an inner join within the optional side @clerk: SELECT name FROM rentals r LEFT JOIN (customers c JOIN films ON code = name) ON c.customer_id = r.customer_id
  a lookup @clerk: SELECT (SELECT name FROM customers c WHERE c.customer_id = r.customer_id) FROM rentals r
  parents with children @clerk: SELECT name FROM customers c WHERE EXISTS (SELECT 1 FROM rentals r JOIN payments USING (rental_id) WHERE r.customer_id = c.customer_id)
  parents in a list of children @clerk: SELECT name FROM customers WHERE customer_id IN (SELECT customer_id FROM rentals)
  parents without children @clerk: SELECT name FROM customers LEFT JOIN rentals USING (customer_id) WHERE rental_id IS NULL
  IN within one store @clerk: SELECT 1 FROM rentals WHERE (customer_id, store_id) IN (SELECT customer_id, store_id FROM customers)
rejected scope_gap:
  an inner join @clerk: SELECT name FROM rentals JOIN customers USING (customer_id)
  a comma join @clerk: SELECT name FROM customers c, rentals r WHERE c.customer_id = r.customer_id
  through a CTE @clerk: WITH r AS (SELECT customer_id id, sum(days) d FROM rentals GROUP BY 1) SELECT name, d FROM r JOIN customers ON id = customer_id
  a left join undone by WHERE @clerk: SELECT 1 FROM rentals r LEFT JOIN customers c ON 1 WHERE c.customer_id = r.customer_id
  a total from the parents' side @clerk: SELECT sum(days) FROM customers LEFT JOIN rentals USING (customer_id)
  totals by the child's column @clerk: SELECT film_code, count(rental_id) FROM rentals RIGHT JOIN customers USING (customer_id) GROUP BY 1
  children required after all @clerk: SELECT name FROM customers LEFT JOIN rentals USING (customer_id) WHERE days > 1
  a filter on the parent @clerk: SELECT sum(days) FROM rentals r LEFT JOIN customers c USING (customer_id) WHERE credit > 0
  a filter on an expression of the parent @clerk: SELECT sum(days) FROM rentals r LEFT JOIN customers c USING (customer_id) WHERE lower(name) LIKE 'a%' OR credit * 2 NOT IN (1, 2)
  a filter outside the CTE @clerk: WITH j AS (SELECT days, credit FROM rentals LEFT JOIN customers USING (customer_id)) SELECT sum(days) FROM j WHERE credit > 0
  a later inner join @clerk: SELECT sum(days) FROM rentals r LEFT JOIN customers c USING (customer_id) JOIN films ON code = name
  IN @clerk: SELECT sum(days) FROM rentals WHERE customer_id IN (SELECT customer_id FROM customers WHERE credit > 0)
  EXISTS @clerk: SELECT sum(days) FROM rentals r WHERE EXISTS (SELECT 1 FROM customers c WHERE c.customer_id = r.customer_id)
  a filter on a lookup @clerk: SELECT sum(days) FROM rentals r WHERE (SELECT credit FROM customers c WHERE c.customer_id = r.customer_id) > 0
tested:
  each customer with any rentals @clerk: SELECT name FROM customers LEFT JOIN rentals USING (customer_id)
  a total for each customer @clerk: SELECT name, sum(days) FROM customers LEFT JOIN rentals USING (customer_id) GROUP BY customer_id
  NOT IN @clerk: SELECT 1 FROM rentals WHERE customer_id NOT IN (SELECT customer_id FROM customers WHERE credit > 0)
  NOT EXISTS @clerk: SELECT 1 FROM rentals r WHERE NOT EXISTS (SELECT 1 FROM customers c WHERE c.customer_id = r.customer_id)
  one customer by name @clerk: SELECT 1 FROM rentals WHERE customer_id = (SELECT customer_id FROM customers WHERE name = 'Ann')
