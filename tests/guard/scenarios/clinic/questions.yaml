# Model-labelled. test_scenarios.py explains the keys.
- question: Fees of the visits that had a treatment
  answer: sum(v.fee for v in visits if v.treatments)
  right:
    - SELECT sum(fee) FROM visits v WHERE EXISTS (SELECT 1 FROM treatments t WHERE t.clinic = v.clinic AND t.visit_id = v.visit_id)
    - SELECT sum(fee) FROM visits JOIN treatments USING (clinic, visit_id) WHERE line_no = 1
    - SELECT sum(fee) FROM (SELECT DISTINCT v.* FROM visits v JOIN treatments t USING (clinic, visit_id))
  wrong:
    - fan_out: SELECT sum(v.fee) FROM visits v JOIN treatments t ON t.clinic = v.clinic AND t.visit_id = v.visit_id
    - partial_key: SELECT sum(fee) FROM visits WHERE visit_id IN (SELECT visit_id FROM treatments)
    - distinct_measure: SELECT sum(DISTINCT fee) FROM visits NATURAL JOIN treatments
- question: Billed for treatments, and paid
  answer: (sum(t.qty * t.unit_price for t in treatments), sum(p.amount for p in payments))
  right:
    - >-
      WITH b(clinic, visit_id, billed) AS (SELECT clinic, visit_id, sum(qty * unit_price) FROM treatments GROUP BY 1, 2),
      p(clinic, visit_id, paid) AS (SELECT clinic, visit_id, sum(amount) FROM payments GROUP BY 1, 2)
      SELECT sum(billed), sum(paid) FROM b FULL JOIN p USING (clinic, visit_id)
    - SELECT (SELECT sum(qty * unit_price) FROM treatments), (SELECT sum(amount) FROM payments)
  wrong:
    - fan_out: >-
        SELECT sum(t.qty * t.unit_price), sum(p.amount) FROM visits v
        LEFT JOIN treatments t USING (clinic, visit_id) LEFT JOIN payments p USING (clinic, visit_id)
    - fan_out: >-
        WITH b AS (SELECT clinic, visit_id, sum(qty * unit_price) AS billed FROM treatments GROUP BY 1, 2)
        SELECT sum(billed), sum(amount) FROM b FULL JOIN payments USING (clinic, visit_id)
- question: Payments by the visit's status
  answer: >-
    by(payments, lambda p: p.visit.status, lambda g: sum(p.amount for p in g))
  right:
    - SELECT status, sum(amount) AS paid FROM payments NATURAL JOIN visits GROUP BY status HAVING paid > 0 -- by status
  wrong:
    - partial_key: SELECT v.status, sum(p.amount) FROM payments p JOIN visits v ON v.visit_id = p.visit_id GROUP BY 1
    - fan_out: SELECT status, sum(amount) FROM payments JOIN visits USING (clinic, visit_id) LEFT JOIN treatments USING (clinic, visit_id) GROUP BY 1
- question: Payments for visits with an x-ray
  answer: sum(p.amount for p in payments if any(t.code == "xray" for t in p.visit.treatments))
  right:
    - SELECT sum(amount) FROM payments WHERE (clinic, visit_id) IN (SELECT clinic, visit_id FROM treatments WHERE code = 'xray')
    - SELECT sum(p.amount) FROM payments p JOIN (SELECT DISTINCT clinic, visit_id FROM treatments WHERE code = 'xray') x USING (clinic, visit_id)
  wrong:
    - fan_out: SELECT sum(p.amount) FROM payments p, treatments t WHERE t.clinic = p.clinic AND t.visit_id = p.visit_id AND t.code = 'xray'
    - distinct_measure: >-
        SELECT sum(amount) FROM (SELECT DISTINCT p.* FROM payments p JOIN treatments t USING (clinic, visit_id) WHERE code = 'xray')
