# Model-labelled. test_scenarios.py explains the keys.
- question: Budget and kilometres by carrier
  answer: "[(c.name, c.budget, sum(t.km for t in c.trips)) for c in carriers]"
  right:
    - SELECT c.name, c.budget, SUM(t.km) FROM carriers c JOIN trips t ON t.carrier_id = c.carrier_id GROUP BY c.name
    - SELECT c.name, AVG(c.budget), SUM(t.km) FROM carriers c JOIN trips t ON t.carrier_id = c.carrier_id GROUP BY c.carrier_id
    - SELECT c.name, SUM(DISTINCT c.budget), SUM(t.km) FROM carriers c JOIN trips t USING (carrier_id) GROUP BY c.name
  wrong:
    - fan_out: SELECT c.name, SUM(c.budget), SUM(t.km) FROM carriers c JOIN trips t ON t.carrier_id = c.carrier_id GROUP BY c.name
    - fan_out: >-
        SELECT c.name, MAX(c.budget), SUM(t.km) FROM carriers c JOIN trips t ON t.carrier_id = c.carrier_id
        JOIN invoices i ON i.carrier_id = c.carrier_id GROUP BY c.name
- question: Kilometres by the city of pickup
  answer: >-
    by([s for s in stops if s.kind == "pickup"], lambda s: s.city, lambda g: sum(s.trip.km for s in g))
  right:
    - SELECT s.city, SUM(t.km) FROM trips t JOIN stops s USING (carrier_id, trip_no) WHERE s.kind = 'pickup' GROUP BY s.city
    - >-
      WITH first_stop AS (SELECT *, RANK() OVER (PARTITION BY carrier_id, trip_no ORDER BY arrived) AS r FROM stops)
      SELECT city, SUM(km) FROM trips JOIN first_stop USING (carrier_id, trip_no) WHERE r = 1 GROUP BY 1
    - >-
      SELECT s.city, SUM(t.km) FROM trips t JOIN stops s ON s.carrier_id = t.carrier_id AND s.trip_no = t.trip_no
      WHERE s.arrived = (SELECT MIN(x.arrived) FROM stops x WHERE x.carrier_id = t.carrier_id AND x.trip_no = t.trip_no) GROUP BY 1
  wrong:
    - fan_out: SELECT s.city, SUM(t.km) FROM trips t JOIN stops s USING (carrier_id, trip_no) GROUP BY s.city
    - arbitrary_row: >-
        SELECT (SELECT city FROM stops s WHERE s.carrier_id = t.carrier_id AND s.trip_no = t.trip_no ORDER BY kg) AS city, SUM(km)
        FROM trips t GROUP BY 1
    - unlisted_value: SELECT s.city, SUM(t.km) FROM trips t JOIN stops s USING (carrier_id, trip_no) WHERE s.kind LIKE 'pick-up%' GROUP BY s.city
- question: Kilometres of the trips that delivered to Lyon
  answer: sum(t.km for t in trips if any((s.city, s.kind) == ("Lyon", "delivery") for s in t.stops))
  params: {city: Lyon}
  right:
    - >-
      SELECT SUM(km) FROM (SELECT t.km FROM trips t JOIN stops s USING (carrier_id, trip_no) GROUP BY carrier_id, trip_no
      HAVING SUM(s.city = :city AND s.kind = 'delivery') > 0)
  wrong:
    - fan_out: SELECT SUM(km) FROM trips JOIN stops USING (carrier_id, trip_no) WHERE city = :city AND kind = 'delivery'
    - partial_key: >-
        WITH there AS (SELECT DISTINCT carrier_id, trip_no FROM stops WHERE city = :city AND kind = 'delivery')
        SELECT SUM(km) FROM trips WHERE trip_no IN (SELECT trip_no FROM there)
