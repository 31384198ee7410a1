SELECT tenant_id, order_id, line_id, event_id, occurred_at, added_at
FROM events
LEFT JOIN (
    SELECT tenant_id, order_id, line_id, occurred_at AS added_at
    FROM events
    WHERE type = 'line_added'
) AS lines USING (tenant_id, order_id, line_id)
WHERE type = 'line_shipped' AND (added_at IS NULL OR occurred_at < added_at)
