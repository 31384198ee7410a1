SELECT tenant_id, order_id, total_amount_cents, sum_of_lines
FROM orders
LEFT JOIN (
    SELECT tenant_id, order_id, sum(ordered_qty::HUGEINT * unit_price_cents) AS sum_of_lines
    FROM order_lines
    GROUP BY tenant_id, order_id
) AS lines USING (tenant_id, order_id)
WHERE total_amount_cents IS DISTINCT FROM sum_of_lines
