accepted:
  a fallback: SELECT 1 FROM orders WHERE coalesce(status, 'none') <> 'none'
  a pattern that matches: SELECT 1 FROM orders WHERE status NOT LIKE 'CANCEL%'
  without case: SELECT 1 FROM orders WHERE status = 'OPEN' COLLATE NOCASE
  a range @owner: SELECT 1 FROM films WHERE stars < 10
  not empty: SELECT 1 FROM orders WHERE status <> ''
rejected unlisted_value:
  another case: SELECT 1 FROM orders WHERE 'Open' = status
  another word: SELECT 1 FROM orders WHERE status NOT IN ('cancelled', 'refunded')
  with a slip of the finger: SELECT 1 FROM orders WHERE status <> 'cancelled;'
  in CASE: SELECT sum(CASE status WHEN 'closed' THEN 1 ELSE 0 END) FROM orders
  through a CTE and a fallback: WITH o AS (SELECT coalesce(status, '') s FROM orders) SELECT 1 FROM o WHERE s <> 'canceled'
  after upper: SELECT 1 FROM orders WHERE upper(status) = 'open'
  a pattern: SELECT 1 FROM orders WHERE status LIKE '%pending%'
  a number @owner: SELECT 1 FROM films WHERE stars IN (1, 7)