- question: Payroll and visits by specialty
  answer: >-
    by(vets, lambda d: d.specialty, lambda g: (sum(d.salary for d in g), sum(len(d.visits) for d in g)))
  right:
    - >-
      SELECT specialty, sum(salary), sum((SELECT count(*) FROM visits v WHERE v.clinic = d.clinic AND v.vet_id = d.vet_id))
      FROM vets d GROUP BY specialty
    - >-
      SELECT specialty, sum(salary), sum(n) FROM (SELECT d.*, count(v.visit_id) AS n FROM vets d
      LEFT JOIN visits v USING (clinic, vet_id) GROUP BY d.clinic, d.vet_id) GROUP BY 1
  wrong:
    - fan_out: SELECT specialty, sum(salary), count(visit_id) FROM vets LEFT JOIN visits USING (clinic, vet_id) GROUP BY 1
- question: The average salary of mentors
  answer: mean(d.salary for d in vets if any(e.mentor is d for e in vets))
  right:
    - SELECT avg(salary) FROM vets m WHERE vet_id IN (SELECT mentor_id FROM vets j WHERE j.clinic = m.clinic)
  wrong:
    - fan_out: SELECT avg(m.salary) FROM vets j JOIN vets m ON m.clinic = j.clinic AND m.vet_id = j.mentor_id
- question: The average weight of insured pets, by insurer
  answer: >-
    by([p for p in pets if p.insurer], lambda p: p.insurer.name, lambda g: mean(p.weight_g for p in g))
  right:
    - SELECT i.name, avg(weight_g) FROM insurers i JOIN pets p USING (insurer_id) GROUP BY i.insurer_id
  wrong:
    - fan_out: >-
        WITH everything AS (SELECT i.name AS insurer, p.*, v.visit_id FROM insurers i JOIN pets p USING (insurer_id)
        LEFT JOIN visits v USING (clinic, pet_id)) SELECT insurer, avg(weight_g) FROM everything GROUP BY 1
- question: Treatments at the list price of the visit's day
  answer: >-
    sum(t.qty * max((f for f in tariffs if f.code == t.code and f.valid_from <= t.visit.day), key=lambda f: f.valid_from).price for t in treatments)
  right:
    - >-
      SELECT sum(t.qty * (SELECT price FROM tariffs f WHERE f.code = t.code AND f.valid_from <= local_date(v.started_at)
      ORDER BY valid_from DESC LIMIT 1)) FROM treatments t JOIN visits v USING (clinic, visit_id)
    - >-
      WITH spans AS (SELECT *, lead(valid_from, 1, '9999-12-31') OVER w AS valid_to FROM tariffs WINDOW w AS (PARTITION BY code ORDER BY valid_from))
      SELECT sum(t.qty * s.price) FROM treatments t JOIN visits v USING (clinic, visit_id)
      JOIN spans s ON s.code = t.code AND local_date(v.started_at) >= s.valid_from AND local_date(v.started_at) < s.valid_to
  wrong:
    - fan_out: >-
        SELECT sum(t.qty * f.price) FROM treatments t JOIN visits v USING (clinic, visit_id)
        JOIN tariffs f ON f.code = t.code AND f.valid_from <= local_date(v.started_at)
    - arbitrary_row: SELECT sum(qty * (SELECT price FROM tariffs f WHERE f.code = t.code)) FROM treatments t
- question: How many pets have visited
  answer: len({(v.clinic, v.pet_id) for v in visits})
  right:
    - SELECT count(DISTINCT clinic || '-' || pet_id) FROM visits
    - SELECT sum(n) FROM (SELECT clinic, count(DISTINCT pet_id) AS n FROM visits GROUP BY clinic)
  wrong:
    - partial_key: SELECT count(DISTINCT pet_id) FROM visits
    - partial_key: SELECT count(*) FROM (SELECT DISTINCT pet_id FROM visits)
    - partial_key: SELECT count(*) FROM (SELECT pet_id FROM visits WHERE site = 'north' UNION SELECT pet_id FROM visits WHERE site = 'south')