- question: Fuel and tolls by depot
  answer: >-
    by(trips, lambda t: t.depot, lambda g: (sum(r.litres for t in g for r in t.refuels), sum(x.amount for t in g for x in t.tolls)))
  right:
    - >-
      SELECT depot, SUM(litres), SUM(amount) FROM (SELECT carrier_id, trip_no, litres, 0 AS amount FROM refuels
      UNION ALL SELECT carrier_id, trip_no, 0, amount FROM tolls) c JOIN trips USING (carrier_id, trip_no) GROUP BY depot
    - >-
      SELECT t.depot, SUM(COALESCE(f.l, 0)), SUM(COALESCE(x.a, 0)) FROM trips t
      LEFT JOIN (SELECT carrier_id, trip_no, SUM(litres) l FROM refuels GROUP BY 1, 2) f ON (f.carrier_id, f.trip_no) = (t.carrier_id, t.trip_no)
      LEFT JOIN (SELECT carrier_id, trip_no, SUM(amount) a FROM tolls GROUP BY 1, 2) x ON (x.carrier_id, x.trip_no) = (t.carrier_id, t.trip_no)
      GROUP BY t.depot ORDER BY 2 DESC
  wrong:
    - fan_out: SELECT depot, SUM(litres), SUM(amount) FROM trips NATURAL LEFT JOIN refuels NATURAL LEFT JOIN tolls GROUP BY depot
    - distinct_measure: >-
        SELECT depot, SUM(litres), SUM(amount) FROM (SELECT carrier_id, trip_no, litres, 0 AS amount FROM refuels
        UNION SELECT carrier_id, trip_no, 0, amount FROM tolls) c JOIN trips USING (carrier_id, trip_no) GROUP BY depot
    - fan_out: >-
        WITH f AS (SELECT carrier_id, trip_no, grade, SUM(litres) l FROM refuels GROUP BY 1, 2, 3),
        x AS (SELECT carrier_id, trip_no, SUM(amount) a FROM tolls GROUP BY 1, 2)
        SELECT depot, SUM(l), SUM(a) FROM trips LEFT JOIN f USING (carrier_id, trip_no) LEFT JOIN x USING (carrier_id, trip_no) GROUP BY 1
- question: The cost of fuel
  answer: sum(r.litres * p.price for r in refuels for p in fuel_prices if (p.month, p.grade) == (r.trip.day[:7], r.grade))
  right:
    - >-
      SELECT SUM(r.litres * p.price) FROM refuels r JOIN trips t USING (carrier_id, trip_no)
      JOIN fuel_prices p ON p.grade = r.grade AND p.month = local_month(t.left_at)
  wrong:
    - fan_out: SELECT SUM(r.litres * p.price) FROM refuels r JOIN fuel_prices p USING (grade)
    - fan_out: SELECT SUM(l * price) FROM (SELECT grade, SUM(litres) AS l FROM refuels GROUP BY 1) JOIN fuel_prices USING (grade)
- question: Tonne-kilometres, by the weight delivered
  answer: sum(s.kg * s.trip.km for s in stops if s.kind == "delivery") / 1000
  right:
    - SELECT SUM(kg * km) / 1000.0 FROM stops JOIN trips USING (carrier_id, trip_no) WHERE kind = 'delivery'
    - SELECT SUM(CASE WHEN kind = 'delivery' THEN kg / 1000.0 * km END) FROM stops JOIN trips USING (carrier_id, trip_no)
- question: The average length of a trip, weighted by its charge
  answer: sum(t.km * t.charge for t in trips) / sum(t.charge for t in trips)
  right:
    - SELECT SUM(km * charge) / SUM(charge) FROM trips
  wrong:
    - fan_out: SELECT SUM(km * charge) / SUM(charge) FROM trips JOIN stops USING (carrier_id, trip_no)
- question: Charges shared among the stops, in all
  answer: sum(t.charge for t in trips)
  right:
    - >-
      SELECT SUM(charge / n) FROM (SELECT t.charge, COUNT(*) OVER (PARTITION BY carrier_id, trip_no) AS n
      FROM trips t JOIN stops USING (carrier_id, trip_no))
    - SELECT SUM(IIF(stop_no = 1, charge, 0)) FROM trips JOIN stops USING (carrier_id, trip_no)
  wrong:
    - fan_out: SELECT SUM(charge * 1.0 / stop_no) FROM trips JOIN stops USING (carrier_id, trip_no)
    - distinct_measure: SELECT SUM(charge) FROM (SELECT DISTINCT depot, charge FROM trips JOIN stops USING (carrier_id, trip_no))
    - distinct_measure: SELECT SUM(c) FROM (SELECT MAX(charge) c FROM trips GROUP BY depot, charge)
