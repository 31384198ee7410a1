# On the clinic. The message's rewrite that `starts` so is put at the dots of `pasted`.
- sql: SELECT sum(p.amount) FROM payments p, treatments t WHERE t.clinic = p.clinic AND t.visit_id = p.visit_id AND (t.code = 'xray' OR qty > 3)
  starts: WHERE EXISTS
  pasted: SELECT sum(p.amount) FROM payments p ...
  answer: sum(p.amount for p in payments if any(t.code == "xray" or t.qty > 3 for t in p.visit.treatments))
- sql: SELECT sum(fee) FROM visits JOIN treatments USING (clinic, visit_id) WHERE code = 'xray'
  starts: JOIN
  pasted: SELECT sum(fee) FROM visits ...
  answer: sum(v.fee for v in visits if any(t.code == "xray" for t in v.treatments))
- sql: SELECT sum(salary), count(visit_id) FROM vets LEFT JOIN visits USING (clinic, vet_id)
  starts: LEFT JOIN
  pasted: SELECT sum(salary), sum(n) FROM vets ...
  answer: (sum(d.salary for d in vets), sum(len(d.visits) for d in vets))
- sql: WITH m AS (SELECT DISTINCT clinic, pet_id, status FROM visits) SELECT sum(credit) FROM pets p NATURAL JOIN m
  starts: WHERE EXISTS
  pasted: WITH m AS (SELECT DISTINCT clinic, pet_id, status FROM visits) SELECT sum(credit) FROM pets p ...
  answer: sum(p.credit for p in pets if p.visits)
- sql: SELECT sum(amount) FROM payments p JOIN visits v ON v.visit_id = p.visit_id
  starts: AND
  pasted: SELECT sum(amount) FROM payments p JOIN visits v ON v.visit_id = p.visit_id ...
  answer: sum(p.amount for p in payments)
- sql: SELECT count(*) FROM payments JOIN visits USING (visit_id)
  starts: clinic
  pasted: SELECT count(*) FROM payments JOIN visits USING (visit_id, ...)
  answer: len(payments)
- sql: WITH v AS (SELECT * FROM visits) SELECT count(DISTINCT pet_id) FROM v
  starts: count
  pasted: WITH v AS (SELECT * FROM visits) SELECT ... FROM v
  answer: sum(bool(p.visits) for p in pets)
- sql: SELECT count(*) FROM vets d WHERE vet_id NOT IN (SELECT vet_id FROM visits v WHERE v.clinic = d.clinic)
  starts: AND
  pasted: SELECT count(*) FROM vets d WHERE vet_id NOT IN (SELECT vet_id FROM visits v WHERE v.clinic = d.clinic ...)
  answer: sum(not d.visits for d in vets)
- sql: SELECT count(*) FROM visits WHERE booked BETWEEN '2026-01-22' AND '2026-01-25'
  starts: local_date
  pasted: SELECT count(*) FROM visits WHERE ... BETWEEN '2026-01-22' AND '2026-01-25'
  answer: sum("2026-01-22" <= v.booked[:10] <= "2026-01-25" for v in visits)
- sql: SELECT sum(minutes) / count(*) FROM visits
  starts: sum(minutes) *
  pasted: SELECT ... FROM visits
  answer: mean(v.minutes for v in visits)