- question: How many pets came at least four times
  answer: >-
    sum(n >= 4 for *_, n in by(visits, lambda v: (v.clinic, v.pet_id), len))
  right:
    - SELECT count(*) FROM (SELECT clinic, pet_id, count(*) AS n FROM visits GROUP BY 1, 2 HAVING n >= 4)
  wrong:
    - partial_key: SELECT count(*) FROM (SELECT pet_id FROM visits GROUP BY pet_id HAVING count(*) >= 4)
- question: The fees of each pet's last visit, in all
  answer: >-
    sum(fee for *_, fee in by(visits, lambda v: (v.clinic, v.pet_id), lambda g: max(g, key=lambda v: v.started_at).fee))
  right:
    - SELECT sum(fee) FROM (SELECT *, row_number() OVER (PARTITION BY clinic, pet_id ORDER BY started_at DESC) AS rn FROM visits) WHERE rn = 1
    - SELECT sum(fee) FROM (SELECT fee, max(started_at) FROM visits GROUP BY clinic, pet_id)
    - >-
      SELECT sum(v.fee) FROM visits v JOIN (SELECT clinic, pet_id, max(started_at) AS last FROM visits GROUP BY 1, 2) l
      ON l.clinic = v.clinic AND l.pet_id = v.pet_id AND l.last = v.started_at
  wrong:
    - partial_key: SELECT sum(fee) FROM (SELECT fee, row_number() OVER (PARTITION BY pet_id ORDER BY started_at DESC) AS rn FROM visits) WHERE rn = 1
    - arbitrary_row: SELECT sum(fee) FROM (SELECT fee, min(started_at), max(started_at), count(*) FROM visits GROUP BY clinic, pet_id ORDER BY 3)
- question: Visits without a payment
  answer: sum(not v.payments for v in visits)
  right:
    - SELECT count(*) FROM visits v LEFT JOIN payments p USING (clinic, visit_id) WHERE p.amount IS NULL
    - SELECT count(*) FROM (SELECT clinic, visit_id FROM visits EXCEPT SELECT clinic, visit_id FROM payments)
  wrong:
    - partial_key: SELECT count(*) FROM visits v WHERE NOT EXISTS (SELECT 1 FROM payments p WHERE p.visit_id = v.visit_id)
    - self_comparison: SELECT count(*) FROM visits v WHERE NOT EXISTS (SELECT 1 FROM payments p WHERE p.clinic = v.clinic AND visit_id = visit_id)
    - self_comparison: SELECT count(*) FROM visits v WHERE NOT EXISTS (SELECT 1 FROM payments p WHERE p.clinic = clinic AND p.visit_id = v.visit_id)
- question: Vets without a visit
  answer: sum(not d.visits for d in vets)
  right:
    - SELECT count(*) FROM vets d WHERE vet_id NOT IN (SELECT vet_id FROM visits v WHERE v.clinic = d.clinic AND vet_id IS NOT NULL)
  wrong:
    - null_comparison: SELECT count(*) FROM vets d WHERE vet_id NOT IN (SELECT vet_id FROM visits v WHERE v.clinic = d.clinic)
    - null_comparison: SELECT count(*) FROM vets WHERE (clinic, vet_id) NOT IN (SELECT clinic, vet_id FROM visits)
- question: Insurers that cover no pet
  answer: "[i.name for i in insurers if not i.pets]"
  right:
    - SELECT name FROM insurers WHERE insurer_id NOT IN (SELECT coalesce(insurer_id, 0) FROM pets)
  wrong:
    - null_comparison: WITH used AS (SELECT DISTINCT insurer_id FROM pets) SELECT name FROM insurers WHERE NOT insurer_id IN used