- question: The total of the invoices that have trips
  answer: sum(i.total for i in invoices if i.trips)
  right:
    - >-
      SELECT SUM(total) FROM (SELECT i.total, ROW_NUMBER() OVER (PARTITION BY i.carrier_id, i.invoice_no ORDER BY t.trip_no) AS rn
      FROM invoices i JOIN trips t USING (carrier_id, invoice_no)) WHERE rn = 1
  wrong:
    - fan_out: SELECT SUM(i.total) FROM trips t LEFT JOIN invoices i USING (carrier_id, invoice_no)
    - fan_out: SELECT SUM((SELECT total FROM invoices i WHERE i.carrier_id = t.carrier_id AND i.invoice_no = t.invoice_no)) FROM trips t
    - self_comparison: SELECT SUM(total) FROM invoices WHERE EXISTS (SELECT 1 FROM trips WHERE trips.carrier_id = invoices.carrier_id AND trips.invoice_no = invoice_no)
- question: Invoices without a trip
  answer: sum(not i.trips for i in invoices)
  right:
    - SELECT COUNT(*) FROM invoices WHERE (carrier_id, invoice_no) NOT IN (SELECT carrier_id, invoice_no FROM trips WHERE invoice_no IS NOT NULL)
    - SELECT COUNT(*) - COUNT(t.trip_no) FROM invoices i LEFT JOIN trips t USING (carrier_id, invoice_no)
  wrong:
    - null_comparison: SELECT COUNT(*) FROM invoices WHERE carrier_id || '-' || invoice_no NOT IN (SELECT carrier_id || '-' || invoice_no FROM trips)
    - null_comparison: SELECT SUM(CASE WHEN NOT (invoice_no IN (SELECT invoice_no FROM trips t WHERE t.carrier_id = i.carrier_id)) THEN 1 ELSE 0 END) FROM invoices i
    - partial_key: SELECT COUNT(*) FROM (SELECT invoice_no FROM invoices EXCEPT SELECT invoice_no FROM trips)
    - partial_key: SELECT COUNT(*) FROM invoices i LEFT JOIN trips t ON t.invoice_no = i.invoice_no WHERE t.trip_no IS NULL
    - null_comparison: SELECT COUNT(*) FROM invoices i LEFT JOIN trips t USING (carrier_id, invoice_no) WHERE t.trip_no = NULL
- question: Drivers of Alpen who drove
  answer: len({t.driver_no for t in trips if t.carrier.name == "Alpen"})
  params: {name: Alpen}
  right:
    - SELECT COUNT(DISTINCT t.driver_no) FROM trips t JOIN carriers c ON c.carrier_id = t.carrier_id WHERE c.name = :name
    - SELECT COUNT(DISTINCT driver_no) FROM trips WHERE carrier_id = (SELECT carrier_id FROM carriers WHERE name = :name)
    - >-
      WITH own AS (SELECT t.* FROM trips t JOIN carriers c USING (carrier_id) WHERE c.name = :name)
      SELECT COUNT(*) FROM (SELECT driver_no FROM own GROUP BY driver_no)
- question: Weight moved by Alpen on long trips
  answer: sum(s.kg for s in stops if s.carrier_id == 1 and s.trip.km > 500)
  right:
    - >-
      WITH t AS (SELECT * FROM trips WHERE carrier_id = 1), s AS (SELECT * FROM stops WHERE carrier_id = 1)
      SELECT SUM(kg) FROM t JOIN s ON s.trip_no = t.trip_no WHERE km > 500
  wrong:
    - partial_key: SELECT SUM(kg) FROM stops WHERE trip_no IN (SELECT trip_no FROM trips WHERE carrier_id = 1 AND km > 500)
    - partial_key: SELECT SUM(s.kg) FROM trips t JOIN stops s ON s.trip_no = t.trip_no WHERE t.carrier_id = 1 AND t.km > 500
