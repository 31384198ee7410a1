SELECT tenant_id, order_id, occurred_at, min(promised_at) AS one_promise, max(promised_at) AS another
FROM events
WHERE promised_at IS NOT NULL
GROUP BY tenant_id, order_id, occurred_at
HAVING one_promise <> another
