accepted:
  a left join @clerk: SELECT name FROM rentals LEFT JOIN customers USING (customer_id)
  nothing is hidden @owner: SELECT name FROM rentals JOIN customers USING (customer_id)
  a public parent @clerk: SELECT rate FROM rentals JOIN films ON code = film_code
  scope comes from that parent @clerk: SELECT amount FROM payments JOIN rentals USING (rental_id)
  the author asks for the same store @clerk: SELECT name FROM rentals JOIN customers USING (customer_id, store_id)
  each customer with any rentals @clerk: SELECT name FROM customers LEFT JOIN rentals USING (customer_id)
rejected scope_gap:
  an inner join @clerk: SELECT name FROM rentals JOIN customers USING (customer_id)
  a comma join @clerk: SELECT name FROM customers c, rentals r WHERE c.customer_id = r.customer_id
  through a CTE @clerk: WITH r AS (SELECT customer_id id, sum(days) d FROM rentals GROUP BY 1) SELECT name, d FROM r JOIN customers ON id = customer_id
  a left join undone by WHERE @clerk: SELECT 1 FROM rentals r LEFT JOIN customers c ON 1 WHERE c.customer_id = r.customer_id