- question: Drivers by carrier
  answer: "[(c.name, len({t.driver_no for t in c.trips})) for c in carriers]"
  right:
    - SELECT c.name, COUNT(DISTINCT t.driver_no) FROM carriers c JOIN trips t USING (carrier_id) GROUP BY c.name
- question: Stops per trip
  answer: len(stops) / len(trips)
  right:
    - SELECT AVG(n) FROM (SELECT COUNT(*) n FROM stops GROUP BY trip_no, carrier_id)
  wrong:
    - partial_key: SELECT AVG(n) FROM (SELECT trip_no, COUNT(*) n FROM stops GROUP BY 1)
    - partial_key: SELECT 1.0 * COUNT(*) / COUNT(DISTINCT CAST(trip_no AS TEXT)) FROM stops
    - integer_division: SELECT (SELECT COUNT(*) FROM stops) / (SELECT COUNT(*) FROM trips)
    - integer_division: WITH n AS (SELECT COUNT(*) AS s, COUNT(DISTINCT carrier_id * 1000 + trip_no) AS t FROM stops) SELECT CAST(s / t AS REAL) FROM n
- question: How many stops were made
  answer: len(stops)
  right:
    - SELECT COUNT(stop_no) FROM trips JOIN stops USING (carrier_id, trip_no)
  wrong:
    - partial_key: SELECT COUNT(DISTINCT trip_no || '-' || stop_no) FROM stops
    - partial_key: SELECT COUNT(*) FROM (SELECT DISTINCT carrier_id, stop_no FROM stops)
- question: The average weight at each position of a route
  answer: >-
    by(stops, lambda s: s.stop_no, lambda g: mean(s.kg for s in g))
  right:
    - SELECT stop_no, AVG(kg) FROM stops GROUP BY stop_no
