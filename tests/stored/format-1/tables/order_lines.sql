-- A line added twice gives two rows, which the table's key refuses.
WITH shipments AS (
    SELECT tenant_id, order_id, line_id, sum(shipped_qty) AS shipped_qty
    FROM events
    WHERE type = 'line_shipped'
    GROUP BY tenant_id, order_id, line_id
)
SELECT
    tenant_id,
    order_id,
    line_id,
    added.ordered_qty,
    -- Every shipment states its quantity, so no shipment really is zero.
    coalesce(shipments.shipped_qty, 0) AS shipped_qty,
    added.unit_price_cents
FROM events AS added
LEFT JOIN shipments USING (tenant_id, order_id, line_id)
WHERE added.type = 'line_added'
