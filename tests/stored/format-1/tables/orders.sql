-- An order placed twice gives two rows, which the table's key refuses.
WITH promises AS (
    SELECT tenant_id, order_id, arg_max(promised_at, occurred_at) AS promised_at
    FROM events
    WHERE promised_at IS NOT NULL
    GROUP BY tenant_id, order_id
),
cancelled AS (
    SELECT DISTINCT tenant_id, order_id, true AS is_cancelled
    FROM events
    WHERE type = 'order_cancelled'
),
unshipped AS (
    SELECT DISTINCT tenant_id, order_id, true AS has_units_left
    FROM order_lines
    WHERE shipped_qty < ordered_qty
)
SELECT
    tenant_id,
    order_id,
    placed.customer_id,
    placed.occurred_at AS created_at,
    CASE WHEN is_cancelled THEN 'cancelled' WHEN has_units_left THEN 'open' ELSE 'shipped' END AS status,
    placed.total_amount_cents,
    promises.promised_at
FROM events AS placed
LEFT JOIN promises USING (tenant_id, order_id)
LEFT JOIN cancelled USING (tenant_id, order_id)
LEFT JOIN unshipped USING (tenant_id, order_id)
WHERE placed.type = 'order_placed'