- question: The longest wait of a driver between trips, in days
  answer: >-
    max((Decimal(seconds(b) - seconds(a)) // 86400 for d in by(trips, lambda t: (t.carrier_id, t.driver_no), lambda g: sorted(t.left_at for t in g)) for a, b in zip(d[2], d[2][1:])))
  right:
    - >-
      SELECT MAX(gap) / 86400 FROM (SELECT unixepoch(left_at) - unixepoch(LAG(left_at) OVER w) AS gap FROM trips
      WINDOW w AS (PARTITION BY carrier_id, driver_no ORDER BY left_at))
  wrong:
    - partial_key: >-
        SELECT MAX(gap) / 86400 FROM (SELECT unixepoch(left_at) - unixepoch(LAG(left_at) OVER w) AS gap FROM trips
        WINDOW w AS (PARTITION BY driver_no ORDER BY left_at))
    - timestamp_format: SELECT MAX(gap) FROM (SELECT left_at - LAG(left_at) OVER (PARTITION BY carrier_id, driver_no ORDER BY left_at) AS gap FROM trips)
- question: The median length of a trip
  answer: median(t.km for t in trips)
  right:
    - >-
      SELECT AVG(km) FROM (SELECT km, ROW_NUMBER() OVER (ORDER BY km) r, COUNT(*) OVER () n FROM trips)
      WHERE r IN ((n + 1) / 2, (n + 2) / 2)
    - SELECT AVG(km) FROM (SELECT km FROM trips ORDER BY km LIMIT 2 - (SELECT COUNT(*) FROM trips) % 2 OFFSET (SELECT (COUNT(*) - 1) / 2 FROM trips))
- question: Litres per 100 km
  answer: 100 * sum(r.litres for r in refuels) / sum(t.km for t in trips)
  right:
    - SELECT 100.0 * l / k FROM (SELECT SUM(litres) l FROM refuels), (SELECT SUM(km) k FROM trips)
  wrong:
    - integer_division: SELECT ROUND(100 * l / k, 6) FROM (SELECT SUM(litres) l FROM refuels), (SELECT SUM(km) k FROM trips)
    - integer_division: SELECT CAST((SELECT SUM(litres) FROM refuels) AS NUMERIC) * 100 / (SELECT SUM(km) FROM trips)
    - fan_out: SELECT 100.0 * SUM(litres) / SUM(km) FROM trips LEFT JOIN refuels USING (carrier_id, trip_no)
- question: Each month's kilometres, and their change
  answer: "[(m, k, k - p if p else None) for a in [sorted(by(trips, lambda t: t.day[:7], lambda g: sum(t.km for t in g)))] for (m, k), (_, p) in zip(a, [(0, 0), *a])]"
  right:
    - SELECT local_month(left_at) AS m, SUM(km), SUM(km) - LAG(SUM(km)) OVER (ORDER BY local_month(left_at)) FROM trips GROUP BY m
    - >-
      WITH m AS (SELECT local_month(left_at) AS month, SUM(km) AS km FROM trips GROUP BY 1)
      SELECT a.month, a.km, a.km - b.km FROM m a LEFT JOIN m b ON b.month = strftime('%Y-%m', a.month || '-01', '-1 month')
  wrong:
    - arbitrary_row: SELECT local_month(left_at) AS m, SUM(km), SUM(km) - LAG(km) OVER (ORDER BY local_month(left_at)) FROM trips GROUP BY m
- question: The longest trip of each depot
  answer: >-
    by(trips, lambda t: t.depot, lambda g: max((t.km, t.left_at) for t in g))
  right:
    - SELECT depot, km, left_at FROM trips t WHERE km = (SELECT MAX(km) FROM trips WHERE depot = t.depot)
  wrong:
    - self_comparison: SELECT depot, km, left_at FROM trips t WHERE km = (SELECT MAX(km) FROM trips x WHERE x.depot = depot)
    - arbitrary_row: SELECT depot, km, left_at FROM (SELECT * FROM trips ORDER BY km) GROUP BY depot
- question: Shippers with over 12,000 invoiced
  answer: "[s for s, total in by(invoices, lambda i: i.shipper, lambda g: sum(i.total for i in g)) if total > 12000]"
  right:
    - SELECT shipper FROM invoices GROUP BY shipper HAVING SUM(total) > 12000
  wrong:
    - arbitrary_row: SELECT shipper FROM invoices GROUP BY shipper HAVING total > 12000
- question: Invoiced to Acme and still open
  answer: sum(i.total for i in invoices if i.shipper == "Acme" and i.state in ("draft", "sent"))
  right:
    - SELECT TOTAL(total) FILTER (WHERE state NOT IN ('paid', 'void')) FROM invoices WHERE shipper = 'Acme'
  wrong:
    - unlisted_value: SELECT TOTAL(total) FILTER (WHERE state NOT IN ('paid', 'voided')) FROM invoices WHERE shipper = 'Acme'
    - unlisted_value: SELECT TOTAL(total) FROM invoices WHERE shipper = 'Acme' AND TRIM(LOWER(state)) IN ('open', 'unpaid')
    - unlisted_value: SELECT TOTAL(total) FROM invoices WHERE (shipper, state) IN (VALUES ('Acme', 'pending'))
    - unlisted_value: SELECT TOTAL(total) FROM invoices WHERE shipper = 'Acme' AND state GLOB 'Sent*'
- question: Trips with a toll above 7
  answer: sum(any(x.amount > 7 for x in t.tolls) for t in trips)
  right:
    - SELECT COUNT(*) FROM trips t WHERE 7 < (SELECT MAX(amount) FROM tolls WHERE carrier_id = t.carrier_id AND trip_no = t.trip_no)
  wrong:
    - arbitrary_row: SELECT COUNT(*) FROM trips t WHERE 7 < (SELECT amount FROM tolls WHERE carrier_id = t.carrier_id AND trip_no = t.trip_no)
- question: Trips by drivers who were hired before 2023
  answer: sum(bool(t.driver) and t.driver.hired_on < "2023" for t in trips)
  right:
    - >-
      SELECT COUNT(d.name) FROM trips t LEFT JOIN drivers d ON d.carrier_id = t.carrier_id AND d.driver_no = t.driver_no
      AND d.hired_on < '2023-01-01'
  wrong:
    - self_comparison: SELECT COUNT(*) FROM trips t WHERE trip_no IN (SELECT trip_no FROM drivers d WHERE d.carrier_id = t.carrier_id AND hired_on < '2023-01-01')
- question: Weight handled in May
  answer: sum(s.kg for s in stops if s.arrived[:7] == "2026-05")
  right:
    - SELECT SUM(kg) FROM stops WHERE arrived BETWEEN '2026-05-01 00:00:00' AND '2026-05-31 23:59:59'
    - SELECT SUM(kg) FROM stops WHERE arrived LIKE '2026-05%'
    - SELECT SUM(kg) FROM stops WHERE strftime('%Y-%m', arrived) = '2026-05'
- question: Weight handled up to a day
  params: {day: "2026-05-12"}
  answer: sum(s.kg for s in stops if s.arrived[:10] <= "2026-05-12")
  right:
    - SELECT SUM(kg) FROM stops WHERE arrived < date(:day, '+1 day')
  wrong:
    - timestamp_format: SELECT SUM(kg) FROM stops WHERE arrived <= :day
    - timestamp_format: WITH s AS (SELECT arrived AS at, kg FROM stops) SELECT SUM(kg) FROM s WHERE at <= date(:day)
- question: Kilometres and tolls in May
  window: ["2026-04-30T22:00:00Z", "2026-05-31T22:00:00Z"]
  answer: (sum(t.km for t in trips if t.day[:7] == "2026-05"), sum(x.amount for x in tolls if x.trip.day[:7] == "2026-05"))
  right:
    - >-
      WITH may AS (SELECT * FROM trips WHERE left_at >= :start_utc AND left_at < :end_utc)
      SELECT (SELECT SUM(km) FROM may), (SELECT SUM(amount) FROM tolls JOIN may USING (carrier_id, trip_no))
  wrong:
    - window_unused: >-
        WITH may AS (SELECT * FROM trips WHERE left_at >= :start_utc AND left_at < :end_utc)
        SELECT (SELECT SUM(km) FROM may), (SELECT SUM(amount) FROM tolls LEFT JOIN may USING (carrier_id, trip_no))
    - window_unused: >-
        SELECT SUM(km), SUM((SELECT SUM(amount) FROM tolls x WHERE x.carrier_id = t.carrier_id AND x.trip_no = t.trip_no))
        FROM trips t WHERE EXISTS (SELECT 1 FROM trips WHERE left_at >= :start_utc AND left_at < :end_utc)
- question: Kilometres in May by depot
  window: ["2026-04-30T22:00:00Z", "2026-05-31T22:00:00Z"]
  answer: >-
    by([t for t in trips if t.day[:7] == "2026-05"], lambda t: t.depot, lambda g: sum(t.km for t in g))
  right:
    - SELECT depot, SUM(km) FILTER (WHERE left_at >= :start_utc AND left_at < :end_utc) FROM trips GROUP BY 1
  wrong:
    - window_unused: SELECT depot, SUM(km) FROM trips GROUP BY 1 HAVING MAX(left_at) >= :start_utc AND MIN(left_at) < :end_utc
    - window_unused: >-
        WITH flagged AS (SELECT *, left_at >= :start_utc AND left_at < :end_utc AS in_window FROM trips)
        SELECT depot, SUM(km) FROM flagged GROUP BY 1
- question: All kilometres, adding up by driver
  answer: sum(t.km for t in trips)
  right:
    - SELECT SUM(km) FROM drivers RIGHT JOIN trips USING (carrier_id, driver_no)
  wrong:
    - scope_gap: >-
        WITH driven AS (SELECT carrier_id, driver_no, SUM(km) km FROM trips GROUP BY 1, 2)
        SELECT SUM(km) FROM drivers LEFT JOIN driven USING (carrier_id, driver_no)
    - scope_gap: SELECT SUM((SELECT SUM(km) FROM trips t WHERE t.carrier_id = d.carrier_id AND t.driver_no = d.driver_no)) FROM drivers d
- question: Bonuses by depot, beside the number of drivers with a trip
  answer: >-
    by(drivers, lambda d: d.depot, lambda g: sum(d.bonus for d in g))
  right:
    - SELECT depot, SUM(bonus) FROM drivers d JOIN carriers c ON CAST(c.carrier_id AS TEXT) = CAST(d.carrier_id AS TEXT) GROUP BY 1