- question: Pets that were treated surgically
  answer: sum(any(t.code == "surg" for v in p.visits for t in v.treatments) for p in pets)
  right:
    - >-
      SELECT count(*) FROM pets p WHERE pet_id IN (SELECT v.pet_id FROM visits v JOIN treatments t USING (clinic, visit_id)
      WHERE v.clinic = p.clinic AND code = 'surg')
  wrong:
    - self_comparison: SELECT count(*) FROM pets p WHERE pet_id IN (SELECT pet_id FROM treatments t WHERE t.clinic = p.clinic AND code = 'surg')
- question: Minutes by vet
  answer: "[(d.name, sum(v.minutes for v in d.visits)) for d in vets if d.visits]"
  right:
    - SELECT d.name, sum(minutes) FROM visits v JOIN vets d USING (clinic, vet_id) GROUP BY v.clinic, v.vet_id
    - SELECT DISTINCT d.name, sum(minutes) OVER w FROM visits v JOIN vets d USING (clinic, vet_id) WINDOW w AS (PARTITION BY d.name)
  wrong:
    - partial_key: SELECT d.name, sum(minutes) FROM visits v JOIN vets d USING (clinic, vet_id) GROUP BY d.vet_id
    - arbitrary_row: SELECT d.name, sum(minutes) FROM visits v JOIN vets d USING (clinic, vet_id) GROUP BY specialty
- question: Each vet's mentor
  answer: "[(d.name, d.mentor and d.mentor.name) for d in vets]"
  right:
    - SELECT name, (SELECT name FROM vets m WHERE m.clinic = d.clinic AND m.vet_id = d.mentor_id) FROM vets d
  wrong:
    - partial_key: SELECT name, (SELECT name FROM vets m WHERE m.vet_id = d.mentor_id) FROM vets d
- question: Visits longer than some x-ray visit
  answer: sum(v.minutes > min(t.visit.minutes for t in treatments if t.code == "xray") for v in visits)
  right:
    - SELECT count(*) FROM visits WHERE minutes > (SELECT min(minutes) FROM visits JOIN treatments USING (clinic, visit_id) WHERE code = 'xray')
  wrong:
    - arbitrary_row: SELECT count(*) FROM visits WHERE minutes > (SELECT minutes FROM visits JOIN treatments USING (clinic, visit_id) WHERE code = 'xray' ORDER BY minutes DESC)
- question: The percentage of visits that were cancelled
  answer: 100 * sum(v.status == "cancelled" for v in visits) / len(visits)
  right:
    - SELECT 100.0 * sum(status = 'cancelled') / count(*) FROM visits
    - SELECT CAST(count(*) FILTER (WHERE status = :status) AS REAL) / nullif(count(*), 0) * 100 FROM visits
  params: {status: cancelled}
  wrong:
    - integer_division: SELECT sum(CASE WHEN status = 'cancelled' THEN 1 ELSE 0 END) / count(*) * 100.0 FROM visits
    - integer_division: SELECT CAST(sum(status = 'cancelled') AS DECIMAL) * 100 / nullif(count(*), 0) FROM visits
    - unlisted_value: SELECT 100.0 * sum(CASE status WHEN 'canceled' THEN 1 ELSE 0 END) / count(*) FROM visits
    - unlisted_value: SELECT avg(lower(status) = 'canceled') * 100 FROM visits
- question: Each site's share of the minutes
  answer: >-
    by(visits, lambda v: v.site, lambda g: sum(v.minutes for v in g) / sum(v.minutes for v in visits))
  right:
    - WITH s AS (SELECT site, sum(minutes) AS m FROM visits GROUP BY 1) SELECT a.site, a.m * 1.0 / sum(b.m) FROM s a CROSS JOIN s b GROUP BY a.site
  wrong:
    - integer_division: SELECT site, round(sum(minutes) / sum(sum(minutes)) OVER (), 6) FROM visits GROUP BY site
