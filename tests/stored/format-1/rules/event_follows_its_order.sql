SELECT tenant_id, order_id, event_id, type, occurred_at, created_at
FROM events
LEFT JOIN orders USING (tenant_id, order_id)
WHERE type <> 'order_placed' AND (created_at IS NULL OR occurred_at < created_at)