- question: Whole hours and fee per minute
  answer: (sum(v.minutes for v in visits) // 60, sum(v.fee for v in visits) / sum(v.minutes for v in visits))
  right:
    - SELECT sum(minutes) / 60, sum(fee) / sum(minutes) FROM visits;
- question: Fees of the visits that took place
  answer: sum(v.fee for v in visits if v.status == "done")
  right:
    - SELECT sum(fee) FROM visits JOIN (VALUES ('done'), ('finished')) s ON s.column1 = status
  wrong:
    - unlisted_value: SELECT sum(fee) FROM visits WHERE status NOT IN ('cancelled', 'no-show')
    - unlisted_value: WITH v AS (SELECT status AS state, fee FROM visits) SELECT sum(iif(state = 'Done', fee, 0)) FROM v
- question: Visits booked from January 22 to 25
  answer: sum("2026-01-22" <= v.booked[:10] <= "2026-01-25" for v in visits)
  right:
    - SELECT count(*) FROM visits WHERE date(booked) BETWEEN '2026-01-22' AND '2026-01-25'
    - SELECT count(*) FROM visits WHERE booked >= '2026-01-22' AND booked < '2026-01-26'
  wrong:
    - timestamp_format: SELECT count(*) FROM visits WHERE booked BETWEEN '2026-01-22' AND '2026-01-25'
    - timestamp_format: SELECT count(*) FROM visits WHERE booked >= '2026-01-22T00:00:00' AND booked <= '2026-01-25T23:59:59'
- question: Payments on the day of the visit
  answer: sum(p.paid_on == p.visit.day for p in payments)
  right:
    - SELECT count(*) FROM payments JOIN visits USING (clinic, visit_id) WHERE paid_on = local_date(started_at)
  wrong:
    - timestamp_format: SELECT count(*) FROM payments JOIN visits USING (clinic, visit_id) WHERE paid_on = started_at
    - utc_calendar: SELECT count(*) FROM payments JOIN visits USING (clinic, visit_id) WHERE paid_on = date(started_at)
- question: Fees in March
  window: ["2026-03-01T05:00:00Z", "2026-04-01T04:00:00Z"]
  answer: sum(v.fee for v in visits if v.day[:7] == "2026-03")
  right:
    - SELECT sum(CASE WHEN started_at >= :start_utc AND started_at < :end_utc THEN fee END) FROM visits
    - >-
      WITH period AS (SELECT :start_utc AS first, :end_utc AS last)
      SELECT sum(fee) FROM visits, period WHERE started_at >= first AND started_at < last
  wrong:
    - window_unused: >-
        WITH recent AS (SELECT * FROM visits WHERE started_at >= :start_utc AND started_at < :end_utc)
        SELECT sum(fee) FROM visits
    - window_unused: >-
        SELECT sum(fee) FROM visits v LEFT JOIN vets d ON d.clinic = v.clinic AND d.vet_id = v.vet_id
        AND v.started_at >= :start_utc AND v.started_at < :end_utc
    - window_unused: >-
        SELECT sum(fee) FROM (SELECT fee FROM visits WHERE site = 'north' AND started_at >= :start_utc AND started_at < :end_utc
        UNION ALL SELECT fee FROM visits WHERE site = 'south')
- question: Visits in March by specialty
  window: ["2026-03-01T05:00:00Z", "2026-04-01T04:00:00Z"]
  answer: >-
    by(vets, lambda d: d.specialty, lambda g: sum(v.day[:7] == "2026-03" for d in g for v in d.visits))
  right:
    - >-
      SELECT specialty, count(v.visit_id) FROM vets d LEFT JOIN visits v ON v.clinic = d.clinic AND v.vet_id = d.vet_id
      AND v.started_at >= :start_utc AND v.started_at < :end_utc GROUP BY 1
- question: All fees, adding up by species
  answer: sum(v.fee for v in visits)
  right:
    - SELECT sum(fees) FROM (SELECT species, sum(fee) AS fees FROM visits LEFT JOIN pets USING (clinic, pet_id) GROUP BY 1)
  wrong:
    - scope_gap: SELECT sum(fees) FROM (SELECT species, sum(fee) AS fees FROM pets LEFT JOIN visits USING (clinic, pet_id) GROUP BY 1)
    - scope_gap: SELECT sum(fee) FROM visits v RIGHT JOIN pets p ON p.clinic = v.clinic AND p.pet_id = v.pet_id
- question: The pets' weight in nanograms, cubed
  answer: sum(p.weight_g * 10**15 for p in pets)
  wrong:
    - integer_overflow: SELECT CAST(sum(weight_g) * 1e15 AS INTEGER) FROM pets
- question: Credit of the pets that have visited
  answer: sum(p.credit for p in pets if p.visits)
  right:
    - SELECT sum(credit) FROM (SELECT max(credit) AS credit FROM pets JOIN visits USING (clinic, pet_id) GROUP BY clinic, pet_id)
  wrong:
    - fan_out: SELECT DISTINCT sum(credit) OVER () FROM pets JOIN visits USING (clinic, pet_id)
    - fan_out: >-
        WITH monthly AS (SELECT clinic, pet_id, local_month(started_at) AS month FROM visits GROUP BY 1, 2, 3)
        SELECT round(sum(coalesce(credit, 0)), 2) FROM pets NATURAL JOIN monthly
- question: Units and visits by site, with a running total
  answer: sum(t.qty for t in treatments)
  right:
    - >-
      SELECT max(running) FROM (SELECT sum(sum(qty)) OVER (ORDER BY local_date(started_at)) AS running
      FROM visits JOIN treatments USING (clinic, visit_id) GROUP BY local_date(started_at))
    - >-
      WITH RECURSIVE days(day) AS (SELECT '2026-01-01' UNION ALL SELECT date(day, '+1 day') FROM days WHERE day < '2026-05-01')
      SELECT sum(qty) FROM days LEFT JOIN visits v ON local_date(v.started_at) = day LEFT JOIN treatments USING (clinic, visit_id)
- question: Visits by band of duration, with their fees
  answer: >-
    by(visits, lambda v: "short" if v.minutes < 20 else "long", lambda g: sum(v.fee for v in g))
  right:
    - >-
      WITH bands(band, low, high) AS (VALUES ('short', 0, 19), ('long', 20, 999))
      SELECT band, sum(fee) FROM visits JOIN bands ON minutes BETWEEN low AND high GROUP BY band
- question: What is still owed on visits that were underpaid
  answer: sum(max(0, v.fee - sum(p.amount for p in v.payments)) for v in visits)
  right:
    - >-
      SELECT sum(owed) FROM (SELECT v.fee - coalesce(sum(p.amount), 0) AS owed FROM visits v LEFT JOIN payments p USING (clinic, visit_id)
      GROUP BY v.clinic, v.visit_id HAVING owed > 0)
  wrong:
    - fan_out: SELECT sum(max(0, v.fee - coalesce(p.amount, 0))) FROM visits v LEFT JOIN payments p USING (clinic, visit_id)
- question: The most common first treatment
  answer: >-
    max(n for _, n in by([t for t in treatments if t.line_no == 1], lambda t: t.code, len))
  right:
    - SELECT count(*) AS n FROM treatments WHERE line_no = 1 GROUP BY code ORDER BY n DESC LIMIT 1
- question: Lines per treated visit
  answer: len(treatments) / sum(bool(v.treatments) for v in visits)
  right:
    - SELECT avg(n) FROM (SELECT max(line_no) AS n FROM treatments GROUP BY clinic, visit_id)
  wrong:
    - partial_key: SELECT count(*) * 1.0 / count(DISTINCT CASE WHEN qty > 0 THEN visit_id END) FROM treatments
